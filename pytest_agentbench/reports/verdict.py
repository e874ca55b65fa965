"""Puts the gate's verdict into plain text, so that every view says the same. Each view escapes it for itself."""

from ..core.usage import dollars
from ..gate.pairing import listing
from ..gate.significance import POWER
from ..gate.verdict import NO_BENCHMARK
from ..host.text import count, shorten
from ..results.causes import in_usual_order
from ..results.summary_format import BenchmarkVerdict, ComparedBenchmark, GateVerdict, LargerRun
from .scorecard import cause_in_words

_MOST_TASKS = 10
_OPENINGS = {
    "ok": "The gate passes (ok)",
    "inconclusive": "The gate passes, but cannot tell (inconclusive)",
    "invalid": "The gate fails, because the runs cannot be compared (invalid)",
    "regressed": "The gate fails (regressed)",
}
_STRICT_OPENING = "The gate fails in strict mode, because it cannot tell (inconclusive)"


def sentence(gate: GateVerdict) -> str:
    """State the verdict, the reasons of the benchmarks that decided it, and what it does not cover."""
    verdict = gate["verdict"]
    opening = _STRICT_OPENING if verdict == "inconclusive" and not gate["passed"] else _OPENINGS[verdict]
    reasons = [
        f"on {name}, {', and '.join(figures['reasons'])}"
        for name, figures in gate["benchmarks"].items()
        if figures["verdict"] == verdict
    ]
    rest = f"{_improvement(gate)} {early_stop(gate)} {not_covered(gate)}"
    return _one_line(f"{opening}: {'; '.join(reasons) or NO_BENCHMARK}. {rest}")


def early_stop(gate: GateVerdict) -> str:
    """Say that the run stopped early, and what that saved. The text is empty if it did not."""
    if not (savings := gate.get("savings")):
        return ""
    made, left = savings["attempts_made"], savings["attempts_left"]
    amount = f" and about {dollars(savings['cost'])}" if savings["cost"] else ""
    return (
        f"The run stopped early, after {made:,} of {count(made + left, 'attempt')}, which saved "
        f"{count(left, 'attempt')} ({left / max(1, made + left):.0%}){amount}. "
        "Its score covers only the tasks that it ran."
    )


def not_covered(gate: GateVerdict) -> str:
    """Say which of the baseline's tasks the run left out. The text is empty if there are none."""
    parts = [
        f"{count(figures['left_out'], 'task')} of {name}"
        for name, figures in gate["benchmarks"].items()
        if figures.get("left_out")
    ]
    parts += [f"all of {name}" for name in gate["not_run"]]
    return f"The run left out {' and '.join(parts)}, which the baseline has." if parts else ""


def lines(gate: GateVerdict, *, with_tasks: bool = True) -> list[str]:
    """Give the detail that follows the sentence: for each benchmark a heading, and lines indented by two spaces.

    A view that lists the lost and gained tasks in its own way turns ``with_tasks`` off.
    """
    found = []
    for name, figures in gate["benchmarks"].items():
        reasons = [] if figures["verdict"] == gate["verdict"] else figures["reasons"]
        details = [
            *map(_as_sentence, reasons),
            *(_comparison(figures) if figures["p"] is not None else []),
            *open_questions(figures),
            *changed_causes(figures),
            *(_changed_tasks(figures) if with_tasks else []),
            *_left_out(figures),
            *map(_as_sentence, figures["notes"]),
        ]
        better = ", and better" if figures.get("improved") else ""
        found += [_one_line(f"{name}: {figures['verdict']}{better}"), *(f"  {_one_line(line)}" for line in details)]
    rose = any((each["difference"] or 0) > 0 for each in gate["benchmarks"].values())
    if gate.get("stopped_early") and gate["passed"] and rose and not gate.get("improved"):
        found.append("To learn whether the rise is more than chance, resume the run without --agentbench-stop-early.")
    if 0 < (floor := gate["settings"]["min_score"] or 0) <= 1:
        found.append(f"The minimum score is in points, so it is {floor:g}%. For {floor:.0%}, give {100 * floor:g}.")
    return found


def open_questions(figures: BenchmarkVerdict) -> list[str]:
    """Say how large a run would tell what this one cannot."""
    found = []
    if larger := figures.get("to_settle"):
        found.append(_advice(larger, "settle the verdict"))
    if larger := figures.get("to_show_rise"):
        found.append(f"The rise may be chance. {_advice(larger, 'show one of this size')}")
    return found


