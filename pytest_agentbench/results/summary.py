"""Works out a stored run's ``summary.json``, which is small and stable enough to commit."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import groupby
from statistics import fmean
from typing import cast

from ..benchmarks.abilities import Aggregate, aggregate_of
from ..core.attempt import STATUSES, Attempt, Slot
from ..core.benchmark import Benchmark
from ..core.errors import InputError
from ..core.hashing import digest
from ..core.statistics import wilson_interval
from ..core.usage import AGENT, Call, Usage, total
from .causes import causes_of_attempts
from .manifest import FORMAT, BenchmarkPlan
from .store import StoredRun
from .summary_format import BenchmarkSummary, Summary, TaskSummary, TaskUsage, UsageSummary

#: The function that works out a benchmark's own figures, given the attempts at each task.
Aggregator = Callable[[Sequence[Sequence[Attempt]]], Aggregate]


def summarise(run: StoredRun, benchmark_named: Callable[[str], Benchmark]) -> Summary:
    """Summarise a run. The caller fills in ``finished`` and ``gate``, which the stored attempts do not determine."""
    calls = {slot: run.calls(slot) for name in run.manifest.benchmarks for slot in run.slots(name)}
    all_calls = [call for made in calls.values() for call in made]
    metered = _is_metered(run.manifest.agent["spec"], all_calls)
    benchmarks = {
        name: _benchmark_summary(partial(aggregate_of, benchmark_named(name)), plan, attempts, calls, metered)
        for name, plan in sorted(run.manifest.benchmarks.items())
        if (attempts := run.attempts(name))
    }
    for (name, task), slots in groupby(calls, lambda slot: slot[:2]):
        with suppress(InputError):  # A damaged answer does not change its attempt's score.
            if answers := [(each.text, each.solution) for each in map(run.answer, slots) if each]:
                benchmarks[name]["tasks"][task]["answers"] = digest(answers)
    return {
        "format": FORMAT,
        "agent": run.manifest.agent,
        "platform": run.manifest.platform,
        "benchmarks": benchmarks,
        "usage": _usage(all_calls, metered),
        "gate": None,
    }


def score_and_interval(tasks: Sequence[Sequence[Attempt]], own: Aggregate) -> tuple[float | None, list[float] | None]:
    """Return the mean score over the tasks that have one, and its 95% interval by the benchmark's method."""
    means = [fmean(scores) for task in tasks if (scores := _scores(task))]
    interval = own.interval or (wilson_interval(means) if means else None)
    return fmean(means) if means else None, list(interval) if interval else None


def status_counts(tasks: Sequence[Sequence[Attempt]]) -> dict[str, int]:
    return {status: sum(attempt.status == status for task in tasks for attempt in task) for status in STATUSES}


def usage_summary(whole: Usage, roles: Mapping[str, Usage]) -> UsageSummary:
    return cast(UsageSummary, {**asdict(whole), "roles": {role: asdict(roles[role]) for role in sorted(roles)}})


def may_call_models(spec: str) -> bool:
    return not re.fullmatch(r"oracle|null|replay:.*", spec)


def _is_metered(spec: str, calls: Sequence[Call]) -> bool:
    """Say whether these calls are all that the run paid for. An agent with none on record may have paid unseen."""
    # Stored answers cost nothing, so the calls of a judge are then the whole cost.
    if not may_call_models(spec):
        return bool(calls)
    return any(call.role == AGENT for call in calls)


def _benchmark_summary(
    aggregate: Aggregator,
    plan: BenchmarkPlan,
    attempts: Sequence[Attempt],
    calls: Mapping[Slot, list[Call]],
    metered: bool,
) -> BenchmarkSummary:
    by_task = {task: list(group) for task, group in groupby(attempts, lambda attempt: attempt.slot.task)}
    groups = list(by_task.values())
    own = aggregate(groups)
    score, interval = score_and_interval(groups, own)
    return {
        "metric": plan.metric,
        "score": score,
        "interval": interval,
        "metrics": own.metrics,
        "official": own.official,
        "details": own.details,
        "counts": status_counts(groups),
        "causes": causes_of_attempts(attempts),
        "unanswered": _unanswered(attempts),
        "retries": sum(attempt.retries for attempt in attempts),
        "usage": _usage(_calls_of(attempts, calls), metered),
        "data": {"hash": plan.data, "tasks": plan.size},
        "grading": plan.grading,
        "caveats": own.remarks + plan.caveats,
        "tasks": {
            task: _task_summary(aggregate, plan.hashes[task], group, calls, metered) for task, group in by_task.items()
        },
    }


def _task_summary(
    aggregate: Aggregator, task_hash: str, attempts: list[Attempt], calls: Mapping[Slot, list[Call]], metered: bool
) -> TaskSummary:
    started = [attempt for attempt in attempts if attempt.status != "unrun"]
    task: TaskSummary = {
        "scores": _scores(attempts),
        "statuses": [attempt.status for attempt in attempts],
        "hash": task_hash,
        "cost": total(_calls_of(started, calls), AGENT).cost if metered else None,
    }
    if causes := causes_of_attempts(attempts):
        task["causes"] = causes
    if unanswered := _unanswered(attempts):
        task["unanswered"] = unanswered
    if retries := sum(attempt.retries for attempt in attempts):
        task["retries"] = retries
    if roles := _by_role(_calls_of(attempts, calls)):
        task["usage"] = {role: _without_zeros(usage) for role, usage in roles.items()}
    own = aggregate([attempts])
    from_scores = aggregate([[Attempt(each.slot, each.status, each.score) for each in attempts]])
    if own.metrics != from_scores.metrics:
        task["metrics"] = own.metrics
    if own.official != from_scores.official:
        task["official"] = own.official
    return task


def _scores(attempts: Iterable[Attempt]) -> list[float]:
    return [attempt.score for attempt in attempts if attempt.score is not None]


def _unanswered(attempts: Iterable[Attempt]) -> int:
    return sum(attempt.status == "failed" and not attempt.answered for attempt in attempts)


def _calls_of(attempts: Iterable[Attempt], calls: Mapping[Slot, list[Call]]) -> list[Call]:
    return [call for attempt in attempts for call in calls[attempt.slot]]


def _usage(calls: Sequence[Call], metered: bool) -> UsageSummary:
    """Add up the calls of every role. If the agent's cost is unknown, so is the total."""
    whole = total(calls)
    return usage_summary(whole if metered else replace(whole, cost=None), _by_role(calls))


def _by_role(calls: Sequence[Call]) -> dict[str, Usage]:
    return {role: total(calls, role) for role in sorted({call.role for call in calls})}


def _without_zeros(usage: Usage) -> TaskUsage:
    return cast(TaskUsage, {key: value for key, value in asdict(usage).items() if value != 0})
