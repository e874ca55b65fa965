"""Tests whether a drop between paired tasks is more than chance, and bounds how large it could be.

Nothing here is random, and sums are taken in a fixed order, so every machine reaches the same verdict.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import comb, fsum, gcd, sqrt
from statistics import NormalDist

LEVEL = 0.05
POWER = 0.8
#: The share of tasks that ``detectable_drop`` assumes to flip between two single attempts of an unchanged agent.
FLIPS = 0.15

#: The scores of one task's attempts: the baseline's, then the candidate's.
Scores = tuple[Sequence[float], Sequence[float]]
#: The values that a whole number can take, rising from 0, each with its chance.
_Distribution = Sequence[tuple[int, float]]

_quantile = NormalDist().inv_cdf


class FixedTest:
    """How the gate tests a run whose size was fixed beforehand. ``sequential`` has the tests for one that may stop."""

    def p(self, drops: Sequence[float], tasks: Sequence[Scores]) -> float:
        return p_value(drops, tasks)

    def adjusted_p(self, name: str, p_values: Mapping[str, float]) -> float:
        """Correct one benchmark's p for the others."""
        return holm(p_values)[name]

    def bound(self, drops: Sequence[float]) -> float:
        return drop_bound(drops)


def drops_of(tasks: Sequence[Scores]) -> list[float]:
    """Return how far each task's mean score fell. Rounding keeps floating point from making a drop of equal scores."""
    return [round(fsum(before) / len(before) - fsum(after) / len(after), 9) for before, after in tasks]


def p_value(drops: Sequence[float], tasks: Sequence[Scores]) -> float:
    """Return the chance of so large a drop if the agent is as good as it was.

    Sign flips are exact only if both sides have as many attempts. Otherwise the drops are skewed, so shuffling the
    attempts must confirm a finding. Shuffling alone would take a task's attempts for independent evidence.
    """
    p = sign_flip_p(drops)
    if p <= LEVEL and any(len(before) != len(after) for before, after in tasks):
        return max(p, shuffle_p(tasks))
    return p


def sign_flip_p(drops: Sequence[float]) -> float:
    """Return the chance of so little gain if each task's change had a random sign.

    For passes and failures, this is McNemar's test.
    """
    grid = _grid(sum(map(bool, drops)))
    steps = [step for drop in drops if (step := round(drop * grid))]
    return _at_most(-sum(step for step in steps if step < 0), [((0, 0.5), (abs(step), 0.5)) for step in steps])


def shuffle_p(tasks: Sequence[Scores]) -> float:
    """Return the chance of so low a total for the candidate if each task's attempts went to either side at random."""
    varied = [(before, after) for before, after in tasks if len({*before, *after}) > 1]
    grid, observed, terms = _grid(sum(len(after) for _, after in varied)), 0, []
    for before, after in varied:
        steps = [round(score * grid) for score in (*after, *before)]
        ordered = tuple(sorted(steps))
        observed += sum(steps[: len(after)]) - sum(ordered[: len(after)])
        terms.append(_totals(ordered, len(after)))
    return _at_most(observed, terms)


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    """Raise each p by Holm's method, so that the chance of any false alarm among them all stays at the level."""
    adjusted, highest = {}, 0.0
    for rank, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        adjusted[name] = highest = max(highest, min(1.0, p_values[name] * (len(p_values) - rank)))
    return adjusted


def drop_bound(drops: Sequence[float], level: float = LEVEL) -> float:
    """Return the largest mean drop that these drops do not rule out, one-sided.

    It is a score bound, like Wilson's. The variance is taken at the bound, as if the drop that went unseen came from
    tasks lost whole, so it does not vanish when nothing changed.
    """
    tasks = len(drops)
    return bound_from_moments(tasks, fsum(drops) / tasks, fsum(drop * drop for drop in drops) / tasks, level)


def bound_from_moments(tasks: int, mean: float, square: float, level: float) -> float:
    """Work out ``drop_bound`` from the mean of the drops and the mean of their squares."""
    if mean >= 1:
        return 1.0
    # At mean + width, the variance is the observed one + slope * width - width ** 2.
    slope, scale = (1 - square) / (1 - mean) - 2 * mean, tasks / _quantile(1 - level) ** 2 + 1
    width = (slope + sqrt(slope * slope + 4 * scale * max(0.0, square - mean * mean))) / (2 * scale)
    # Where nothing changed, the exact bound is known, and is a little wider.
    return min(1.0, mean + max(width, (1 - mean) * (1 - level ** (1 / tasks))))


def detectable_drop(attempts: Sequence[tuple[int, int]], benchmarks: int) -> float | None:
    """Return the smallest drop that is found with chance ``POWER``, given each task's attempts on the two sides.

    This is a normal approximation, for tasks that are lost whole. If not even losing them all would be significant,
    the result is None.
    """
    tasks, level = len(attempts), LEVEL / benchmarks
    if 0.5**tasks > level:
        return None
    noise = FLIPS / 2 * fsum(1 / before + 1 / after for before, after in attempts) / tasks
    alarm, power = _quantile(1 - level), _quantile(POWER)
    low, high = 0.0, 1.0
    while high - low > 1e-4:
        drop = (low + high) / 2
        square = min(1.0, noise + drop)
        needed = (alarm * sqrt(square) + power * sqrt(square - drop * drop)) / sqrt(tasks) + 0.5 / tasks
        low, high = (low, drop) if drop >= needed else (drop, high)
    return high


def _grid(terms: int) -> int:
    """Choose into how many steps a score is rounded. A long sum gets fewer, since each step costs time.

    The tests are exact for the rounded scores. Multiples of 60 leave the usual fractions as they are.
    """
    return 60 * max(1, 400 // max(1, terms))


@lru_cache(maxsize=4096)
def _totals(ordered: tuple[int, ...], drawn: int) -> _Distribution:
    """Return the distribution of the sum of ``drawn`` of these values, less the least sum that is possible.

    The values are drawn without replacement.
    """
    ways = {(0, 0): 1}
    for value, copies in Counter(ordered).items():
        grown: dict[tuple[int, int], int] = defaultdict(int)
        for (taken, total), number in ways.items():
            for more in range(min(copies, drawn - taken) + 1):
                grown[taken + more, total + more * value] += number * comb(copies, more)
        ways = grown
    least, draws = sum(ordered[:drawn]), comb(len(ordered), drawn)
    return sorted((total - least, number / draws) for (taken, total), number in ways.items() if taken == drawn)


def _at_most(limit: int, terms: Sequence[_Distribution]) -> float:
    """Return the chance that independent terms sum to no more than the limit, by convolution."""
    import numpy

    unit = gcd(*{value for term in terms for value, _ in term}) or 1
    size = limit // unit + 1
    chances, reach = numpy.zeros(size), 1
    chances[0] = 1.0
    for term in terms:
        before = chances[:reach].copy()
        chances[:reach] *= term[0][1]
        for value, chance in term[1:]:
            if (shift := value // unit) < size:
                chances[shift : shift + reach] += before[: size - shift] * chance
        reach = min(size, reach + term[-1][0] // unit)
    return min(1.0, fsum(chances.tolist()))
