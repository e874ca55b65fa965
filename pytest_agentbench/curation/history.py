"""This module turns a range of commits into a folder of sound tasks. It resumes by finding what it did before."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

from ..core.errors import InfrastructureError, InputError
from ..host.files import remove_tree
from ..sandbox.runtime import Runtime
from .drafting import (
    PLACEHOLDER_PROMPT,
    SCRATCH_PREFIX,
    Draft,
    DraftOptions,
    Repository,
    Unsuitable,
    draft_commit,
    publish,
    task_name,
    written,
)
from .folder import Folder
from .trials import Flaw, flaw_of

#: The next command tries such a commit again.
NOT_TRIED = "could not be tried, since its setup or the sandbox failed"


@dataclass
class Tally:
    #: These commits have a task.
    kept: list[str] = field(default_factory=list)
    #: Each reason follows the words "The commit".
    dropped: Counter[str] = field(default_factory=Counter)
    #: For some reasons, this has the output of the first commit that was dropped.
    evidence: dict[str, str] = field(default_factory=dict)


class _Finding(NamedTuple):
    commit: str
    #: This is None for a commit that already has its task, or of which no task can be made.
    draft: Draft | None = None
    flaw: Flaw | None = None


class History:
    def __init__(
        self, repository: Repository, options: DraftOptions, folder: Folder, runtime: Runtime, parallel: int
    ) -> None:
        self._repository, self._options, self._folder = repository, options, folder
        self._runtime, self._parallel = runtime, parallel
        self._enough = threading.Event()

    def draft(self, commits: Sequence[str], limit: int | None) -> Tally:
        """Keep the first ``limit`` sound commits. Their order decides which, and not whose trial ends first."""
        for leftover in self._folder.path.glob(f"{SCRATCH_PREFIX}*"):
            remove_tree(leftover)
        tally, places = Tally(), {commit: f"{number}/{len(commits)}" for number, commit in enumerate(commits, 1)}
        # These threads do not hold up the exit after a Ctrl-C, as those of an executor would.
        with ThreadPool(self._parallel) as pool:
            each = pool.imap if limit else pool.imap_unordered
            for found in each(partial(self._examine, places), commits):
                if self._enough.is_set():
                    continue
                if found.flaw:
                    tally.dropped[found.flaw.reason] += 1
                    if found.flaw.evidence:
                        tally.evidence.setdefault(found.flaw.reason, f"{found.commit[:8]}: {found.flaw.evidence}")
                else:
                    tally.kept.append(found.commit)
                    if found.draft:
                        publish(found.draft, self._folder.path / task_name(found.commit))
                if len(tally.kept) == limit:
                    self._enough.set()
        return tally

    def _examine(self, places: Mapping[str, str], commit: str) -> _Finding:
        if self._enough.is_set() or (self._folder.path / task_name(commit)).exists():
            return _Finding(commit)
        if any((self._folder.path / f"{mark}{task_name(commit)}").exists() for mark in "_."):
            return _Finding(commit, flaw=Flaw("has a task that was renamed to leave it out"))
        try:
            draft = draft_commit(self._repository, commit, self._options, self._folder.path, PLACEHOLDER_PROMPT)
        except Unsuitable as error:
            return _Finding(commit, flaw=Flaw(error.reason))
        if not draft.changes_source:
            return _Finding(commit, flaw=Flaw("changes only tests and documentation"))

        def trial() -> Flaw | None:
            with written(draft, self._folder.path) as (_, task):
                return flaw_of(task, draft.quick_command, self._runtime)

        key = ["trial", commit, asdict(self._options), self._runtime.sandbox.description]
        try:
            stored = self._folder.memo.remember(key, trial)
            flaw = Flaw(*stored) if stored else None
        except InfrastructureError as error:
            flaw = Flaw(NOT_TRIED, str(error))
        except InputError as error:
            flaw = Flaw("makes no valid task", str(error))
        self._runtime.progress(f"[{places[commit]}] {commit[:8]} {flaw.reason if flaw else 'is sound'}")
        return _Finding(commit, draft, flaw)
