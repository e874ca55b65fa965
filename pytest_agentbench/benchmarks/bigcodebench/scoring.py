"""pass@k and pass^k over a run."""

from collections.abc import Sequence
from statistics import fmean

from ...core.attempt import Attempt
from ...core.statistics import pass_at_k, pass_every_k
from ..abilities import Aggregate

_OFFICIAL_KS = (1, 5, 10)


def aggregate(tasks: Sequence[Sequence[Attempt]]) -> Aggregate:
    scores = [[attempt.score for attempt in task if attempt.score is not None] for task in tasks]
    tallies = _tally(scores)
    every = {f"pass^{k}": fmean(pass_every_k(*tally, k) for tally in tallies) for k in _ks(tallies) if k > 1}
    return Aggregate(metrics={**_pass_at(tallies), **every}, official=official(tasks))


def official(tasks: Sequence[Sequence[Attempt]]) -> dict[str, float]:
    """Work out the official figures, which keep the tasks whose reference fails in the denominator."""
    return _pass_at(_tally([[attempt.score or 0.0 for attempt in task if attempt.final] for task in tasks]))


def meaning(metric: str) -> str | None:
    kind, k = metric[:5], metric[5:]
    if metric == "pass@1":
        return "The share of tasks at which one attempt passes all the hidden tests."
    return {
        "pass@": f"The share of tasks at which at least one of {k} attempts passes.",
        "pass^": f"The share of tasks at which all of {k} attempts pass.",
    }.get(kind)


def _tally(scores: list[list[float]]) -> list[tuple[int, int]]:
    return [(len(task), task.count(1.0)) for task in scores if task]


def _ks(tallies: list[tuple[int, int]]) -> list[int]:
    """Choose the values of k for which every task has enough attempts."""
    fewest = min((attempts for attempts, _ in tallies), default=0)
    return sorted(k for k in {*_OFFICIAL_KS, fewest} if 0 < k <= fewest)


def _pass_at(tallies: list[tuple[int, int]]) -> dict[str, float]:
    return {f"pass@{k}": fmean(pass_at_k(*tally, k) for tally in tallies) for k in _ks(tallies)}
