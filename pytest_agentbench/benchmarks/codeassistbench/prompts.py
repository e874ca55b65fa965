"""This module writes the agent's prompt. It never reads the conditions, the real thread or the issue's address."""

import re
from collections.abc import Mapping, Sequence

from ...host.git import without_credentials
from .issue import Issue

_BRIEF = """\
You maintain {repository}, and a user has opened the issue below. Your working directory holds the project at \
commit {commit}. Look at whatever you need there, then write your reply to the user, who may come back with more \
questions.

Be accurate and specific, give code or commands that can be used as they are, and say so where you are unsure. The \
user sees neither your commands nor the files that you change. Only your last reply is assessed, so each one must \
stand alone: repeat whatever still matters from those before it."""

_DOCKER = """\
The user can try your advice in a Docker image that has the project at that commit. This is the outline of its \
Dockerfile:

{outline}

To have something tried there, put any of these in a reply, each marker at the start of a line:

CREATE_FILE[relative/path]:
the file's content, which goes into the otherwise empty build context
END_FILE

EXTEND_DOCKERFILE:
instructions to add at the end of the Dockerfile, such as a COPY of that file
END_DOCKERFILE

MODIFY_DOCKERFILE:
a whole Dockerfile to use instead
END_DOCKERFILE

TEST_COMMAND: a shell command on one line, which must exit with 0 in a new container without a network

They stay in force until a later reply gives the same file, the same kind of block, or other commands. If the image \
does not build or a command fails when the conversation ends, your answer counts as wrong."""

_OUTLINE = re.compile(r"^[ \t]*(?:FROM|WORKDIR|USER)[ \t]+.*|\bgit clone [^&;|#\\\n]*", re.MULTILINE)


def opening(issue: Issue) -> str:
    parts = [_BRIEF.format(repository=without_credentials(issue.repository), commit=issue.commit)]
    if issue.dockerfile:
        parts.append(_DOCKER.format(outline=_outline(issue.dockerfile)))
    return "\n\n".join([*parts, f"<issue>\n{issue.question}\n</issue>"])


def as_text(messages: Sequence[Mapping[str, str]]) -> str:
    """Write the whole conversation as one prompt, for an agent that keeps no conversation of its own."""
    first, *rest = messages
    if not rest:
        return first["content"]
    tags = {"assistant": "your_reply", "user": "user"}
    later = [f"<{tags[each['role']]}>\n{each['content']}\n</{tags[each['role']]}>" for each in rest]
    return "\n\n".join([first["content"], *later, "Write your next reply."])


def _outline(dockerfile: str) -> str:
    """Return only the Dockerfile's FROM, WORKDIR and USER lines and its ``git clone`` commands.

    The agent must not see the rest, because some Dockerfiles describe the fix or apply it.
    """
    code = re.sub(r"(?m)^[ \t]*#.*", "", dockerfile)
    return "\n".join(f"    {line.strip()}" for line in _OUTLINE.findall(code))
