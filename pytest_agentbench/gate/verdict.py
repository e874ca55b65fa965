"""Decides the gate's verdict on a run, given its summary and the baseline."""

from collections.abc import Iterable
from dataclasses import asdict
from math import fsum
from typing import cast

from ..host.text import count
from ..results.summary_format import (
    AnyBenchmark,
    AnySummary,
    BenchmarkVerdict,
    ComparedBenchmark,
    Comparison,
    GateSettingsRecord,
    GateVerdict,
    Judgement,
    UncomparedBenchmark,
    VerdictName,
)
from .comparison import comparisons, rounded
from .completion import is_finished
from .outcomes import mean
from .pairing import Pairing, pairings
from .settings import GateSettings
from .significance import LEVEL, drop_bound, drops_of

#: The verdicts, from best to worst.
VERDICTS = ("ok", "inconclusive", "invalid", "regressed")
NO_BENCHMARK = "the run has no benchmark"
UNFINISHED = "the run is unfinished"

#: The verdict of one rule, and the reason for it.
_Finding = tuple[VerdictName, str]


def gate(baseline: AnySummary, candidate: AnySummary, settings: GateSettings) -> GateVerdict:
    """Judge each of the candidate's benchmarks against the baseline. The run gets the worst of their verdicts."""
    paired = pairings(baseline, candidate, settings.max_unpaired)
    comparable = {name: pairing for name, pairing in paired.items() if not pairing.obstacles}
    compared, worst_p = comparisons(comparable, baseline)
    finished = is_finished(candidate)
    benchmarks: dict[str, BenchmarkVerdict] = {}
    for name, pairing in paired.items():
        own, figures = candidate["benchmarks"][name], compared.get(name)
        findings: list[_Finding] = [("invalid", obstacle) for obstacle in pairing.obstacles]
        if figures:
            findings.append(_score_finding(pairing, figures, own, worst_p[name], settings.margin))
            findings += _floor_findings(pairing, settings.min_score)
            findings += _cost_findings(figures, settings)
        if not finished:
            findings.append(("invalid", UNFINISHED))
        judgement = _judgement(pairing, own["metric"], findings)
        benchmarks[name] = ComparedBenchmark({**judgement, **figures}) if figures else _without_figures(judgement)
    verdict = _worst(each["verdict"] for each in benchmarks.values())
    return {
        "verdict": verdict,
        "passed": verdict == "ok" or (verdict == "inconclusive" and not settings.strict),
        "settings": cast(GateSettingsRecord, asdict(settings)),
        "benchmarks": benchmarks,
        "not_run": sorted(baseline["benchmarks"].keys() - candidate["benchmarks"].keys()),
    }


def answered_nothing(figures: AnyBenchmark) -> bool:
    """Say whether the agent raised, timed out or gave nothing in every attempt that has a score."""
    scored = sum(len(task["scores"]) for task in figures["tasks"].values())
    return scored > 0 and figures.get("unanswered") == scored


def _judgement(pairing: Pairing, metric: str, findings: list[_Finding]) -> Judgement:
    """Take the worst finding as the verdict. The lesser complaints become notes."""
    verdict = _worst(kind for kind, _ in findings)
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
    }


def _without_figures(judgement: Judgement) -> UncomparedBenchmark:
    nulls = dict.fromkeys(Comparison.__annotations__)
    return cast(UncomparedBenchmark, {**judgement, **nulls, "lost": [], "gained": []})


def _worst(verdicts: Iterable[VerdictName]) -> VerdictName:
    return max(verdicts, key=VERDICTS.index, default="invalid")


