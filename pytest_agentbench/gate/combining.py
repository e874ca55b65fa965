"""Adding a run's summary to an earlier one of the same agent, under the same grading.

Every figure is worked out again from the tasks. One that the tasks' entries do not determine, as those of an older
summary may not, is null or left out.
"""

from collections.abc import Callable, Iterable
from dataclasses import asdict, fields
from math import isclose
from typing import Any

from ..benchmarks.abilities import aggregate_of
from ..core.attempt import STATUSES, Attempt, Slot
from ..core.benchmark import Benchmark
from ..core.usage import Usage
from ..results.agent_record import with_findings
from ..results.store import _natural_order
from ..results.summary import score_and_interval
from .outcomes import Outcome, mean, outcomes

Entries = dict[str, dict[str, Any]]

_USAGE = [field.name for field in fields(Usage)]


def can_be_combined(summary: dict[str, Any]) -> bool:
    """Whether a summary that a user brought has all that ``combine`` reads, in the form that a run writes."""
    try:
        _usage_of([figures["usage"] for figures in summary["benchmarks"].values()])
        for name, figures in summary["benchmarks"].items():
            # Adding a benchmark's first task to the rest of it reads every key.
            _combine(Benchmark(), name, figures, figures, dict(list(figures["tasks"].items())[1:]))
    except (AttributeError, KeyError, StopIteration, TypeError, ValueError):
        return False
    return True


def combine(
    earlier: dict[str, Any], later: dict[str, Any], benchmark_named: Callable[[str], Benchmark]
) -> dict[str, Any]:
    old, new = earlier["benchmarks"], later["benchmarks"]
    benchmarks = dict(sorted((old | new).items()))
    for name in old.keys() & new.keys():
        if kept := _kept(old[name], new[name]):
            benchmarks[name] = _combine(benchmark_named(name), name, old[name], new[name], kept)
    if benchmarks == new:
        return later
    usage = _usage_of([figures["usage"] for figures in benchmarks.values()])
    # The run's verdict was about its own tasks alone.
    return {
        **later,
        "agent": with_findings(later["agent"], earlier["agent"]),
        "benchmarks": benchmarks,
        "usage": usage,
        "gate": None,
    }


def _kept(old: dict[str, Any], new: dict[str, Any]) -> Entries:
    """The earlier entries that stay: those of tasks that the run left out, or has fewer scores for."""
    before, now = outcomes(old), outcomes(new)

    def stays(task: str) -> bool:
        if task not in now:
            return True
        if now[task].scores and old["tasks"][task]["hash"] != new["tasks"][task]["hash"]:
            return False
        return len(before[task].scores) > len(now[task].scores)

    return {task: entry for task, entry in old["tasks"].items() if stays(task)}


def _combine(
    benchmark: Benchmark, name: str, old: dict[str, Any], new: dict[str, Any], kept: Entries
) -> dict[str, Any]:
    taken = {task: entry for task, entry in new["tasks"].items() if task not in kept}
    both = kept | taken
    read = outcomes({"tasks": both})
    tasks = {task: _with_failures(both[task], read[task]) for task in sorted(both, key=_natural_order)}
    attempts = [_attempts_of(name, task, entry) for task, entry in tasks.items()]
    parts = [(figures, entries) for figures, entries in ((old, kept), (new, taken)) if entries]
    return {
        **new,
        **score_and_interval(attempts, aggregate_of(benchmark, attempts)),
        **{kind: _own_figures(benchmark, name, kind, tasks, [old, new]) for kind in ("metrics", "official")},
        "details": {},
        "counts": {status: sum(each.status == status for task in attempts for each in task) for status in STATUSES},
        **{key: _sum([_count_in(key, *part) for part in parts]) for key in ("unanswered", "retries")},
        "usage": _usage_of([_usage_in(*part) for part in parts]),
        "data": {**new["data"], "tasks": max(new["data"]["tasks"], len(tasks))},
        "caveats": list(dict.fromkeys(old["caveats"] + new["caveats"])),
        "tasks": tasks,
    }


