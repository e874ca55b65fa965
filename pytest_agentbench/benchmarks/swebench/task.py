"""A row of the dataset, and the task that stands for it until it is graded."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from typing import NamedTuple

from ...core.errors import InputError
from ...core.hashing import digest
from ...core.task import Task
from ...host.user_files import Record
from .parsers import PARSERS

#: These lines of a row's script stand before and after the test command.
START, END = ": '>>>>> Start Test Output'", ": '>>>>> End Test Output'"
_PROMPT = (
    "Resolve the issue below by editing the source of the repository in your working directory. Its dependencies are "
    "installed, and there is no network. Hidden tests will check your changes. Edits to tests, and to the settings of "
    "the test runner, are ignored.\n\n<issue>\n{}\n</issue>"
)
_NEW_COLUMNS = ["image", "eval_script", "log_parser", "eval_type"]
_WORKING = "SWE-bench/SWE-bench_Verified and SWE-bench/SWE-bench_Lite work: use swebench-verified or swebench-lite."
_KEYWORDS = {"<15 min fix": "under-15m", "15 min - 1 hour": "15m-1h", "1-4 hours": "1h-4h", ">4 hours": "over-4h"}


@dataclass(frozen=True)
class Row:
    """The columns that grading reads."""

    base_commit: str
    patch: str
    test_patch: str
    fail_to_pass: list[str]
    pass_to_pass: list[str]
    eval_script: str
    log_parser: str

    @property
    def hash(self) -> str:
        return digest(*astuple(self))

    @property
    def script_parts(self) -> tuple[str, str]:
        """The script before the tests, which may quote the markers, and their command. The rest only cleans up."""
        head = f"{self.eval_script}\n".rpartition(f"\n{END}\n")[0]
        before, _, command = head.rpartition(f"\n{START}\n")
        return before, command


class Heading(NamedTuple):
    """What collection needs of a row."""

    id: str
    repo: str
    difficulty: str
    image: str
    issue: str
    row_hash: str


@dataclass(frozen=True)
class IssueTask(Task):
    repo: str
    #: This is empty except in Verified.
    difficulty: str
    image: str
    #: Rows are large, so they are read only when one is needed.
    read_row: Callable[[], Row] = field(repr=False, compare=False)


def make_task(heading: Heading, read_row: Callable[[], Row]) -> IssueTask:
    prompt = _PROMPT.format(heading.issue.strip())
    tags = tuple(filter(None, [heading.repo, _KEYWORDS.get(heading.difficulty, heading.difficulty)]))
    own = heading.repo, heading.difficulty, heading.image, read_row
    return IssueTask(
        heading.id, prompt, *own, kind="patch", tags=tags, hash=digest(prompt, heading.image, heading.row_hash)
    )


def parse_record(record: Record) -> tuple[Heading, Row]:
    """Check a record, and refuse one that we could not grade as upstream does."""
    id = _word(record, "instance_id", r"\w[\w.+-]{0,199}")
    statement = record.text("problem_statement")
    if not statement.strip():
        raise InputError(f"{record.where}: 'problem_statement' is empty. Repair or remove that row.")
    if missing := [name for name in _NEW_COLUMNS if record.fields.get(name) is None]:
        raise InputError(
            f"{record.where}: the row lacks {', '.join(missing)}, as those before swebench 5 do. {_WORKING}"
        )
    for name, known in [("eval_type", ["pass_and_fail"]), ("log_parser", PARSERS)]:
        if record.text(name) not in known:
            raise InputError(f"{record.where}: the {name} {record.text(name)!r} is not supported. {_WORKING}")
    row = Row(
        _word(record, "base_commit", r"[0-9a-f]{7,64}"),
        record.text("patch"),
        record.text("test_patch"),
        _test_names(record, "FAIL_TO_PASS"),
        _test_names(record, "PASS_TO_PASS"),
        record.text("eval_script"),
        record.text("log_parser"),
    )
    if not row.fail_to_pass:
        raise InputError(f"{record.where}: FAIL_TO_PASS is empty, so any patch would pass. Repair or remove that row.")
    if not row.script_parts[0]:
        raise InputError(f'{record.where}: eval_script lacks the lines "{START}" and "{END}", each ended by LF alone.')
    repo, image = _word(record, "repo", r"\S+"), _word(record, "image", r"\w[\w./:@-]*")
    return Heading(id, repo, record.optional_text("difficulty") or "", image, statement, row.hash), row


def _word(record: Record, name: str, pattern: str) -> str:
    if not re.fullmatch(pattern, value := record.text(name).strip()):
        raise InputError(f"{record.where}: {value[:100]!r} is not a valid {name}. Repair or remove that row.")
    return value


def _test_names(record: Record, name: str) -> list[str]:
    names = record.fields.get(name)
    if isinstance(names, str):
        with suppress(ValueError, RecursionError):
            names = json.loads(names)
    if not (isinstance(names, list) and all(isinstance(each, str) for each in names)):
        raise InputError(f"{record.where}: {name} must be a list of test names, or a string that holds one as JSON.")
    return names
