"""Decides whether a run came to its end. An unfinished one is never saved, and passes only if it stopped early.

An ``unrun`` attempt alone does not tell. A test may skip an attempt, or a replay may lack its answer, and resuming
would change neither. So the summary records what the command that wrote it knew.
"""

from collections.abc import Collection, Sequence
from pathlib import Path

from ..core.errors import InputError
from ..results.summary_format import AnySummary, Baseline, Summary
from .baseline import read_baseline

#: A benchmark's name and a task's id.
TaskKey = tuple[str, str]


def is_finished(summary: AnySummary) -> bool:
    """Say whether the run finished. An older summary does not tell, and is unfinished if any attempt is unrun."""
    if (finished := summary.get("finished")) is not None:
        return finished
    counted = any((figures.get("counts") or {}).get("unrun") for figures in summary["benchmarks"].values())
    return not counted and not _unrun_tasks(summary)


def stopped_early(summary: AnySummary) -> bool:
    """Say whether the run left attempts out because its verdict was known. It is unfinished, but may pass the gate."""
    stopping = summary.get("early_stopping")
    return bool(stopping and stopping["left"])


def was_stopped(summary: AnySummary) -> bool:
    """Say whether the run is unfinished for any reason but stopping early."""
    return not (is_finished(summary) or stopped_early(summary))


def is_open(summary: Summary) -> bool:
    """Say whether a resume has work to do: attempts that a stop left, or errors to try again."""
    return was_stopped(summary) or any(each["counts"].get("error") for each in summary["benchmarks"].values())


def only_skipped(summary: AnySummary, skipped: Collection[TaskKey]) -> bool:
    """Say whether every attempt that was not run is at one of these tasks, which were skipped on purpose."""
    return _unrun_tasks(summary).issubset(skipped)


def skipped_in(folder: Path) -> set[TaskKey]:
    """Return the tasks that the stored run skipped on purpose. They are known only if it came to its end."""
    summary = _stored_summary(folder)
    if summary and (stopping := summary.get("early_stopping")):
        return {(name, task) for name, tasks in stopping["skipped"].items() for task in tasks}
    return _unrun_tasks(summary) if summary and is_finished(summary) else set()


def ran_whole(folder: Path) -> bool:
    """Say whether the stored run finished without having been allowed to stop early."""
    summary = _stored_summary(folder)
    return bool(summary and is_finished(summary) and not summary.get("early_stopping"))


def parts_finished(whole: Summary, folders: Sequence[Path]) -> bool:
    """Say whether the run that was merged from these folders is finished."""
    parts = [summary for folder in folders if (summary := _stored_summary(folder))]
    return all(map(is_finished, parts)) and only_skipped(whole, {task for part in parts for task in _unrun_tasks(part)})


def _unrun_tasks(summary: AnySummary) -> set[TaskKey]:
    return {
        (name, task)
        for name, figures in summary["benchmarks"].items()
        for task, entry in figures["tasks"].items()
        if "unrun" in (entry.get("statuses") or ())
    }


def _stored_summary(folder: Path) -> Baseline | None:
    """Read a folder's summary. A new folder has none, and neither has a run that was killed."""
    try:
        return read_baseline(folder / "summary.json")
    except InputError:
        return None
