"""Reads what a summary says of each task: the scores of its attempts, and why the others have none."""

import heapq
from collections.abc import Sequence
from math import fsum
from typing import NamedTuple

from ..results.summary_format import AnyBenchmark, AnyTask

_UNSCORED = ("excluded", "error", "unrun")
#: A hand-made summary may count any number of attempts. More than this for each task would change no verdict.
_MOST_MISSING = 1000


class TaskOutcome(NamedTuple):
    scores: list[float]
    #: For each attempt without a score, its status, or ``unscored`` if the summary does not tell.
    missing: list[str]

    @property
    def attempts(self) -> int:
        return len(self.scores) + len(self.missing)

    @property
    def missing_share(self) -> float:
        return len(self.missing) / self.attempts

    @property
    def lack(self) -> str | None:
        """Say why the task has no score, or return None if it has one."""
        if self.scores:
            return None
        return next((status for status in _UNSCORED if status in self.missing), "unscored")

    def filled(self, score: float) -> list[float]:
        """Return the scores as they would be if every missing attempt had got this one."""
        return self.scores + [score] * len(self.missing)


def outcomes(figures: AnyBenchmark) -> dict[str, TaskOutcome]:
    """Read each task of a benchmark's entry in a summary."""
    tasks = figures["tasks"]
    missing = {task: _missing(entry) for task, entry in tasks.items()}
    if not any(entry.get("statuses") for entry in tasks.values()):
        _deal_out_counts(figures, missing)
    return {task: _outcome(entry["scores"], missing[task]) for task, entry in tasks.items()}


def mean(values: Sequence[float]) -> float:
    return fsum(values) / len(values)


def _outcome(scores: list[float], missing: list[str]) -> TaskOutcome:
    """Count excluded attempts beside scored ones as failures, since older runs excluded only attempts that failed."""
    if scores and "excluded" in missing:
        return TaskOutcome(scores + [0.0] * missing.count("excluded"), [each for each in missing if each != "excluded"])
    return TaskOutcome(scores, missing)


def _missing(entry: AnyTask) -> list[str]:
    statuses = entry.get("statuses")
    if not statuses:
        return [] if entry["scores"] else ["unscored"]
    missing: list[str] = [status for status in statuses if status in _UNSCORED]
    return missing + ["unscored"] * (len(statuses) - len(missing) - len(entry["scores"]))


def _deal_out_counts(figures: AnyBenchmark, missing: dict[str, list[str]]) -> None:
    """Give the missing attempts in ``counts`` to the tasks with the fewest attempts, for a file without statuses."""
    counts = {status: int(number) for status in _UNSCORED if (number := (figures.get("counts") or {}).get(status))}
    if not counts or not missing:
        return
    status = next(iter(counts)) if len(counts) == 1 else "unscored"
    for own in missing.values():
        own[:] = [status] * len(own)
    sizes = sorted((len(entry["scores"]) + len(missing[task]), task) for task, entry in figures["tasks"].items())
    left = sum(counts.values()) - sum(map(len, missing.values()))
    for _ in range(min(left, _MOST_MISSING * len(sizes))):
        size, task = sizes[0]
        missing[task].append(status)
        heapq.heapreplace(sizes, (size + 1, task))
