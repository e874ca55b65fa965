"""A line now and then on how the run is going."""

import time
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from ..core.attempt import Attempt, Slot
from ..models.budget import Budget


class ProgressLine:
    def __init__(self, seconds: float, budget: Budget, agent: str | None) -> None:
        self._seconds = seconds
        self._budget = budget
        self._opening = f"so far, {agent}" if agent else "so far"
        self._selected = 0
        self._due = 0.0
        #: The status and the score of each selected attempt that has ended.
        self.ended: dict[Slot, tuple[str, float | None]] = {}

    def begin(self, selected: int, kept: Iterable[Attempt]) -> None:
        self._selected, self._due = selected, time.monotonic() + min(self._seconds, 5)
        for attempt in kept:
            self.note(attempt)

    def note(self, attempt: Attempt) -> None:
        self.ended[attempt.slot] = attempt.status, attempt.score

    def due(self) -> str | None:
        """Return the line if it is time for one."""
        if not self._seconds or time.monotonic() < self._due:
            return None
        self._due = time.monotonic() + self._seconds
        ended, budget = dict(self.ended), self._budget
        scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for slot, (_, score) in ended.items():
            if score is not None:
                scores[slot.benchmark][slot.task].append(score)
        parts = [f"{len(ended):,} of {self._selected:,} attempts"]
        parts += [f"{name} {fmean(map(fmean, tasks.values())):.1%}" for name, tasks in scores.items()]
        if errors := sum(status == "error" for status, _ in ended.values()):
            parts.append(f"{errors:,} in error")
        if budget.calls:
            parts.append(budget.describe())
        if budget.calls or budget.retries:
            parts.append(f"retries {budget.retries:,}")
        return f"{self._opening}: {', '.join(parts)}"
