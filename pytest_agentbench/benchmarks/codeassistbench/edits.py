"""This module reads from the agent's replies the files and commands that it wants tried in the task's image."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

# All markers share one pattern, so that a marker inside a block stays part of that block.
_MARKED = re.compile(
    r"""^[ \t]*(?:
        CREATE_FILE\[(?P<path>[^\]\n]+)\]:(?P<file>.*?)\bEND_FILE
      | (?P<how>MODIFY|EXTEND)_DOCKERFILE:(?P<dockerfile>.*?)\bEND_DOCKERFILE
      | TEST_COMMAND:(?P<command>[^\n]*)
    )[ \t]*$""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)
_FENCED = re.compile(r"```[^\n]*\n(.*)\n[ \t]*```", re.DOTALL)
_NESTED_DOCKER = re.compile(r"docker\s+(build|run)\b")


@dataclass(frozen=True)
class Edits:
    files: dict[str, str] = field(default_factory=dict)
    #: Unless it is None, this Dockerfile replaces the task's own.
    dockerfile: str | None = None
    extension: str = ""
    commands: list[str] = field(default_factory=list)

    def after(self, message: str) -> "Edits":
        """Return these edits with those of a further message applied on top."""
        matches = list(_MARKED.finditer(message.replace("\r\n", "\n")))
        if not matches:
            return self
        # Earlier paths outside the build context are dropped, because the agent has no other way to take them back.
        edits = replace(self, files={path: text for path, text in self.files.items() if _is_inside(path)})
        commands = []
        for match in matches:
            if match["path"]:
                path = str(PurePosixPath(match["path"].strip()))
                if path == "Dockerfile":
                    edits = replace(edits, dockerfile=_content(match["file"]), extension="")
                else:
                    edits.files[path] = _content(match["file"])
            elif match["how"] == "MODIFY":
                edits = replace(edits, dockerfile=_content(match["dockerfile"]), extension="")
            elif match["how"]:
                edits = replace(edits, extension=_content(match["dockerfile"]))
            else:
                commands.append(re.sub(r"\A`([^`]*)`\Z", r"\1", match["command"].strip()))
        runnable = [command for command in commands if command and not _NESTED_DOCKER.match(command)]
        return replace(edits, commands=runnable) if commands else edits


def edits_in(messages: Iterable[str]) -> Edits:
    edits = Edits()
    for message in messages:
        edits = edits.after(message)
    return edits


def _content(block: str) -> str:
    text = block.lstrip(" \t").lstrip("\n").rstrip()
    return (fenced[1] if (fenced := _FENCED.fullmatch(text.lstrip())) else text) + "\n"


def _is_inside(path: str) -> bool:
    parsed = PurePosixPath(path)
    return bool(parsed.parts) and not parsed.is_absolute() and ".." not in parsed.parts and "\0" not in path
