"""The commit at which the default branch stood when an issue was opened."""

from collections.abc import Iterator
from datetime import datetime

from ..core.errors import InfrastructureError
from .github import GitHub, GitHubRefusal
from .issue import GitHubIssue, Json, moment
from .memo import Memo
from .step import Dropped

_EMPTY = 409


class CommitFinder:
    """Adds its commit to each issue, reading each repository's history once. Only one thread may use it."""

    def __init__(self, github: GitHub, memo: Memo) -> None:
        self._github = github
        self._memo = memo
        self._lines: dict[str, tuple[list[tuple[str, datetime]], Iterator[tuple[str, datetime]]]] = {}

    def __call__(self, issue: GitHubIssue) -> GitHubIssue:
        if issue.fields.get("commit_id"):
            return issue
        opened = issue.fields["created_at"]
        sha = self._memo.remember(["commit", issue.name, opened], lambda: self._last_before(issue.repo, moment(opened)))
        if sha is None:
            raise Dropped("no commit is older than the issue")
        return issue.having(commit_id=sha)

    def _last_before(self, repo: str, opened: datetime) -> str | None:
        known, older = self._lines.setdefault(repo, ([], self._main_line(repo)))
        try:
            while not known or known[-1][1] >= opened:
                if (commit := next(older, None)) is None:
                    break
                known.append(commit)
        except InfrastructureError as error:
            del self._lines[repo]  # Otherwise the next issue would take the history to end here.
            if not (isinstance(error, GitHubRefusal) and error.status == _EMPTY):
                raise
        return next((sha for sha, date in known if date < opened), None)

    def _main_line(self, repo: str) -> Iterator[tuple[str, datetime]]:
        """Follow first parents from the head. Asking by date would also give work that was merged later, even fixes."""
        listed: dict[str, Json] = {}
        wanted: str | None = None
        for commit in self._github.each(f"/repos/{repo}/commits"):
            listed[commit["sha"]] = commit
            wanted = wanted or commit["sha"]
            while found := listed.pop(wanted or "", None):
                people = [found["commit"].get(role) or {} for role in ("author", "committer")]
                if dates := [moment(person["date"]) for person in people if person.get("date")]:
                    yield found["sha"], max(dates)
                wanted = next((parent["sha"] for parent in found.get("parents") or []), None)
                if found.get("parents") == []:
                    return
        if wanted:
            raise InfrastructureError(f"GitHub's list of the commits of {repo} ends before {wanted}")