def changed_causes(figures: BenchmarkVerdict) -> list[str]:
    """Set the causes of the failures at the paired tasks beside the baseline's."""
    now, before = figures.get("causes", {}), figures.get("baseline_causes", {})
    causes = in_usual_order(before | now)
    if causes.keys() <= {"unrecorded"}:
        return []
    # A count of 0 would be untrue of a side that has failures and does not say why.
    sides = [
        [f"{side.get(cause, 0):,}" if cause in side or "unrecorded" not in side else "unknown" for cause in causes]
        for side in (before, now)
    ]
    changes = (f"{cause_in_words(cause)} {old} to {new}" for cause, old, new in zip(causes, *sides, strict=True))
    span = (
        f"the baseline's {count(figures['baseline_attempts'], 'paired attempt')} to this run's {figures['attempts']:,}"
    )
    return [f"Causes, from {span}: {', '.join(changes)}"]


def _improvement(gate: GateVerdict) -> str:
    if not gate.get("improved"):
        return ""
    rises = [
        f"on {name} by {100 * figures['difference']:.1f} points"
        for name, figures in gate["benchmarks"].items()
        if figures["p"] is not None and figures.get("improved")
    ]
    return f"The agent is better: its score rose {' and '.join(rises)}, which is too much to be chance."


def _advice(larger: LargerRun, aim: str) -> str:
    ways = []
    if tasks := larger["more_tasks"]:
        ways.append(f"about {count(tasks, 'more task')}")
    if times := larger["times_the_attempts"]:
        ways.append(f"{times} times the attempts on both sides")
    return (
        f"It would take {', or '.join(ways)}{',' if ways[1:] else ''} to {aim}."
        if ways
        else f"No run within reach would {aim}."
    )


def _comparison(figures: ComparedBenchmark) -> list[str]:
    p, adjusted, bound, detectable = figures["p"], figures["adjusted_p"], figures["bound"], figures["detectable_drop"]
    correction = f" ({adjusted:.3g} after the correction for several benchmarks)" if adjusted != p else ""
    found = [
        f"{figures['metric']} {figures['baseline_score']:.1%} to {figures['candidate_score']:.1%} "
        f"({100 * figures['difference']:+.1f} points) over {count(figures['pairs'], 'paired task')}",
        f"p = {p:.3g}{correction}; with 95% confidence, "
        + (f"the drop is at most {100 * bound:.1f} points" if bound > 0 else "there is no drop"),
    ]
    if figures["verdict"] == "inconclusive":
        found.append(
            f"A run of this size detects a drop of about {100 * detectable:.1f} points, {POWER:.0%} of the time."
            if detectable and detectable <= figures["baseline_score"]
            else "A run of this size detects no drop reliably, short of a collapse."
        )
    if figures["baseline_cost"] is not None and figures["candidate_cost"] is not None:
        growth = "" if figures["cost_growth"] is None else f" ({figures['cost_growth']:+.1%})"
        found.append(f"Cost per attempt: ${figures['baseline_cost']:,.4g} to ${figures['candidate_cost']:,.4g}{growth}")
    return found


def _changed_tasks(figures: BenchmarkVerdict) -> list[str]:
    found = []
    for label, tasks in (("Lost", figures["lost"]), ("Gained", figures["gained"])):
        if tasks:
            more = f", and {len(tasks) - _MOST_TASKS:,} more" if len(tasks) > _MOST_TASKS else ""
            found.append(f"{label} {len(tasks):,}: {', '.join(shorten(t, 100) for t in tasks[:_MOST_TASKS])}{more}")
    return found


def _left_out(figures: BenchmarkVerdict) -> list[str]:
    both = f"{figures['excluded']:,} excluded on both sides" if figures["excluded"] else ""
    parts = ", ".join(filter(None, [listing(figures["unpaired"]), both]))
    found = [f"Tasks left out: {parts}"] if parts else []
    # With one attempt at each task, the line above has said it all.
    missing = figures.get("missing", {})
    if any(number != figures["unpaired"].get(cause) for cause, number in missing.items()):
        found.append(f"Attempts without a score: {listing(missing)}")
    return found


def _as_sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def _one_line(text: str) -> str:
    """Join the lines of a text, so that a name with a line break cannot forge a line of its own."""
    return " ".join(text.split())
