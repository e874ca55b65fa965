"""``summary.json``: a run's figures, small and stable enough to commit."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from itertools import groupby
from statistics import fmean
from typing import Any

from ..benchmarks.abilities import Aggregate, aggregate_of
from ..core.attempt import STATUSES, Attempt, Slot
from ..core.benchmark import Benchmark
from ..core.statistics import wilson_interval
from ..core.usage import AGENT, Call, total
from .manifest import FORMAT, BenchmarkPlan
from .store import StoredRun


def summarise(run: StoredRun, benchmark_named: Callable[[str], Benchmark]) -> dict[str, Any]:
    calls = {slot: run.calls(slot) for name in run.manifest.benchmarks for slot in run.slots(name)}
    metered = any(call.role == AGENT for made in calls.values() for call in made)
    # Stored answers cost nothing, so what a judge cost is then the whole.
    free = re.fullmatch(r"oracle|null|replay:.*", run.manifest.agent["spec"]) and any(calls.values())
    metered = metered or bool(free)
    benchmarks = {
        name: _summarise(benchmark_named(name), plan, attempts, calls, metered)
        for name, plan in sorted(run.manifest.benchmarks.items())
        if (attempts := run.attempts(name))
    }
    return {
        "format": FORMAT,
        "agent": run.manifest.agent,
        "platform": run.manifest.platform,
        "benchmarks": benchmarks,
        "usage": _usage([call for made in calls.values() for call in made], metered),
        "gate": None,
    }


def score_and_interval(tasks: Sequence[Sequence[Attempt]], own: Aggregate) -> dict[str, Any]:
    scores = [[attempt.score for attempt in task if attempt.score is not None] for task in tasks]
    means = [fmean(task) for task in scores if task]
    interval = own.interval or (wilson_interval(means) if means else None)
    return {"score": fmean(means) if means else None, "interval": list(interval) if interval else None}


def _summarise(
    benchmark: Benchmark,
    plan: BenchmarkPlan,
    attempts: Sequence[Attempt],
    calls: Mapping[Slot, list[Call]],
    metered: bool,
) -> dict[str, Any]:
    def cost(group: list[Attempt]) -> float | None:
        made = [call for attempt in group if attempt.status != "unrun" for call in calls[attempt.slot]]
        return total(made, AGENT).cost if metered else None

    by_task = {task: list(group) for task, group in groupby(attempts, lambda attempt: attempt.slot.task)}
    tasks: dict[str, dict[str, Any]] = {
        task: {
            "scores": [attempt.score for attempt in group if attempt.score is not None],
            "statuses": [attempt.status for attempt in group],
            "hash": plan.hashes[task],
            "cost": cost(group),
        }
        for task, group in by_task.items()
    }
    for task, group in by_task.items():
        tasks[task] |= _shares(benchmark, group, [call for each in group for call in calls[each.slot]])
    own = aggregate_of(benchmark, list(by_task.values()))
    return {
        "metric": plan.metric,
        **score_and_interval(list(by_task.values()), own),
        "metrics": own.metrics,
        "official": own.official,
        "details": own.details,
        "counts": {status: sum(attempt.status == status for attempt in attempts) for status in STATUSES},
        "unanswered": _unanswered(attempts),
        "retries": sum(attempt.retries for attempt in attempts),
        "usage": _usage([call for attempt in attempts for call in calls[attempt.slot]], metered),
        "data": {"hash": plan.data, "tasks": plan.size},
        "grading": plan.grading,
        "caveats": own.remarks + plan.caveats,
        "tasks": tasks,
    }


def _shares(benchmark: Benchmark, attempts: list[Attempt], calls: list[Call]) -> dict[str, Any]:
    """A task's part in the benchmark's figures, by which they are worked out again when a baseline is added to.

    To keep the file small, this leaves out what is zero, and what follows from the task's scores.
    """
    usage = {
        role: {key: value for key, value in asdict(total(calls, role)).items() if value != 0}
        for role in sorted({call.role for call in calls})
    }
    counted = {"unanswered": _unanswered(attempts), "retries": sum(each.retries for each in attempts), "usage": usage}
    shares = {key: value for key, value in counted.items() if value}
    own = aggregate_of(benchmark, [attempts])
    from_scores = aggregate_of(benchmark, [[Attempt(each.slot, each.status, each.score) for each in attempts]])
    if own.metrics != from_scores.metrics:
        shares["metrics"] = own.metrics
    if own.official != from_scores.official:
        shares["official"] = own.official
    return shares


def _unanswered(attempts: Sequence[Attempt]) -> int:
    return sum(attempt.status == "failed" and not attempt.answered for attempt in attempts)


def _usage(calls: Sequence[Call], metered: bool) -> dict[str, Any]:
    """The cost covers every role. Without a call of the agent's on record, its own is unknown."""
    roles = {role: asdict(total(calls, role)) for role in sorted({call.role for call in calls})}
    return {**asdict(total(calls)), **({} if metered else {"cost": None}), "roles": roles}