def _attempts_of(benchmark: str, task: str, entry: dict[str, Any]) -> list[Attempt]:
    """The attempts that a task's entry stands for, with nothing but their statuses and scores."""
    graded = [number for number, status in enumerate(entry["statuses"], 1) if status in ("passed", "failed")]
    scores = dict(zip(graded, entry["scores"], strict=True))
    return [
        Attempt(Slot(benchmark, task, number), status, scores.get(number))
        for number, status in enumerate(entry["statuses"], 1)
    ]


def _with_failures(entry: dict[str, Any], outcome: Outcome) -> dict[str, Any]:
    """Write an older entry's excluded attempts as failures, where the gate reads them so."""
    if outcome.scores == entry["scores"]:
        return entry
    scores = iter(entry["scores"])
    graded = [status for status in entry["statuses"] if status not in ("error", "unrun")]
    return {
        **entry,
        "scores": [0.0 if status == "excluded" else next(scores) for status in graded],
        "statuses": ["failed" if status == "excluded" else status for status in entry["statuses"]],
    }


def _own_figures(
    benchmark: Benchmark, name: str, kind: str, tasks: Entries, sources: list[dict[str, Any]]
) -> dict[str, float]:
    """The ``metrics`` or ``official`` figures, without any that the same sum gets wrong for one of the sources."""
    figures = _from_tasks(benchmark, name, kind, tasks)
    for source in sources:
        again = _from_tasks(benchmark, name, kind, source["tasks"])
        for key, value in source[kind].items():
            if key not in again or not isclose(again[key], value, abs_tol=1e-9):
                figures.pop(key, None)
    return figures


def _from_tasks(benchmark: Benchmark, name: str, kind: str, tasks: Entries) -> dict[str, float]:
    """Figures that follow from the scores are the benchmark's to work out. The others are means over the tasks."""
    attempts = {task: _attempts_of(name, task, entry) for task, entry in tasks.items()}
    if not any(kind in entry for entry in tasks.values()):
        return dict(getattr(aggregate_of(benchmark, list(attempts.values())), kind))
    rows = [
        entry[kind] if kind in entry else getattr(aggregate_of(benchmark, [attempts[task]]), kind)
        for task, entry in tasks.items()
    ]
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: mean([row[key] for row in rows if key in row]) for key in keys}


def _count_in(key: str, figures: dict[str, Any], entries: Entries) -> int | None:
    """The part of one of a benchmark's counts that these tasks have; None if its tasks do not record theirs."""
    total: int | None = figures[key]
    if len(entries) == len(figures["tasks"]):
        return total
    if total != sum(entry.get(key, 0) for entry in figures["tasks"].values()):
        return None
    return sum(entry.get(key, 0) for entry in entries.values())


def _sum(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


def _usage_in(figures: dict[str, Any], entries: Entries) -> dict[str, Any] | None:
    """The part of a benchmark's usage that these tasks have; None if its tasks do not record theirs."""
    total: dict[str, Any] | None = figures["usage"]
    if total is None or len(entries) == len(figures["tasks"]):
        return total

    def usage(tasks: Entries) -> dict[str, Any]:
        by_role = [entry.get("usage", {}) for entry in tasks.values()]
        whole = _added(each for roles in by_role for each in roles.values())
        if any(entry["cost"] is None for entry in tasks.values()):
            whole["cost"] = None
        return {**whole, "roles": _by_role(by_role)}

    return usage(entries) if usage(figures["tasks"])["calls"] == total["calls"] else None


def _usage_of(parts: list[dict[str, Any] | None]) -> dict[str, Any] | None:
    known = [part for part in parts if part is not None]
    if len(known) < len(parts):
        return None
    return {**_added(known), "roles": _by_role([part["roles"] for part in known])}


def _by_role(parts: list[Entries]) -> Entries:
    roles = sorted({role for part in parts for role in part})
    return {role: _added(part[role] for part in parts if role in part) for role in roles}


def _added(usages: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return asdict(sum((Usage(**{key: each[key] for key in _USAGE if key in each}) for each in usages), Usage()))
