"""Measures how a run differs from its baseline over the paired tasks. ``verdict`` judges these figures."""

from collections.abc import Mapping

from ..core.statistics import wilson_interval
from ..results.summary_format import AnyBenchmark, Comparison
from .outcomes import mean
from .pairing import Pair, Pairing, mean_cost
from .significance import Scores, detectable_drop, drops_of


def comparisons(
    paired: Mapping[str, Pairing], baseline: Mapping[str, AnyBenchmark]
) -> tuple[dict[str, Comparison], dict[str, float]]:
    """Return each benchmark's figures, and its adjusted p with the candidate's missing attempts counted as 0.

    The benchmarks are measured together, because Holm's correction of each p depends on the others.
    """
    p = {name: _p(pairing) for name, pairing in paired.items()}
    worst = {name: _worst_case_p(pairing) if pairing.missing else p[name] for name, pairing in paired.items()}
    figures = {
        name: _comparison(pairing, baseline[name], len(paired), p[name], pairing.test.adjusted_p(name, p))
        for name, pairing in paired.items()
    }
    return figures, {name: _rounded_p(pairing.test.adjusted_p(name, worst)) for name, pairing in paired.items()}


def rounded(value: float) -> float:
    """Round a figure, so that floating point cannot push one that is at its limit beyond it."""
    return round(value, 9) + 0.0  # Adding turns -0.0 into 0.0.


def _comparison(pairing: Pairing, baseline: AnyBenchmark, benchmarks: int, p: float, adjusted_p: float) -> Comparison:
    pairs, drops = pairing.pairs, pairing.drops
    changes = sorted(zip(drops, pairs, strict=True), key=lambda change: -abs(change[0]))
    detectable = detectable_drop([(len(old), len(new)) for old, new in _scores(pairs)], benchmarks)
    # An attempt that was cut short may have cost much less than a whole one, or much more.
    priced = [pair for pair in pairs if not (pair.old.missing or pair.new.missing)]
    old_cost, new_cost = mean_cost([pair.baseline for pair in priced]), mean_cost([pair.candidate for pair in priced])
    return {
        "baseline_score": rounded(mean([pair.before for pair in pairs])),
        "baseline_interval": [rounded(end) for end in _baseline_interval(pairs, baseline)],
        "candidate_score": rounded(mean([pair.after for pair in pairs])),
        "difference": rounded(-mean(drops)),
        "p": _rounded_p(p),
        "adjusted_p": _rounded_p(adjusted_p),
        "bound": rounded(pairing.test.bound(drops)),
        "detectable_drop": None if detectable is None else rounded(detectable),
        "baseline_cost": None if old_cost is None else rounded(old_cost),
        "candidate_cost": None if new_cost is None else rounded(new_cost),
        "cost_growth": rounded(new_cost / old_cost - 1) if old_cost and new_cost is not None else None,
        "lost": [pair.task for drop, pair in changes if drop > 0],
        "gained": [pair.task for drop, pair in changes if drop < 0],
    }


def _baseline_interval(pairs: list[Pair], baseline: AnyBenchmark) -> list[float]:
    """Return the baseline's stored interval if it is of these very scores, and otherwise Wilson's over the pairs."""
    stored = baseline.get("interval")
    all_paired = len(pairs) == sum(bool(task["scores"]) for task in baseline["tasks"].values())
    as_stored = all(pair.old.scores == pair.baseline["scores"] for pair in pairs)
    if stored and stored[0] != stored[1] and all_paired and as_stored:
        return stored
    return list(wilson_interval([pair.before for pair in pairs]))


def _scores(pairs: list[Pair]) -> list[Scores]:
    return [(pair.old.scores, pair.new.scores) for pair in pairs]


def _p(pairing: Pairing) -> float:
    drops = [_unexplained(drop, pair) for drop, pair in zip(pairing.drops, pairing.pairs, strict=True)]
    return pairing.test.p(drops, _scores(pairing.pairs))


def _unexplained(drop: float, pair: Pair) -> float:
    """Return the part of a task's drop that remains whatever its missing attempts, on either side, had scored."""
    if drop > 0 and (pair.old.missing or pair.new.missing):
        return max(0.0, *drops_of([(pair.old.filled(0), pair.new.filled(1))]))
    return drop


def _worst_case_p(pairing: Pairing) -> float:
    scores = pairing.worst_case()
    return pairing.test.p(drops_of(scores), scores)


def _rounded_p(p: float) -> float:
    return float(f"{p:.6g}")
