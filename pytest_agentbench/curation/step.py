"""Working through issues. Each one ends as kept, dropped for a reason, or unfinished until the next command."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..core.errors import InfrastructureError, Unrun
from ..host.files import write_text
from ..host.text import printable, shorten
from .credentials import scrub
from .folder import json_lines
from .issue import GitHubIssue, Json
from .memo import Memo

_PROGRESS_SECONDS = 5
_FAILURES_IN_A_ROW = 5


class Dropped(Exception):
    """The issue is unfit for the dataset. This is never raised for a failure of a model or a server."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason, self.detail = reason, detail


Work = Callable[[GitHubIssue], GitHubIssue]
Failure = InfrastructureError | Unrun
IssueOutcome = GitHubIssue | Dropped | Failure


def say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


class Step:
    def __init__(self, name: str, memo: Memo | None = None, spent: Callable[[], str] = str) -> None:
        self.name = name
        self.kept: list[GitHubIssue] = []
        self.dropped: list[Json] = []
        self.unfinished: list[Json] = []
        self._memo = memo
        self._spent = spent
        self._names: set[str] = set()
        self._failures = 0
        self._due = 0.0

    def run(self, issues: Sequence[GitHubIssue], work: Work, parallel: int = 1) -> list[GitHubIssue]:
        """Apply ``work`` to each issue. Return those that are kept, as it left them and in their order."""
        before = len(self.kept)
        for done, (issue, outcome) in enumerate(zip(issues, self._outcomes(issues, work, parallel), strict=True), 1):
            if not isinstance(outcome, GitHubIssue):
                self.leave_out(issue.name, outcome)
            elif issue.name.lower() in self._names:
                self.leave_out(issue.name, Dropped("repeated", f"again in {issue.file}"))
            else:
                self._names.add(issue.name.lower())
                self.kept.append(outcome)
            self.progress(f"{done:,} of {len(issues):,} issues")
        return self.kept[before:]

    def leave_out(self, name: str, why: Dropped | Failure) -> None:
        if isinstance(why, Dropped):
            row = {"name": name, "status": "dropped", "reason": why.reason, "detail": why.detail}
            self.dropped.append(scrub(row))
        else:
            reason, _, detail = str(why).partition("\n")
            row = {"name": name, "status": "unfinished", "reason": reason, "detail": detail.strip()}
            self.unfinished.append(scrub(row))

    def note(self, failure: Failure | None) -> None:
        """Stop new work once more of it would only fail, or cost, in the same way."""
        self._failures = self._failures + 1 if failure else 0
        if self._memo and not self._memo.closed:
            if isinstance(failure, Unrun):
                self._memo.closed = str(failure)
            elif self._failures >= _FAILURES_IN_A_ROW:
                self._memo.closed = f"not tried, after {_FAILURES_IN_A_ROW} failures in a row"

    def progress(self, text: str) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _PROGRESS_SECONDS
            say(f"{self.name}: {text}{self._spent()}")

    def report(self, path: Path) -> None:
        """Count what was left out by its reason, and list it in ``path``."""
        write_text(path, json_lines(self.dropped + self.unfinished))
        counts = f"kept {len(self.kept):,}, dropped {len(self.dropped):,}"
        unfinished = f", unfinished {len(self.unfinished):,}" if self.unfinished else ""
        print(f"{self.name}: {counts}{unfinished}{self._spent()}")
        for rows in (self.dropped, self.unfinished):
            for reason, number in Counter(row["reason"] for row in rows).most_common(10):
                print(printable(f"  {number:>5,} {rows[0]['status']}: {shorten(reason, 800)}"))
        if self.dropped or self.unfinished:
            print(printable(f"  Each is listed in {path}"))
        sys.stdout.flush()

    def _outcomes(self, issues: Sequence[GitHubIssue], work: Work, parallel: int) -> Iterator[IssueOutcome]:
        if parallel == 1:
            yield from (self._outcome(issue, work) for issue in issues)
            return
        with ThreadPoolExecutor(parallel) as pool:
            try:
                yield from pool.map(lambda issue: self._outcome(issue, work), issues)
            except BaseException:
                self.note(Unrun("interrupted"))  # The calls in flight end and are stored. No other starts.
                raise

    def _outcome(self, issue: GitHubIssue, work: Work) -> IssueOutcome:
        if issue.is_pull_request:
            return Dropped("a pull request")
        outcome: GitHubIssue | Dropped
        try:
            outcome = work(issue)
        except Dropped as dropped:
            outcome = dropped
        except (InfrastructureError, Unrun) as failure:
            self.note(failure)
            return failure
        self.note(None)
        return outcome
