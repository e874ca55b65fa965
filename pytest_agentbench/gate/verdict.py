"""Decides the gate's verdict on a run, given its summary and the baseline."""

from collections.abc import Iterable, Sequence
from math import fsum
from typing import cast

from ..host.text import count
from ..results.causes import causes_of_tasks
from ..results.summary_format import (
    AnyBenchmark,
    AnySummary,
    BenchmarkVerdict,
    ComparedBenchmark,
    Comparison,
    EarlyStopping,
    GateVerdict,
    Judgement,
    Savings,
    UncomparedBenchmark,
    VerdictName,
)
from .comparison import comparisons, rounded
from .completion import is_finished, stopped_early
from .improvement import improved
from .outcomes import TaskOutcome, mean, outcomes
from .pairing import Pairing, mean_cost, pair_so_far, pairings
from .sample_size import to_settle, to_show_rise
from .settings import GateSettings
from .significance import LEVEL, drops_of

#: The verdicts, from best to worst.
VERDICTS = ("ok", "inconclusive", "invalid", "regressed")
NO_BENCHMARK = "the run has no benchmark"
UNFINISHED = "the run is unfinished"
_UNSETTLED = "the run stopped early, and its first tasks do not settle this comparison"
_FAILING = ("invalid", "regressed")

#: The verdict of one rule, and the reason for it.
_Finding = tuple[VerdictName, str]


def gate(baseline: AnySummary, candidate: AnySummary, settings: GateSettings) -> GateVerdict:
    """Judge each of the candidate's benchmarks against the baseline. The run gets the worst of their verdicts."""
    paired, stopped = _judged_pairings(baseline, candidate, settings), stopped_early(candidate)
    comparable = {name: pairing for name, pairing in paired.items() if not pairing.obstacles}
    compared, worst_p = comparisons(comparable, baseline["benchmarks"])
    rose, may_pass = improved(paired), stopped or is_finished(candidate)
    benchmarks: dict[str, BenchmarkVerdict] = {}
    for name, pairing in paired.items():
        own, figures = candidate["benchmarks"][name], compared.get(name)
        findings = _findings(pairing, figures, own, worst_p.get(name, 1.0), settings)
        if not may_pass:
            findings.append(("invalid", UNFINISHED))
        judgement = _judgement(pairing, own["metric"], findings, rose[name])
        if figures and not pairing.beyond:
            _add_larger_runs(judgement, pairing, figures, settings.margin / 100, len(comparable))
        benchmarks[name] = ComparedBenchmark({**judgement, **figures}) if figures else _without_figures(judgement)
    verdict = _worst(each["verdict"] for each in benchmarks.values())
    stopping = candidate.get("early_stopping")
    return {
        "verdict": verdict,
        "passed": verdict == "ok" or (verdict == "inconclusive" and not settings.strict),
        "improved": verdict not in _FAILING and any(rose.values()),
        "stopped_early": stopped,
        "savings": _savings(candidate, stopping) if stopping and stopped else None,
        "settings": settings.to_json(),
        "benchmarks": benchmarks,
        "not_run": sorted(baseline["benchmarks"].keys() - candidate["benchmarks"].keys()),
    }


def verdict_so_far(
    baseline: AnyBenchmark | None,
    candidate: AnyBenchmark,
    judged: Sequence[str] | None,
    benchmarks: int,
    settings: GateSettings,
) -> VerdictName:
    """Return what ``gate`` would say of one benchmark, if the run stopped early after the ``judged`` tasks."""
    return _verdict_on(pair_so_far(baseline, candidate, judged, benchmarks, settings), baseline, candidate, settings)


def _judged_pairings(baseline: AnySummary, candidate: AnySummary, settings: GateSettings) -> dict[str, Pairing]:
    """Pair up each benchmark. A run that left nothing out is judged on all its tasks if its first do not settle it."""
    paired = pairings(baseline, candidate, settings)
    if stopped_early(candidate):
        return paired
    for name, pairing in paired.items():
        old, new = baseline["benchmarks"].get(name), candidate["benchmarks"][name]
        if pairing.beyond and _verdict_on(pairing, old, new, settings) not in ("ok", "regressed"):
            paired[name] = pair_so_far(old, new, None, len(paired), settings)
    return paired


def _verdict_on(
    pairing: Pairing, baseline: AnyBenchmark | None, candidate: AnyBenchmark, settings: GateSettings
) -> VerdictName:
    if baseline is None or pairing.obstacles:
        return "invalid"
    compared, worst_p = comparisons({"": pairing}, {"": baseline})
    return _worst(kind for kind, _ in _findings(pairing, compared[""], candidate, worst_p[""], settings))


def answered_nothing(figures: AnyBenchmark) -> bool:
    """Say whether the agent raised, timed out or gave nothing in every attempt that has a score."""
    scored = sum(len(task["scores"]) for task in figures["tasks"].values())
    return scored > 0 and figures.get("unanswered") == scored


def _findings(
    pairing: Pairing, figures: Comparison | None, candidate: AnyBenchmark, worst_p: float, settings: GateSettings
) -> list[_Finding]:
    """Apply each rule to one benchmark. ``worst_p`` is the adjusted p with the missing attempts counted as 0."""
    if figures is None:
        return [("invalid", obstacle) for obstacle in pairing.obstacles]
    # A collapse and a cost are judged with no allowance for chance, so the first few tasks must not decide them.
    collapse = None if pairing.beyond else _collapse(pairing, figures, candidate)
    findings = [_score_finding(pairing, figures, collapse, worst_p, settings.margin)]
    findings += _floor_findings(pairing, settings.min_score)
    if not pairing.beyond:
        return findings + _cost_findings(figures, settings)
    may_yet_fail = settings.max_cost_growth is not None or not figures["candidate_score"]
    verdict = _worst(kind for kind, _ in findings)
    if verdict != "regressed" and (verdict != "ok" or may_yet_fail):
        findings.append(("invalid", _UNSETTLED))
    return findings


