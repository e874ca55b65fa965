"""Estimates how large a run would have to be to tell what this one cannot.

It is a normal approximation, which assumes that further tasks change as these did.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from math import ceil, fsum, sqrt
from statistics import NormalDist

from ..results.summary_format import LargerRun
from .significance import LEVEL, POWER, bound_from_moments

#: A run that needs more than this is not worth suggesting.
_MOST_TASKS, _MOST_REPEATS = 100_000, 20
_quantile = NormalDist().inv_cdf

#: Says whether a run would tell, given its number of tasks, and the mean and the mean square of their drops.
_Tells = Callable[[int, float, float], bool]


def to_settle(drops: Sequence[float], margin: float, benchmarks: int) -> LargerRun:
    """Size a run that would either show the drop, or rule out one beyond the margin."""

    def tells(tasks: int, mean: float, square: float) -> bool:
        luck = _luck(tasks, mean, square)
        if bound_from_moments(tasks, mean + luck, square, LEVEL) <= margin:
            return True
        return _is_significant(tasks, mean, square, benchmarks)

    return _larger_run(drops, tells)


def to_show_rise(drops: Sequence[float], benchmarks: int) -> LargerRun:
    return _larger_run(drops, lambda tasks, mean, square: _is_significant(tasks, -mean, square, benchmarks))


def _larger_run(drops: Sequence[float], tells: _Tells) -> LargerRun:
    size = len(drops)
    mean, square = fsum(drops) / size, fsum(drop * drop for drop in drops) / size
    more = 1 + bisect_left(range(1, _MOST_TASKS + 1), True, key=lambda more: tells(size + more, mean, square))
    # Repeats average out chance. What stays is the change itself, which is taken to be of tasks lost or gained whole.
    lasting = min(abs(mean), square)
    repeats = (each for each in range(2, _MOST_REPEATS + 1) if tells(size, mean, lasting + (square - lasting) / each))
    return {
        "more_tasks": _rounded_up(more) if more <= _MOST_TASKS else None,
        "times_the_attempts": next(repeats, None),
    }


def _is_significant(tasks: int, mean: float, square: float, benchmarks: int) -> bool:
    level = LEVEL / benchmarks
    needed = _quantile(1 - level) * sqrt(square / tasks) + _luck(tasks, mean, square) + 0.5 / tasks
    return 0.5**tasks <= level and mean >= needed


def _luck(tasks: int, mean: float, square: float) -> float:
    """Return the allowance for chance with which a run of this size tells ``POWER`` of the time."""
    return _quantile(POWER) * sqrt(max(0.0, square - mean * mean) / tasks)


def _rounded_up(number: int) -> int:
    """Keep two digits, since the estimate is no better."""
    step: int = 10 ** max(0, len(str(number)) - 2)
    return ceil(number / step) * step
