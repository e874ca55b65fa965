"""Adds a run's summary to an earlier one of the same agent, under the same grading.

Every figure is worked out again from the tasks. If the tasks' entries do not determine a figure, as can happen with an
older summary, it is null or left out.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from math import isclose
from typing import Any, Literal

from ..benchmarks.abilities import aggregate_of
from ..core.attempt import Attempt, Slot
from ..core.benchmark import Benchmark
from ..core.usage import Usage
from ..results.agent_record import with_findings
from ..results.causes import causes_of_tasks
from ..results.store import natural_order
from ..results.summary import Aggregator, score_and_interval, status_counts, usage_summary
from ..results.summary_format import BenchmarkSummary, Summary, TaskSummary, UsageSummary
from .outcomes import mean, outcomes

_Tasks = dict[str, TaskSummary]
#: A benchmark's entry in one of the two summaries, and those of its tasks that go into the result.
_Share = tuple[BenchmarkSummary, _Tasks]
_FigureKind = Literal["metrics", "official"]

_USAGE_KEYS = [field.name for field in fields(Usage)]


def combine(earlier: Summary, later: Summary, benchmark_named: Callable[[str], Benchmark]) -> Summary:
    """Return a summary of the tasks of both. If nothing of the earlier one stays, that is ``later`` itself."""
    old, new = earlier["benchmarks"], later["benchmarks"]
    benchmarks = dict(sorted((old | new).items()))
    for name in old.keys() & new.keys():
        if kept := _kept_tasks(old[name], new[name]):
            aggregate = partial(aggregate_of, benchmark_named(name))
            benchmarks[name] = _combine_benchmark(aggregate, name, old[name], new[name], kept)
    if benchmarks == new:
        return later
    combined: Summary = {
        **later,
        "agent": with_findings(later["agent"], earlier["agent"]),
        "benchmarks": benchmarks,
        "usage": _total_usage([figures["usage"] for figures in benchmarks.values()]),
        # The run's verdict was about its own tasks alone.
        "gate": None,
    }
    combined.pop("early_stopping", None)
    return combined


def _kept_tasks(old: BenchmarkSummary, new: BenchmarkSummary) -> _Tasks:
    """Return the earlier entries that stay: those of tasks that the run left out, or lost scores at to errors."""
    before, now = outcomes(old), outcomes(new)

    def stays(task: str) -> bool:
        if task not in now:
            return True
        if now[task].scores and old["tasks"][task]["hash"] != new["tasks"][task]["hash"]:
            return False
        return bool(now[task].missing) and len(before[task].scores) > len(now[task].scores)

    return {task: entry for task, entry in old["tasks"].items() if stays(task)}


def _combine_benchmark(
    aggregate: Aggregator, name: str, old: BenchmarkSummary, new: BenchmarkSummary, kept: _Tasks
) -> BenchmarkSummary:
    taken = {task: entry for task, entry in new["tasks"].items() if task not in kept}
    both = kept | taken
    tasks = {task: _with_exclusions_failed(both[task]) for task in sorted(both, key=natural_order)}
    attempts = [_attempts_of(name, task, entry) for task, entry in tasks.items()]
    score, interval = score_and_interval(attempts, aggregate(attempts))
    shares = [(old, kept), (new, taken)] if taken else [(old, kept)]
    return {
        **new,
        "score": score,
        "interval": interval,
        "metrics": _own_figures(aggregate, name, "metrics", tasks, [old, new]),
        "official": _own_figures(aggregate, name, "official", tasks, [old, new]),
        "details": {},
        "counts": status_counts(attempts),
        "causes": causes_of_tasks(tasks.values()),
        "unanswered": _total_count("unanswered", shares),
        "retries": _total_count("retries", shares),
        "usage": _total_usage([_usage_of_share(*share) for share in shares]),
        "data": {**new["data"], "tasks": max(new["data"]["tasks"], len(tasks))},
        "caveats": list(dict.fromkeys(old["caveats"] + new["caveats"])),
        "tasks": tasks,
    }


def _attempts_of(benchmark: str, task: str, entry: TaskSummary) -> list[Attempt]:
    """Rebuild the attempts that a task's entry stands for, with nothing but their statuses and scores."""
    scores = iter(entry["scores"])
    return [
        Attempt(Slot(benchmark, task, number), status, next(scores) if status in ("passed", "failed") else None)
        for number, status in enumerate(entry["statuses"], 1)
    ]


