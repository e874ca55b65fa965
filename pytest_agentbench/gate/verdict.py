"""The regression gate: two summaries in, a verdict out, as JSON data."""

from dataclasses import asdict
from math import fsum
from typing import Any

from ..core.statistics import wilson_interval
from ..host.text import count
from .completion import is_finished
from .outcomes import mean
from .pairing import Pair, Pairing, attempt_cost, pairings
from .settings import GateSettings
from .significance import LEVEL, detectable_drop, drop_bound, drops_of, holm, p_value

#: From best to worst.
VERDICTS = ("ok", "inconclusive", "invalid", "regressed")
NO_BENCHMARK = "the run has no benchmark"
UNFINISHED = "the run is unfinished"

_FIGURES = (
    *("baseline_score", "baseline_interval", "candidate_score", "difference", "p", "adjusted_p", "bound"),
    *("detectable_drop", "baseline_cost", "candidate_cost", "cost_growth"),
)
# Floating point must not turn an equal score into a lost task, or a figure at its limit into one beyond it.
_DIGITS = 9


#: A verdict, and the reason for it.
_Finding = tuple[str, str]


def gate(baseline: dict[str, Any], candidate: dict[str, Any], settings: GateSettings) -> dict[str, Any]:
    """What a summary holds under ``gate``."""
    old, new = baseline["benchmarks"], candidate["benchmarks"]
    paired = pairings(baseline, candidate, settings.max_unpaired)
    comparable = {name: pairing for name, pairing in paired.items() if not pairing.obstacles}
    measured = {name: _measure(pairing, old[name], len(comparable)) for name, pairing in comparable.items()}
    worst = holm({name: _worst_p(pairing, measured[name]["p"]) for name, pairing in comparable.items()})
    for name, adjusted in holm({name: figures["p"] for name, figures in measured.items()}).items():
        measured[name].update(p=_digits(measured[name]["p"]), adjusted_p=_digits(adjusted))
    finished, benchmarks = is_finished(candidate), {}
    for name, pairing in paired.items():
        findings = [("invalid", obstacle) for obstacle in pairing.obstacles]
        if name in measured:
            findings += [
                _score_finding(pairing, measured[name], new[name], _digits(worst[name]), settings.margin),
                *_floor_findings(pairing, settings.min_score),
                *_cost_findings(measured[name], settings),
            ]
        if not finished:
            findings.append(("invalid", UNFINISHED))
        benchmarks[name] = _entry(pairing, measured.get(name), new[name]["metric"], findings)
    verdict = max((each["verdict"] for each in benchmarks.values()), key=VERDICTS.index, default="invalid")
    return {
        "verdict": verdict,
        "passed": verdict == "ok" or (verdict == "inconclusive" and not settings.strict),
        "settings": asdict(settings),
        "benchmarks": benchmarks,
        "not_run": sorted(old.keys() - new.keys()),
    }


def answered_nothing(figures: dict[str, Any]) -> bool:
    """Whether the agent raised, timed out or gave nothing in every attempt that has a score."""
    scored = sum(len(task["scores"]) for task in figures["tasks"].values())
    return scored > 0 and figures.get("unanswered") == scored


def _measure(pairing: Pairing, baseline: dict[str, Any], benchmarks: int) -> dict[str, Any]:
    pairs = pairing.pairs
    scores = [(pair.old.scores, pair.new.scores) for pair in pairs]
    drops = drops_of(scores)
    changes = sorted(((d, pair.task) for d, pair in zip(drops, pairs, strict=True) if d), key=lambda x: -abs(x[0]))
    before = [pair.before for pair in pairs]
    # The baseline's own interval is of its whole score, as it was stored.
    whole = len(pairs) == sum(bool(task["scores"]) for task in baseline["tasks"].values())
    as_stored = all(pair.old.scores == pair.baseline["scores"] for pair in pairs)
    has_width = len(set(baseline.get("interval") or ())) == 2
    interval = baseline["interval"] if whole and as_stored and has_width else wilson_interval(before)
    # An attempt that was cut short may have cost much less than a whole one, or much more.
    priced = [pair for pair in pairs if not (pair.old.missing or pair.new.missing)]
    old_cost, new_cost = _cost([pair.baseline for pair in priced]), _cost([pair.candidate for pair in priced])
    figures = {
        "baseline_score": mean(before),
        "candidate_score": mean([pair.after for pair in pairs]),
        "difference": -mean(drops),
        "bound": drop_bound(drops),
        "detectable_drop": detectable_drop([(len(old), len(new)) for old, new in scores], benchmarks),
        "baseline_cost": old_cost,
        "candidate_cost": new_cost,
        "cost_growth": new_cost / old_cost - 1 if old_cost and new_cost is not None else None,
    }
    return {
        **{key: None if value is None else _rounded(value) for key, value in figures.items()},
        "baseline_interval": [_rounded(end) for end in interval],
        "p": p_value([_unexplained(drop, pair) for drop, pair in zip(drops, pairs, strict=True)], scores),
        "lost": [task for drop, task in changes if drop > 0],
        "gained": [task for drop, task in changes if drop < 0],
    }


def _unexplained(drop: float, pair: Pair) -> float:
    """The part of a task's drop that remains whatever its missing attempts, on either side, would have scored."""
    if drop > 0 and (pair.old.missing or pair.new.missing):
        return max(0.0, *drops_of([(pair.old.filled(0), pair.new.filled(1))]))
    return drop


def _worst_p(pairing: Pairing, p: float) -> float:
    """The test's result with the candidate's missing attempts counted as 0."""
    if not pairing.missing:
        return p
    scores = pairing.worst_case()
    return p_value(drops_of(scores), scores)


