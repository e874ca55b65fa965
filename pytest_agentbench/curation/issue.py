"""An issue on its way through the steps, and reading a folder of them."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..host.text import shorten
from ..host.user_files import Record, read_records
from .credentials import scrub

Json = dict[str, Any]

_URL = re.compile(r"(?P<site>https?://[^/\s]+)/(?P<repo>[\w-]+/[\w.-]+)/(?P<kind>issues|pull)/(?P<number>\d+)/?")
_LANGUAGES = {"python", "javascript", "typescript", "java", "c", "c++", "c#", "go", "rust", "ruby", "php", "kotlin"}
# The original pipeline leaves these other files among its issues.
_OTHER_FILES = re.compile(
    r"(^|/)(\.|llm_responses/|commits_[^/]*$|classification_summary\.|processed_issues\.)|_prompts_responses\."
)
_BODY_LIMIT, _THREAD_LIMIT = 30_000, 120_000


@dataclass(frozen=True)
class GitHubIssue:
    #: Its file, relative to a step's folder.
    file: Path
    fields: Json

    @property
    def name(self) -> str:
        return f"{self.repo}#{self._url['number']}"

    @property
    def repo(self) -> str:
        return self._url["repo"]

    @property
    def repo_url(self) -> str:
        return f"{self._url['site']}/{self.repo}"

    @property
    def is_pull_request(self) -> bool:
        return self._url["kind"] == "pull"

    @property
    def comments(self) -> list[Json]:
        return self.fields.get("comments") or []

    def having(self, **fields: object) -> "GitHubIssue":
        return replace(self, fields={**self.fields, **fields})

    def question(self) -> Json:
        """Return the issue without its comments, for a model that must not learn the answer."""
        body = shorten(self.fields.get("body") or "", _BODY_LIMIT)
        return {"title": self.fields["title"], "asker": self.fields.get("author"), "body": body}

    def thread(self) -> Json:
        """Return the issue with every comment, for a model. The comments of a very long thread are shortened."""
        bodies = [comment.get("body") or "" for comment in self.comments]
        limit = _THREAD_LIMIT if sum(map(len, bodies)) <= _THREAD_LIMIT else max(_THREAD_LIMIT // len(bodies), 200)
        comments = [
            {"number": number, "user": comment.get("user"), "body": shorten(body, limit)}
            for number, (comment, body) in enumerate(zip(self.comments, bodies, strict=True), 1)
        ]
        return {**self.question(), "comments": comments}

    @property
    def _url(self) -> re.Match[str]:
        match = _URL.fullmatch(self.fields["url"])
        if not match:
            raise InputError(
                f"{self.fields['url']!r} is not an address such as https://github.com/OWNER/NAME/issues/1."
            )
        return match


def moment(text: str) -> datetime:
    """Parse a time in ISO 8601. It is in UTC unless it names a zone."""
    parsed = datetime.fromisoformat(text.replace("Z", "+00:00"))
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=timezone.utc)


def issue_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that the step before wrote as --input-dir.")
    found = sorted(path for path in folder.rglob("*") if path.name.endswith((".json", ".json.gz")) and path.is_file())
    return [path for path in found if not _OTHER_FILES.search(path.relative_to(folder).as_posix())]


def read_issues(folder: Path) -> list[GitHubIssue]:
    issues = []
    for path in issue_files(folder):
        file = path.relative_to(folder).with_name(path.name.removesuffix(".gz"))
        names = [path.name.partition("_issues.")[0], *reversed(file.parent.parts), folder.resolve().name]
        language = next((name.lower() for name in names if name.lower() in _LANGUAGES), None)
        for record in read_records(path):
            fields = scrub(_checked(record))
            if language and not fields.get("language"):
                fields["language"] = language
            issues.append(GitHubIssue(file, fields))
    if not issues:
        raise InputError(f"{folder} holds no .json file with issues. Did the step before keep any?")
    return issues


def _checked(record: Record) -> Json:
    fields = dict(record.fields)
    if not _URL.fullmatch(record.text("url")):
        raise InputError(f"{record.where}: 'url' must be of the form https://github.com/OWNER/NAME/issues/1.")
    try:
        moment(record.text("created_at"))
    except ValueError:
        raise InputError(f"{record.where}: 'created_at' must be a time such as 2025-03-08T10:25:11Z.") from None
    record.text("title")
    for name in ("body", "commit_id", "dockerfile", "language"):
        record.optional_text(name)
    for name, kind, wanted in [("comments", dict, "objects"), ("satisfaction_conditions", str, "strings")]:
        items = fields.get(name) or []
        if not isinstance(items, list) or not all(isinstance(item, kind) for item in items):
            raise InputError(f"{record.where}: {name!r} must be a list of {wanted}.")
    for comment in fields.get("comments") or []:
        Record(comment, f"{record.where}, a comment").optional_text("body")
    if not isinstance(fields.get("_classification") or {}, dict):
        raise InputError(f"{record.where}: '_classification' must be an object with a 'category'.")
    older = fields.get("git_commit_info")
    if not fields.get("commit_id") and isinstance(older, dict) and isinstance(older.get("sha"), str):
        fields["commit_id"] = older["sha"]
    return fields
