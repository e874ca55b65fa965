"""This module reads issues from a file or a folder, and makes tasks of them, each with an id of its own."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

from ...core.errors import InputError
from ...core.hashing import digest
from ...core.task import Task
from ...host.user_files import read_records
from .issue import Issue, read_issue
from .prompts import opening

REPEAT = "repeated-issue"
# Each language gets a second tag, such as "c-lang", because -k matches any part of a keyword and cannot spell "#".
_SPELLINGS = {"c++": "cpp", "c#": "csharp"}
_LANGUAGES = {"python", "javascript", "typescript", "java", "c", "c++", "c#", "go"}
_PIPELINE_FILES = ["github_issues_*.json", "github_issues_*.json.gz", "*_issues.json", "*_issues.json.gz"]


@dataclass(frozen=True)
class ChatTask(Task):
    issue: Issue = field(repr=False)


def read_issues(path: Path, published_as: str) -> list[Issue]:
    """Read the issues in a file or a folder.

    In a folder, read the file ``published_as``, or else the files that the original benchmark's pipeline writes.
    """
    files = _files_in(path, published_as) if path.is_dir() else [path]
    issues = [read_issue(record, _language_of(file)) for file in files for record in read_records(file)]
    if not issues:
        raise InputError(f"{path} holds no issue. Is this the right file?")
    return issues


def make_tasks(issues: Sequence[Issue]) -> list[ChatTask]:
    names = [issue.given_id or _key(issue) for issue in issues]
    reserved, taken, seen, tasks = set(names), set(), set(), []
    for name, issue in zip(names, issues, strict=True):
        if name in taken:
            numbered = (f"{name}-{number}" for number in count(2))
            name = next(each for each in numbered if each not in taken and each not in reserved)
        tags = [issue.language, f"{_SPELLINGS.get(issue.language, issue.language)}-lang", issue.project]
        if issue.dockerfile:
            tags.append("dockerfile")
        if _key(issue) in seen:
            tags.append(REPEAT)
        taken.add(name)
        seen.add(_key(issue))
        prompt = opening(issue)
        graded = [asdict(each) for each in issue.thread], issue.conditions, issue.dockerfile, issue.files
        tasks.append(ChatTask(name, prompt, issue, kind="chat", tags=tuple(tags), hash=digest(prompt, *graded)))
    return tasks


def _key(issue: Issue) -> str:
    return f"{issue.project}#{issue.number or digest(issue.question)[:8]}"


def _files_in(folder: Path, published_as: str) -> list[Path]:
    places = [folder, folder / "dataset"]
    for file in (place / name for place in places for name in (published_as, f"{published_as}.gz")):
        if file.is_file():
            return [file]
    if others := sorted(str(file.relative_to(folder)) for place in places for file in place.glob("*.jsonl*")):
        raise InputError(f"{folder} has no {published_as}. Name one of its files instead: {', '.join(others)}.")
    found = {file for pattern in _PIPELINE_FILES for file in folder.rglob(pattern)}
    # The pipeline's checkpoint, and its logs, are named like its data.
    if files := sorted(file for file in found if not file.stem.endswith(("processed_issues", "_prompts_responses"))):
        return files
    raise InputError(f"{folder} has neither {published_as} nor any github_issues_*.json. Name the dataset's file.")


def _language_of(file: Path) -> str:
    spelt_out = {short: language for language, short in _SPELLINGS.items()}
    names = [file.name.lower().partition("_issues")[0], *(folder.name.lower() for folder in file.parents[:2])]
    return next((spelt_out.get(name, name) for name in names if name in _LANGUAGES or name in spelt_out), "unknown")