def _entry(pairing: Pairing, figures: dict[str, Any] | None, metric: str, findings: list[_Finding]) -> dict[str, Any]:
    verdict = max((kind for kind, _ in findings), key=VERDICTS.index)
    return {
        "verdict": verdict,
        "reasons": [reason for kind, reason in findings if kind == verdict],
        "notes": pairing.notes + [reason for kind, reason in findings if kind not in (verdict, "ok")],
        "metric": metric,
        "pairs": len(pairing.pairs),
        "unpaired": pairing.unpaired,
        "excluded": pairing.excluded,
        "missing": pairing.missing,
        "left_out": pairing.left_out,
        **dict.fromkeys(_FIGURES),
        **(figures or {"lost": [], "gained": []}),
    }


def _score_finding(
    pairing: Pairing, figures: dict[str, Any], candidate: dict[str, Any], worst_p: float, margin: float
) -> _Finding:
    before, after = f"{figures['baseline_score']:.1%}", f"{figures['candidate_score']:.1%}"
    tasks = count(len(pairing.pairs), "task")
    breakdown = _breakdown(pairing, figures, candidate)
    if breakdown and not pairing.missing:
        return "regressed", breakdown
    if figures["adjusted_p"] <= LEVEL:
        return "regressed", f"the score fell from {before} to {after} on {tasks}, which is too much to be chance"
    if breakdown:
        return "invalid", f"{breakdown}, but its {_missing_attempts(pairing)} might have scored"
    change = f"stayed at {after}" if before == after else f"went from {before} to {after}"
    beyond = f"a drop of more than {margin:g} point{'' if margin == 1 else 's'}"
    allowed = _rounded(margin / 100)
    if figures["bound"] > allowed:
        return "inconclusive", f"the score {change} on {tasks}, which neither shows a drop nor rules out {beyond}"
    if pairing.missing:
        worst = pairing.worst_case()
        if worst_p <= LEVEL or _rounded(drop_bound(drops_of(worst))) > allowed:
            old, new = (mean([mean(scores) for scores in side]) for side in zip(*worst, strict=True))
            return "inconclusive", (
                f"the score {change} on {tasks}, but with its {_missing_attempts(pairing)} counted as 0, "
                f"the score is {new:.1%} against {old:.1%}"
            )
    return "ok", f"the score {change} on {tasks}, which rules out {beyond}"


def _breakdown(pairing: Pairing, figures: dict[str, Any], candidate: dict[str, Any]) -> str | None:
    """How the agent is plainly broken. It must not pass merely because a handful of tasks cannot reach significance."""
    pairs, before = pairing.pairs, f"{figures['baseline_score']:.1%}"
    if answered_nothing(candidate) and figures["baseline_score"] > 0:
        return f"the agent answered no task, where the baseline scored {before}"
    if any(pair.after for pair in pairs):
        return None
    solved = _rounded(fsum(mean(pair.old.filled(0)) for pair in pairs))
    collapsed = figures["p"] <= LEVEL or (solved >= 3 and solved > len(pairs) / 2)
    # A significant drop is reported as such.
    if collapsed and figures["adjusted_p"] > LEVEL:
        return f"the agent scored nothing on any of {count(len(pairs), 'task')}, where the baseline scored {before}"
    return None


def _floor_findings(pairing: Pairing, floor: float | None) -> list[_Finding]:
    if floor is None:
        return []
    score = mean([mean(task.scores) for task in pairing.selected if task.scores])
    lowest, highest = (mean([mean(task.filled(each)) for task in pairing.selected]) for each in (0, 1))
    least, below = _rounded(floor / 100), f"below the minimum of {floor:g}%"
    if _rounded(highest) < least:
        return [("regressed", f"the score of {score:.2%} is {below}")]
    if _rounded(score) < least:
        return [("invalid", f"the score of {score:.2%} is {below}, but its {_missing_attempts(pairing)} might lift it")]
    if _rounded(lowest) < least:
        return [("inconclusive", f"with its {_missing_attempts(pairing)} counted as 0, the score is {below}")]
    return []


def _missing_attempts(pairing: Pairing) -> str:
    return count(sum(pairing.missing.values()), "missing attempt")


def _cost_findings(figures: dict[str, Any], settings: GateSettings) -> list[_Finding]:
    ceiling, before, after = settings.max_cost_growth, figures["baseline_cost"], figures["candidate_cost"]
    if ceiling is None:
        return []
    if before is None or after is None:
        return [("invalid", unknown_cost("the baseline" if before is None else "the candidate"))]
    # From nothing, any cost is beyond the ceiling.
    if after and (figures["cost_growth"] is None or figures["cost_growth"] > ceiling):
        rise = f"from ${before:,.4g} to ${after:,.4g}"
        return [("regressed", f"the cost of an attempt rose {rise}, by more than the {100 * ceiling:g}% allowed")]
    return []


def unknown_cost(side: str) -> str:
    return f"the growth of cost has a ceiling, but the cost of {side} is unknown"


def _cost(tasks: list[dict[str, Any]]) -> float | None:
    """The mean cost of an attempt, with each task weighing the same. Unknown if any task's is."""
    costs = []
    for task in tasks:
        if (cost := attempt_cost(task)) is None:
            return None
        costs.append(cost)
    return mean(costs) if costs else None


def _rounded(value: float) -> float:
    return round(value, _DIGITS) + 0.0  # Adding turns -0.0 into 0.0.


def _digits(p: float) -> float:
    return float(f"{p:.6g}")
