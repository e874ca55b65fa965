"""This module reads one resolved issue from a record, in any of the shapes that have been published."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ...core.errors import InputError
from ...host.user_files import Record, as_record

_ISSUE_URL = re.compile(r"(https?://[^/]+/[^/]+/[^/]+)/(?:issues|pull|discussions)/(\d+).*")


@dataclass(frozen=True)
class Comment:
    author: str
    body: str


@dataclass(frozen=True)
class Issue:
    #: ``given_id`` is the record's own id. It may be empty, as may the number, the commit and the Dockerfile.
    given_id: str
    number: str
    repository: str
    commit: str
    language: str
    author: str
    title: str
    body: str
    thread: tuple[Comment, ...]
    conditions: tuple[str, ...]
    dockerfile: str
    #: The Dockerfile's build needs these further files. Each key is a path.
    files: dict[str, str]
    record: dict[str, Any] = field(repr=False, compare=False)

    @property
    def project(self) -> str:
        return project_of(self.repository)

    @property
    def question(self) -> str:
        return f"{self.title}\n\n{self.body}".strip()


def project_of(repository: str) -> str:
    """Return the ``owner/name`` part of a repository's address."""
    return "/".join(re.split("[/:]", repository.rstrip("/").removesuffix(".git"))[-2:])


def read_issue(record: Record, language: str = "unknown") -> Issue:
    """Check a record and make an issue of it. ``language`` is used if the record names none."""
    title, body = _text(record, "first_question.title", "title"), _text(record, "first_question.body", "body")
    if not (title or body):
        raise InputError(
            f"{record.where}: the record has no title and no body. "
            f"It has: {', '.join(record.fields) or 'no fields'}. Is this the right file?"
        )
    link = _ISSUE_URL.fullmatch(_text(record, "url").replace("//api.github.com/repos/", "//github.com/"))
    repository = _text(record, "commit_info.repository") or (link[1] if link else _text(record, "repo"))
    if not repository:
        raise InputError(f"{record.where}: the record names no repository. Set 'url' to the address of the issue.")
    conditions = _value(record, list, "satisfaction_conditions", "user_satisfaction_condition")
    files = _value(record, dict, "extra_files")
    if not all(isinstance(each, str) for each in [*conditions, *files, *files.values()]):
        raise InputError(f"{record.where}: each condition, and each of 'extra_files', must be a string.")
    comments = [as_record(each, f"{record.where}, 'comments'") for each in _value(record, list, "comments")]
    return Issue(
        given_id=_text(record, "task_id", "id"),
        number=_text(record, "number") or (link[2] if link else ""),
        repository=f"https://github.com/{repository}" if re.fullmatch(r"\w[\w-]*/[\w.-]+", repository) else repository,
        commit=_text(record, "commit_info.latest_commit.sha", "commit_id", "git_commit_info.sha"),
        language=(_text(record, "language") or language).lower(),
        author=_text(record, "first_question.user", "author"),
        title=title,
        body=body,
        thread=tuple(Comment(_text(each, "user.login", "user"), _text(each, "body")) for each in comments),
        conditions=tuple(each.strip() for each in conditions if each.strip()),
        dockerfile=_text(record, "dockerfile"),
        files=files,
        # The record goes through JSON, because a table may hold dates and NaN.
        record=json.loads(json.dumps(record.fields, default=str), parse_constant=lambda name: None),
    )


def _first(record: Record, paths: tuple[str, ...]) -> tuple[str, Any]:
    """Return the first of these dotted paths that has a value, together with that value."""
    for path in paths:
        value: Any = record.fields
        for key in path.split("."):
            value = _decoded(value)
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, float):  # pandas writes a column that has gaps as floats, with NaN for each gap.
            if math.isnan(value):
                value = None
            elif value.is_integer():
                value = int(value)
        if value not in (None, "", []):
            return path, value
    return paths[0], None


def _text(record: Record, *paths: str) -> str:
    path, value = _first(record, paths)
    if not isinstance(value, str | int | None):
        raise InputError(f"{record.where}: {path!r} must be a string, not {type(value).__name__}.")
    return "" if value is None else str(value).replace("\r\n", "\n").strip()


def _value(record: Record, kind: type, *paths: str) -> Any:
    path, value = _first(record, paths)
    value = _decoded(value)
    if not isinstance(value, kind | None):
        raise InputError(f"{record.where}: {path!r} must be a {kind.__name__}, or one written as JSON or as Python.")
    return value or kind()


def _decoded(value: object) -> object:
    """Parse a string that holds JSON or a Python literal, and return any other value as it is.

    Some published files store each list as such a string.
    """
    if isinstance(value, str):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # An unknown escape, as in a Windows path, would cause a warning.
                return parse(value.strip())
    return value
