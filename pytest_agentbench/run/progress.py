"""How a command is going: its attempts, the scores so far, the spend and the time left."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean

from ..core.attempt import Attempt, Slot
from ..models.budget import Budget


@dataclass
class Tally:
    """One agent's part."""

    agent: str | None
    selected: int = 0
    #: The status and the score of each selected attempt that has ended.
    ended: dict[Slot, tuple[str, float | None]] = field(default_factory=dict)


class ProgressLine:
    """Any thread may ask for the text, so it is worked out from copies."""

    def __init__(self, seconds: float, budget: Budget) -> None:
        self._seconds = seconds
        self._budget = budget
        self._tallies: list[Tally] = []
        self._due = 0.0
        #: The attempts that this command has made, when the first of them began, and when the latest ended.
        self._made, self._first_began, self._last_ended = 0, float("inf"), 0.0

    def begin(self, tally: Tally, selected: int, kept: Iterable[Attempt]) -> None:
        tally.selected, tally.ended = selected, {attempt.slot: (attempt.status, attempt.score) for attempt in kept}
        self._tallies.append(tally)
        self._due = time.monotonic() + min(self._seconds, 5)

    def note(self, tally: Tally, attempt: Attempt) -> None:
        if attempt.status != "unrun" and attempt.slot not in tally.ended:
            self._made, self._last_ended = self._made + 1, time.monotonic()
            # An attempt's own time leaves out the installing before it, which will not be repeated.
            self._first_began = min(self._first_began, self._last_ended - attempt.seconds)
        tally.ended[attempt.slot] = attempt.status, attempt.score

    def due(self) -> str | None:
        """Return a line for a log, if it is time for one."""
        if not self._seconds or time.monotonic() < self._due:
            return None
        self._due = time.monotonic() + self._seconds
        return f"so far: {self.text(compact=False)}"

    def text(self, *, compact: bool = True) -> str:
        """Describe the run, or return nothing before it has begun. The compact text is meant for 80 columns."""
        tallies, budget = [Tally(each.agent, each.selected, dict(each.ended)) for each in self._tallies], self._budget
        if not tallies:
            return ""
        statuses = [status for tally in tallies for status, _ in tally.ended.values()]
        selected = sum(tally.selected for tally in tallies)
        scores = [(tally.agent, *each) for tally in tallies for each in _scores(tally).items()]
        named = not compact or len({benchmark for _, benchmark, _ in scores}) > 1
        parts = [f"{len(statuses):,} of {selected:,} attempts"]
        for agent, benchmark, score in scores:
            parts.append(f"{' '.join(filter(None, [agent, benchmark if named else None])) or 'score'} {score:.1%}")
        if errors := statuses.count("error"):
            parts.append(f"{errors:,} in error")
        if budget.calls:
            parts.append(budget.describe())
        if budget.retries or (budget.calls and not compact):
            parts.append(f"retries {budget.retries:,}")
        if left := self._time_left(selected - len(statuses)):
            parts.append(left)
        return ", ".join(parts)

    def _time_left(self, attempts: int) -> str | None:
        """Extend the pace so far. Until each worker could have ended an attempt, that would be far too slow."""
        if attempts <= 0 or self._made < max(1, self._budget.workers) or self._budget.refusal():
            return None
        each = (self._last_ended - self._first_began) / self._made
        seconds = max(attempts * each - (time.monotonic() - self._last_ended), (attempts - 1) * each, each)
        return f"about {_rounded(seconds)} left"


def _scores(tally: Tally) -> dict[str, float]:
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for slot, (_, score) in tally.ended.items():
        if score is not None:
            scores[slot.benchmark][slot.task].append(score)
    return {name: fmean(map(fmean, tasks.values())) for name, tasks in scores.items()}


def _rounded(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