def _judgement(pairing: Pairing, metric: str, findings: list[_Finding], rose: bool) -> Judgement:
    """Take the worst finding as the verdict. The lesser complaints become notes."""
    verdict = _worst(kind for kind, _ in findings)
    return {
        "verdict": verdict,
        "improved": rose and verdict not in _FAILING,
        "reasons": [reason for kind, reason in findings if kind == verdict],
        "notes": pairing.notes + [reason for kind, reason in findings if kind not in (verdict, "ok")],
        "metric": metric,
        "pairs": len(pairing.pairs),
        "unpaired": pairing.unpaired,
        "excluded": pairing.excluded,
        "missing": pairing.missing,
        "left_out": pairing.left_out,
        "attempts": sum(len(pair.new.scores) for pair in pairing.pairs),
        "baseline_attempts": sum(len(pair.old.scores) for pair in pairing.pairs),
        "causes": causes_of_tasks(pair.candidate for pair in pairing.pairs),
        "baseline_causes": causes_of_tasks(pair.baseline for pair in pairing.pairs),
        "to_settle": None,
        "to_show_rise": None,
    }


def _add_larger_runs(
    judgement: Judgement, pairing: Pairing, figures: Comparison, margin: float, benchmarks: int
) -> None:
    """Say how large a run would answer the questions that this one leaves open for lack of size."""
    if judgement["verdict"] == "inconclusive" and figures["bound"] > rounded(margin):
        judgement["to_settle"] = to_settle(pairing.drops, margin, benchmarks)
    if judgement["verdict"] not in _FAILING and figures["difference"] > 0 and not judgement["improved"]:
        judgement["to_show_rise"] = to_show_rise(pairing.drops, benchmarks)


def _savings(candidate: AnySummary, stopping: EarlyStopping) -> Savings:
    """Count the attempts that stopping left out, and price each at its benchmark's mean. Skips count as neither."""
    made, left, amounts = 0, sum(stopping["left"].values()), []
    for name, figures in candidate["benchmarks"].items():
        tasks, own = outcomes(figures), stopping["left"].get(name, 0)
        skipped = sum(tasks[task].missing.count("unrun") for task in tasks.keys() & stopping["skipped"].get(name, ()))
        made += sum(task.attempts for task in tasks.values()) - skipped - own
        if own:
            cost = mean_cost([task for task in figures["tasks"].values() if task["scores"]])
            amounts.append(None if cost is None else cost * own)
    known = [amount for amount in amounts if amount is not None]
    total = rounded(fsum(known)) if len(known) == len(amounts) else None
    return {"attempts_made": made, "attempts_left": left, "cost": total}


def _without_figures(judgement: Judgement) -> UncomparedBenchmark:
    nulls = dict.fromkeys(Comparison.__annotations__)
    return cast(UncomparedBenchmark, {**judgement, **nulls, "lost": [], "gained": []})


def _worst(verdicts: Iterable[VerdictName]) -> VerdictName:
    return max(verdicts, key=VERDICTS.index, default="invalid")


def _score_finding(
    pairing: Pairing, figures: Comparison, collapse: str | None, worst_p: float, margin: float
) -> _Finding:
    """Judge the change in the score."""
    before, after = f"{figures['baseline_score']:.1%}", f"{figures['candidate_score']:.1%}"
    tasks = count(len(pairing.pairs), "task")
    if collapse and not pairing.missing:
        return "regressed", collapse
    if figures["adjusted_p"] <= LEVEL:
        return "regressed", f"the score fell from {before} to {after} on {tasks}, which is too much to be chance"
    if collapse:
        return "invalid", f"{collapse}, but its {_missing_attempts(pairing.selected)} might have scored"
    change = f"stayed at {after}" if before == after else f"went from {before} to {after}"
    beyond = f"a drop of more than {margin:g} point{'' if margin == 1 else 's'}"
    allowed = rounded(margin / 100)
    if figures["bound"] > allowed:
        return "inconclusive", f"the score {change} on {tasks}, which neither shows a drop nor rules out {beyond}"
    if pairing.missing:
        worst = pairing.worst_case()
        if worst_p <= LEVEL or rounded(pairing.test.bound(drops_of(worst))) > allowed:
            old, new = (mean([mean(scores) for scores in side]) for side in zip(*worst, strict=True))
            return "inconclusive", (
                f"the score {change} on {tasks}, but with its {_missing_attempts(pairing.selected)} counted as 0, "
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
    tasks = pairing.selected + pairing.beyond
    score = mean([mean(task.scores) for task in tasks if task.scores])
    lowest, highest = (mean([mean(task.filled(each)) for task in tasks]) for each in (0, 1))
    missing = _missing_attempts(tasks)
    least, below = rounded(floor / 100), f"below the minimum of {floor:g}%"
    if rounded(highest) < least:
        return [("regressed", f"the score of {score:.2%} is {below}")]
    if rounded(score) < least:
        return [("invalid", f"the score of {score:.2%} is {below}, but its {missing} might lift it")]
    if rounded(lowest) < least:
        return [("inconclusive", f"with its {missing} counted as 0, the score is {below}")]
    return []


def _missing_attempts(tasks: Iterable[TaskOutcome]) -> str:
    return count(sum(len(task.missing) for task in tasks), "missing attempt")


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
