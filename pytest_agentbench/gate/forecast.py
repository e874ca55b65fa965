"""Says what can be known about a run before any money is spent."""

from collections.abc import Mapping
from math import fsum
from typing import Any

from ..host.text import count
from ..results.summary_format import Baseline, BaselineBenchmark, BaselineTask
from .outcomes import mean, outcomes
from .pairing import Pair, Pairing, attempt_cost, pair_up
from .settings import GateSettings
from .significance import FLIPS, POWER, detectable_drop, drop_bound
from .verdict import NO_BENCHMARK, unknown_cost

#: For each task's id, its hash and the number of attempts.
PlannedTasks = Mapping[str, tuple[str, int]]


def forecast(baseline: Baseline | None, planned: Mapping[str, PlannedTasks], settings: GateSettings) -> list[str]:
    """Describe each benchmark's attempts, their likely cost, and what a gate could tell from them."""
    lines = []
    for name, tasks in planned.items():
        figures = baseline["benchmarks"].get(name) if baseline else None
        attempts = count(sum(number for _, number in tasks.values()), "attempt")
        lines.append(f"{name}: {attempts} at {count(len(tasks), 'task')}; {_cost(figures, tasks)}.")
        if baseline is None:
            sizes, best = [(number, number) for _, number in tasks.values()], 1.0
        else:
            pairs = _best_pairing(figures, tasks, None, settings).pairs
            sizes = [(len(pair.old.scores), tasks[pair.task][1]) for pair in pairs]
            best = mean([pair.before for pair in pairs]) if pairs else 0.0
        if not sizes:
            lines.append("  No task can be compared with a baseline.")
            continue
        lines.append(f"  {_sensitivity(detectable_drop(sizes, len(planned)), best, baseline is not None)}")
        if baseline and drop_bound([0.0] * len(sizes)) > settings.margin / 100:
            fails = ", which fails in strict mode" if settings.strict else ""
            lines.append(f"  With so few tasks, even identical results will be inconclusive{fails}.")
    return lines


def doomed(
    baseline: Baseline,
    planned: Mapping[str, PlannedTasks],
    gradings: Mapping[str, dict[str, Any]],
    settings: GateSettings,
) -> str | None:
    """Say why the gate would be invalid whatever the agent does, or return None if it has a chance."""
    reasons = [] if planned else [NO_BENCHMARK]
    for name, tasks in planned.items():
        pairing = _best_pairing(baseline["benchmarks"].get(name), tasks, gradings.get(name), settings)
        obstacles = pairing.obstacles or _cost_obstacles(pairing.pairs, settings)
        reasons += [f"on {name}, {obstacle}" for obstacle in obstacles]
    if not reasons:
        return None
    return (
        f"The gate would be invalid whatever the agent does: {'; '.join(reasons)}. "
        "Select the baseline's tasks and settings, or save a new baseline."
    )


def _best_pairing(
    figures: BaselineBenchmark | None, tasks: PlannedTasks, grading: dict[str, Any] | None, settings: GateSettings
) -> Pairing:
    """Pair the tasks as if each got a score. Those that the baseline excluded are taken to be excluded again."""
    before = outcomes(figures) if figures else {}
    entries: dict[str, BaselineTask] = {}
    for task, (digest, _) in tasks.items():
        if task in before and before[task].lack == "excluded":
            entries[task] = {"hash": digest, "scores": [], "statuses": ["excluded"]}
        else:
            entries[task] = {"hash": digest, "scores": [1]}
    candidate: BaselineBenchmark = {
        "metric": figures["metric"] if figures else "",
        "grading": grading,
        "tasks": entries,
    }
    return pair_up(figures, candidate, settings.max_unpaired)


def _cost_obstacles(pairs: list[Pair], settings: GateSettings) -> list[str]:
    if settings.max_cost_growth is not None and any(
        attempt_cost(pair.baseline) is None for pair in pairs if not pair.old.missing
    ):
        return [unknown_cost("the baseline")]
    return []


def _cost(figures: BaselineBenchmark | None, tasks: PlannedTasks) -> str:
    if figures is None:
        return "the cost is unknown without a baseline"
    # An attempt that ended in error was cut short, so its cost says little about a whole one.
    known = {
        task: cost
        for task, outcome in outcomes(figures).items()
        if outcome.lack in (None, "excluded") and (cost := attempt_cost(figures["tasks"][task])) is not None
    }
    if not known:
        return "the cost is unknown, since the baseline records none"
    usual = mean(list(known.values()))
    total = fsum(known.get(task, usual) * number for task, (_, number) in tasks.items())
    amount = "under $0.01" if 0 < total < 0.01 else f"about ${total:,.2f}"
    if guessed := sum(task not in known for task in tasks):
        return f"{amount} at the baseline's costs, taking their mean for {count(guessed, 'task')}"
    return f"{amount} at the baseline's costs"


def _sensitivity(drop: float | None, score: float, gated: bool) -> str:
    if drop is None or drop > score:
        return "Too few tasks to detect a drop reliably, short of a collapse."
    subject = "This run" if gated else "A gate between two such runs"
    return (
        f"{subject} can detect a drop of about {100 * drop:.1f} points "
        f"({POWER:.0%} of the time, if {FLIPS:.0%} of tasks flip by chance)."
    )
