"""Measures how several runs differ from the first, with intervals that hold for all of them together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..results.summary_format import AnyBenchmark, AnySummary
from .outcomes import TaskOutcome, mean
from .pairing import pair_up
from .significance import LEVEL, drop_bound, drops_of


@dataclass(frozen=True)
class Difference:
    """A run's score less the first run's, over the tasks that both have a score for."""

    pairs: int
    mean: float
    interval: tuple[float, float]
    #: This is given only if the interval leaves out 0 whatever either run's missing attempts had scored.
    finding: Literal["better", "worse"] | None


def differences(first: AnySummary, others: Sequence[AnySummary]) -> list[dict[str, Difference | str]]:
    """Return for each other run and each of its benchmarks the difference, or else why there is none.

    By Bonferroni's correction, the chance that any of the intervals misses is at most ``LEVEL``.
    """
    before = first["benchmarks"]
    comparisons = sum(name in before for other in others for name in other["benchmarks"])
    return [
        {
            name: _difference(before[name], figures, LEVEL / (2 * comparisons))
            if name in before
            else "the first run does not have this benchmark"
            for name, figures in other["benchmarks"].items()
        }
        for other in others
    ]


def _difference(first: AnyBenchmark, other: AnyBenchmark, level: float) -> Difference | str:
    pairing = pair_up(first, other, max_unpaired=1)
    if pairing.obstacles:
        return "; ".join(pairing.obstacles)
    tasks = [(pair.old, pair.new) for pair in pairing.pairs + pairing.ungraded + pairing.newly_graded]
    finding: Literal["better", "worse"] | None = None
    if _surely_rose(tasks, level):
        finding = "better"
    elif _surely_rose([(new, old) for old, new in tasks], level):
        finding = "worse"
    rises = [-drop for drop in pairing.drops]
    interval = -drop_bound(pairing.drops, level), drop_bound(rises, level)
    return Difference(len(rises), mean(rises), interval, finding)


def _surely_rose(tasks: Sequence[tuple[TaskOutcome, TaskOutcome]], level: float) -> bool:
    return drop_bound(drops_of([(old.filled(1), new.filled(0)) for old, new in tasks]), level) < 0
