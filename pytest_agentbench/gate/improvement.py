"""Decides whether a run is better than its baseline by more than chance."""

from collections.abc import Mapping

from .outcomes import mean
from .pairing import Pairing
from .significance import LEVEL, drops_of


def improved(pairings: Mapping[str, Pairing]) -> dict[str, bool]:
    """Say for each benchmark whether its score rose significantly, by the gate's test with the sides exchanged.

    Missing attempts cannot make a rise: the run's count as 0, and the baseline's as 1.
    """
    p_values = {}
    for name, pairing in pairings.items():
        if not pairing.obstacles:
            tasks = pairing.pairs + pairing.ungraded + pairing.newly_graded
            exchanged = [(pair.new.filled(0), pair.old.filled(1)) for pair in tasks]
            p_values[name] = pairing.test.p(drops_of(exchanged), exchanged)
    return {
        name: name in p_values and pairing.test.adjusted_p(name, p_values) <= LEVEL
        for name, pairing in pairings.items()
    }


def fell(pairing: Pairing) -> bool:
    """Say whether the score is lower at all, with the run's missing attempts counted as 0."""
    return not pairing.obstacles and round(mean(drops_of(pairing.worst_case())), 6) > 0