def _score_finding(
    pairing: Pairing, figures: Comparison, candidate: AnyBenchmark, worst_p: float, margin: float
) -> _Finding:
    """Judge the change in the score. ``worst_p`` is the adjusted p with the missing attempts counted as 0."""
    before, after = f"{figures['baseline_score']:.1%}", f"{figures['candidate_score']:.1%}"
    tasks = count(len(pairing.pairs), "task")
    collapse = _collapse(pairing, figures, candidate)
    if collapse and not pairing.missing:
        return "regressed", collapse
    if figures["adjusted_p"] <= LEVEL:
        return "regressed", f"the score fell from {before} to {after} on {tasks}, which is too much to be chance"
    if collapse:
        return "invalid", f"{collapse}, but its {_missing_attempts(pairing)} might have scored"
    change = f"stayed at {after}" if before == after else f"went from {before} to {after}"
    beyond = f"a drop of more than {margin:g} point{'' if margin == 1 else 's'}"
    allowed = rounded(margin / 100)
    if figures["bound"] > allowed:
        return "inconclusive", f"the score {change} on {tasks}, which neither shows a drop nor rules out {beyond}"
    if pairing.missing:
        worst = pairing.worst_case()
        if worst_p <= LEVEL or rounded(drop_bound(drops_of(worst))) > allowed:
            old, new = (mean([mean(scores) for scores in side]) for side in zip(*worst, strict=True))
            return "inconclusive", (
                f"the score {change} on {tasks}, but with its {_missing_attempts(pairing)} counted as 0, "
                f"the score is {new:.1%} against {old:.1%}"
            )
    return "ok", f"the score {change} on {tasks}, which rules out {beyond}"


def _collapse(pairing: Pairing, figures: Comparison, candidate: AnyBenchmark) -> str | None:
    """Say how the agent is plainly broken, if it is.

    Such an agent must not pass merely because a handful of tasks cannot reach significance.
    """
    pairs, before = pairing.pairs, f"{figures['baseline_score']:.1%}"
    if answered_nothing(candidate) and figures["baseline_score"] > 0:
        return f"the agent answered no task, where the baseline scored {before}"
    if any(pair.after for pair in pairs):
        return None
    solved = rounded(fsum(mean(pair.old.filled(0)) for pair in pairs))
    collapsed = figures["p"] <= LEVEL or (solved >= 3 and solved > len(pairs) / 2)
    # If the drop is significant, the caller gives that as the reason.
    if collapsed and figures["adjusted_p"] > LEVEL:
        return f"the agent scored nothing on any of {count(len(pairs), 'task')}, where the baseline scored {before}"
    return None


def _floor_findings(pairing: Pairing, floor: float | None) -> list[_Finding]:
    """Hold the score against the minimum, allowing for whatever the missing attempts might have scored."""
    if floor is None:
        return []
    score = mean([mean(task.scores) for task in pairing.selected if task.scores])
    lowest, highest = (mean([mean(task.filled(each)) for task in pairing.selected]) for each in (0, 1))
    least, below = rounded(floor / 100), f"below the minimum of {floor:g}%"
    if rounded(highest) < least:
        return [("regressed", f"the score of {score:.2%} is {below}")]
    if rounded(score) < least:
        return [("invalid", f"the score of {score:.2%} is {below}, but its {_missing_attempts(pairing)} might lift it")]
    if rounded(lowest) < least:
        return [("inconclusive", f"with its {_missing_attempts(pairing)} counted as 0, the score is {below}")]
    return []


def _missing_attempts(pairing: Pairing) -> str:
    return count(sum(pairing.missing.values()), "missing attempt")


def _cost_findings(figures: Comparison, settings: GateSettings) -> list[_Finding]:
    ceiling, before, after = settings.max_cost_growth, figures["baseline_cost"], figures["candidate_cost"]
    if ceiling is None:
        return []
    if before is None or after is None:
        return [("invalid", unknown_cost("the baseline" if before is None else "the candidate"))]
    # If the baseline cost nothing, any cost at all is beyond the ceiling.
    if after and (figures["cost_growth"] is None or figures["cost_growth"] > ceiling):
        rise = f"from ${before:,.4g} to ${after:,.4g}"
        return [("regressed", f"the cost of an attempt rose {rise}, by more than the {100 * ceiling:g}% allowed")]
    return []


def unknown_cost(side: str) -> str:
    return f"the growth of cost has a ceiling, but the cost of {side} is unknown"