def _with_exclusions_failed(entry: TaskSummary) -> TaskSummary:
    """Rewrite the excluded attempts of an older task that also has scores as failures, since the gate reads them so."""
    if not (entry["scores"] and "excluded" in entry["statuses"]):
        return entry
    scores = iter(entry["scores"])
    graded = [status for status in entry["statuses"] if status not in ("error", "unrun")]
    return {
        **entry,
        "scores": [0.0 if status == "excluded" else next(scores) for status in graded],
        "statuses": ["failed" if status == "excluded" else status for status in entry["statuses"]],
    }


def _own_figures(
    aggregate: Aggregator, name: str, kind: _FigureKind, tasks: _Tasks, sources: list[BenchmarkSummary]
) -> dict[str, float]:
    """Work out the benchmark's own figures over the combined tasks.

    The method is tried on each source first. A figure that it does not reproduce there cannot be trusted, and is left
    out.
    """
    figures = _figures_from_tasks(aggregate, name, kind, tasks)
    for source in sources:
        again = _figures_from_tasks(aggregate, name, kind, source["tasks"])
        for key, value in source[kind].items():
            if key not in again or not isclose(again[key], value, abs_tol=1e-9):
                figures.pop(key, None)
    return figures


def _figures_from_tasks(aggregate: Aggregator, name: str, kind: _FigureKind, tasks: _Tasks) -> dict[str, float]:
    """Let the benchmark work out its figures from the scores, or take the means if tasks record their own figures."""
    attempts = {task: _attempts_of(name, task, entry) for task, entry in tasks.items()}
    if not any(kind in entry for entry in tasks.values()):
        return dict(getattr(aggregate(list(attempts.values())), kind))
    rows = [
        entry[kind] if kind in entry else getattr(aggregate([attempts[task]]), kind) for task, entry in tasks.items()
    ]
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: mean([row[key] for row in rows if key in row]) for key in keys}


def _total_count(key: Literal["unanswered", "retries"], shares: list[_Share]) -> int | None:
    """Add up a count over the shares. It is unknown if a share is only some tasks, and they do not record theirs."""
    total = 0
    for figures, tasks in shares:
        whole = figures[key]
        if whole is not None and len(tasks) == len(figures["tasks"]):
            total += whole
        elif whole == sum(entry.get(key, 0) for entry in figures["tasks"].values()):
            total += sum(entry.get(key, 0) for entry in tasks.values())
        else:
            return None
    return total


def _usage_of_share(figures: BenchmarkSummary, tasks: _Tasks) -> UsageSummary | None:
    """Return the part of a benchmark's usage that these tasks have, or None if its tasks do not record theirs."""
    whole = figures["usage"]
    if whole is None or len(tasks) == len(figures["tasks"]):
        return whole
    if _usage_of_tasks(figures["tasks"])["calls"] != whole["calls"]:
        return None
    return _usage_of_tasks(tasks)


def _usage_of_tasks(tasks: _Tasks) -> UsageSummary:
    by_role = [entry.get("usage", {}) for entry in tasks.values()]
    whole = _added(usage for roles in by_role for usage in roles.values())
    if any(entry["cost"] is None for entry in tasks.values()):
        whole = replace(whole, cost=None)
    return usage_summary(whole, _added_by_role(by_role))


def _total_usage(parts: list[UsageSummary | None]) -> UsageSummary | None:
    known = [part for part in parts if part is not None]
    if len(known) < len(parts):
        return None
    return usage_summary(_added(known), _added_by_role([part["roles"] for part in known]))


def _added_by_role(parts: Sequence[Mapping[str, Mapping[str, Any]]]) -> dict[str, Usage]:
    roles = {role for part in parts for role in part}
    return {role: _added(part[role] for part in parts if role in part) for role in roles}


def _added(usages: Iterable[Mapping[str, Any]]) -> Usage:
    return sum((Usage(**{key: each[key] for key in _USAGE_KEYS if key in each}) for each in usages), Usage())
