"""This module puts instructions around a report: ours, or the paper's from the user's copy of the benchmark."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError
from ...host.user_files import as_record, read_yaml

#: The benchmark's repository keeps the paper's prompt at this path.
PAPER_PROMPT = "distdebug_bench/mini_swe_agent_prompt.yaml"
ATTACHMENTS = ".artifacts"
VALIDATOR = ".validate_diagnosis.py"

# Like the paper's, our instructions give no hint about the scorer, such as whether end_line is part of a range.
_OWN = f"""\
A distributed system has failed. Its source, as it stood then, is in your working directory. Find the code that \
caused this incident:

<report>
@REPORT@
</report>

Read rather than run: you need not reproduce the failure. Change no source file, and do not fix the bug.

Answer with a file `diagnosis.json` in the working directory. List each piece of code that has a part in the cause. \
The file is plain JSON, with these keys and no others:

{{
  "buggy_blocks": [
    {{
      "file": "path/from/the/repository/root",
      "function": "package.Class.method",
      "start_line": 40,
      "end_line": 46,
      "bug_contribution": "the part that this code plays in the failure",
      "patch": "in a few words, how you would change it"
    }}
  ],
  "bug_cause_description": "how the failure comes about, from cause to symptom"
}}

Before you finish, run `python3 {VALIDATOR} diagnosis.json` and mend what it reports.
"""


@dataclass(frozen=True)
class Templates:
    path: Path
    system: str
    user: str


def read_templates(path: Path) -> Templates:
    agent = as_record(read_yaml(path).fields.get("agent"), f"{path}, 'agent'")
    return Templates(path, agent.text("system_template"), agent.text("instance_template"))


def own_messages(report: str, attachments: Sequence[str]) -> list[tuple[str, str]]:
    return [("user", _OWN.replace("@REPORT@", _task_text(report, attachments).rstrip("\n")))]


def paper_messages(templates: Templates, report: str, attachments: Sequence[str]) -> list[tuple[str, str]]:
    from jinja2 import StrictUndefined, TemplateError
    from jinja2.sandbox import SandboxedEnvironment

    host = platform.uname()
    values = {"system": host.system, "release": host.release, "version": host.version, "machine": host.machine}
    values["task"] = _task_text(report, attachments)
    jinja = SandboxedEnvironment(undefined=StrictUndefined)
    try:
        system, user = (jinja.from_string(text).render(values) for text in (templates.system, templates.user))
    except TemplateError as error:
        raise InputError(f"{templates.path}: a template cannot be filled in ({error}). Restore that file.") from None
    if values["task"] not in user:
        raise InputError(f"{templates.path}: 'instance_template' has no {{{{task}}}}. Restore that file.")
    return [("system", system), ("user", user)]


def _task_text(report: str, attachments: Sequence[str]) -> str:
    if not attachments:
        return report
    listing = "".join(f"- {name}\n" for name in attachments)
    return (
        f"{report}\n\nThe report came with files, which are in ./{ATTACHMENTS}/.\n"
        f"Open them: they may show more than the report does.\nThe files:\n{listing}"
    )
