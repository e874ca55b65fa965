"""The closed issues of a repository, with their comments, less those that can be ruled out without a model."""

import heapq
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from .credentials import scrub
from .github import GitHub, GitHubRefusal
from .issue import GitHubIssue, Json, moment
from .memo import Memo
from .step import Dropped, Step

_MEDIA = re.compile(
    r"!\[[^\]\n]{0,300}\]\(|<(img|video)\b|github\.com/(user-attachments|[\w-]+/[\w.-]+)/assets/"
    r"|user-images\.githubusercontent\.com/",
    re.IGNORECASE,
)
_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
_LINK = re.compile("https?://", re.IGNORECASE)


@dataclass(frozen=True)
class Selection:
    #: An issue needs any one of these labels.
    labels: Sequence[str] = ()
    since: datetime | None = None
    #: How many issues to take from each repository. They are the newest that pass the rules of this module.
    limit: int | None = None
    links: bool = True


def collect(repo: str, selection: Selection, github: GitHub, memo: Memo, step: Step) -> list[GitHubIssue]:
    about = memo.remember(["repository", repo.lower()], lambda: _about(repo, github))
    issues: list[GitHubIssue] = []
    for seen, item in enumerate(_closed_issues(repo, selection, github), 1):
        issue = GitHubIssue(Path(about["file"]), scrub(_fields(item)))
        try:
            if "pull_request" in item or issue.is_pull_request:
                raise Dropped("a pull request")
            comments = _comments(repo, item, github, memo)
            issue = issue.having(comments=comments, **({"language": about["language"]} if about["language"] else {}))
            _check(issue, selection)
            issues.append(issue)
        except Dropped as dropped:
            step.leave_out(issue.name, dropped)
        step.progress(f"{repo}: read {seen:,}, of which {len(issues):,} may do")
        if len(issues) == selection.limit:
            break
    return issues


def _about(repo: str, github: GitHub) -> Json:
    try:
        language = github.get(f"/repos/{repo}").get("language")
    except GitHubRefusal:
        next(github.each(f"/repos/{repo}/issues", state="closed"), None)  # A token that can read the issues is enough.
        language = None
    file = f"github_issues_{repo.replace('/', '_')}_{time.strftime('%Y%m%d_%H%M%S')}.json"
    return {"file": file, "language": language and language.lower()}


def _closed_issues(repo: str, selection: Selection, github: GitHub) -> Iterator[Json]:
    """Yield the closed issues, newest first. Each label is asked for separately, since GitHub would demand them all."""
    queries = [{"labels": label} for label in selection.labels] or [{}]
    lists = [
        github.each(f"/repos/{repo}/issues", state="closed", sort="created", direction="desc", **query)
        for query in queries
    ]
    numbers = set()
    for item in heapq.merge(*lists, key=lambda item: item["created_at"], reverse=True):
        if selection.since and moment(item["created_at"]) < selection.since:
            return
        if item["number"] not in numbers:  # Pages shift when an issue is closed meanwhile.
            numbers.add(item["number"])
            yield item


def _fields(item: Json) -> Json:
    return {
        **{name: item.get(name) for name in ("number", "title", "created_at", "closed_at")},
        "labels": [label if isinstance(label, str) else label.get("name") for label in item.get("labels") or []],
        "url": item["html_url"],
        "body": item.get("body"),
        "comments_url": item.get("comments_url"),
        "author": _login(item),
    }


def _login(item: Json) -> str:
    """Return the author's login. GitHub shows a deleted account as ``ghost``."""
    return str((item.get("user") or {}).get("login") or "ghost")


def _comments(repo: str, item: Json, github: GitHub, memo: Memo) -> list[Json]:
    def fetch() -> list[Json]:
        return [
            scrub({"user": _login(each), "created_at": each.get("created_at"), "body": each.get("body") or ""})
            for each in github.each(f"/repos/{repo}/issues/{item['number']}/comments")
        ]

    if item.get("comments") == 0:
        return []
    try:
        return memo.remember(["comments", item["html_url"], item.get("updated_at"), item.get("comments")], fetch)
    except GitHubRefusal as refused:
        if not refused.gone:
            raise
        raise Dropped("deleted from GitHub", str(refused)) from None


def _check(issue: GitHubIssue, selection: Selection) -> None:
    others = {comment["user"] for comment in issue.comments} - {issue.fields["author"]}
    if all(user.endswith("[bot]") for user in others):
        raise Dropped("nobody but the asker and bots took part")
    texts = [issue.fields["title"], issue.fields["body"] or "", *(comment["body"] for comment in issue.comments)]
    if any(_MEDIA.search(_CODE.sub("", text)) for text in texts):
        raise Dropped("has an image or a video")
    if not selection.links and any(map(_LINK.search, texts)):
        raise Dropped("has a link")
