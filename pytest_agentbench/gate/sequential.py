"""The tests of a run that may stop early, which stay valid whenever it stops.

To test a claim about the mean drop, bettors stake a share of their wealth against it on each task. If the claim is
true, their wealth is not expected to grow, so by Ville's inequality it ever reaches ``1 / level`` times its start with
a chance of at most ``level``. That needs only drops from -1 to 1, of tasks in a random order.

Each of the gate's two errors has the chance ``LEVEL``. The early looks take a part of it, and a benchmark that runs to
its end gets the usual tests at the rest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import exp, log
from typing import TYPE_CHECKING

from .significance import FLIPS, LEVEL, FixedTest, Scores, drop_bound, p_value

if TYPE_CHECKING:
    from numpy import bool_, float64
    from numpy.typing import ArrayLike, NDArray

#: The chances of a false ``regressed`` and of a false ``ok`` that the early looks take.
EARLY_ALARMS, EARLY_PASSES = 0.009, 0.02
#: For each bettor on a drop, its share of the wealth at the start, and its stake. They suit about 5 and 20 points.
_ON_A_DROP = [(0.2, 0.35), (0.8, 0.7)]
_HIGHEST_STAKE = 0.9


def crossings(drops: "ArrayLike", margin: float, benchmarks: int) -> "tuple[NDArray[bool_], NDArray[bool_]]":
    """Say after each task whether a drop is shown, and whether one beyond the margin is ruled out.

    The tasks lie along the last axis, so a simulation can pass many runs at once.
    """
    return (
        _wealth_on_a_drop(drops) >= log(benchmarks / EARLY_ALARMS),
        _wealth_against(margin, drops, margin) >= -log(EARLY_PASSES),
    )


@dataclass(frozen=True)
class LastLook(FixedTest):
    """The test of a benchmark that might have stopped early, but ran to its end."""

    benchmarks: int

    def p(self, drops: Sequence[float], tasks: Sequence[Scores]) -> float:
        return min(1.0, p_value(drops, tasks) * LEVEL / (LEVEL - EARLY_ALARMS))

    def adjusted_p(self, name: str, p_values: Mapping[str, float]) -> float:
        """Correct by Bonferroni's method, so that no benchmark's verdict depends on how far another has come."""
        return min(1.0, p_values[name] * self.benchmarks)

    def bound(self, drops: Sequence[float]) -> float:
        return drop_bound(drops, LEVEL - EARLY_PASSES)


@dataclass(frozen=True)
class EarlyLook(LastLook):
    """The test of a benchmark's first tasks. Its figures are scaled so that the gate reads them like any others."""

    #: The margin, from 0 to 1.
    margin: float

    def p(self, drops: Sequence[float], tasks: Sequence[Scores]) -> float:
        return exp(min(0.0, log(LEVEL / EARLY_ALARMS) - _wealth_on_a_drop(drops)[-1]))

    def bound(self, drops: Sequence[float]) -> float:
        """Find the smallest drop that the bets rule out, by bisection."""
        low, high = 0.0, 1.0
        while high - low > 1e-10:
            middle = (low + high) / 2
            ruled_out = _wealth_against(middle, drops, self.margin)[-1] >= -log(EARLY_PASSES)
            low, high = (low, middle) if ruled_out else (middle, high)
        return high


def _wealth_on_a_drop(drops: "ArrayLike") -> "NDArray[float64]":
    return _log_wealth(drops, _ON_A_DROP)


def _wealth_against(drop: float, drops: "ArrayLike", margin: float) -> "NDArray[float64]":
    """Bet that the mean drop is less than ``drop``.

    One stake suits an unchanged agent with the usual flips and this margin, and the other an agent that hardly varies.
    """
    import numpy

    return _log_wealth(drop - numpy.asarray(drops), [(0.8, min(margin / FLIPS, _HIGHEST_STAKE)), (0.2, _HIGHEST_STAKE)])


def _log_wealth(gains: "ArrayLike", bettors: Sequence[tuple[float, float]]) -> "NDArray[float64]":
    """Return the logarithm of all the bettors' wealth after each task. It starts at 1."""
    import numpy

    each = [log(share) + numpy.log1p(stake * numpy.asarray(gains)).cumsum(axis=-1) for share, stake in bettors]
    return numpy.asarray(numpy.logaddexp.reduce(each))
