"""Finds the stored runs that a baseline was saved from, so that a report can show their answers.

A baseline names no folder, since it is committed and its runs move. It holds a hash of each task's answers, by which
a run is recognised wherever it lies.
"""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..benchmarks.catalogue import reader_of
from ..core.errors import InputError
from ..host.files import write_json
from ..host.run_folder import MANIFEST, folder_named, holds_run
from ..results.agent_record import agent_differences, is_record, recorded_argument, recorded_spec
from ..results.store import StoredRun
from ..results.summary import summarise
from ..results.summary_format import AnySummary, Baseline, Summary
from .baseline import read_baseline, read_summary
from .completion import TaskKey

#: The run that holds the attempts at each task.
RunsByTask = dict[TaskKey, StoredRun]

_KEPT = "gated-against.json"
#: The search goes this many folders down, and ends after so many in all.
_DEPTH, _MOST_FOLDERS = 3, 5000
#: The keys of a task's entry that tell one run's attempts from another's.
_TELLING = ("hash", "answers", "scores", "usage")


def summary_of(run: StoredRun) -> Summary:
    """Return a run's own summary, or work one out if the run was killed or is under way."""
    return read_summary(run.folder) or {**summarise(run, reader_of), "finished": False}


def keep_baseline(folder: Path, baseline: Baseline | None) -> None:
    """Store a copy of a run's baseline with it, so that its report can be drawn after the baseline has changed."""
    if baseline is None:
        (folder / _KEPT).unlink(missing_ok=True)
        return
    kept = {key: value for key, value in baseline.items() if key not in ("agent", "gate")}
    with suppress(TypeError, AttributeError):  # A hand-made baseline may hold anything in place of its agent.
        if is_record(baseline.get("agent")):  # An earlier release left its secrets in clear.
            arguments = {name: recorded_argument(name, value) for name, value in baseline["agent"]["args"].items()}
            kept["agent"] = {**baseline["agent"], "spec": recorded_spec(baseline["agent"]["spec"]), "args": arguments}
    write_json(folder / _KEPT, kept)


def kept_baseline(folder: Path) -> Baseline | None:
    return read_baseline(folder / _KEPT) if (folder / _KEPT).exists() else None


def run_at(path: Path) -> StoredRun | None:
    """Open the run whose folder or ``summary.json`` this is."""
    folder = folder_named(path)
    return StoredRun(folder) if holds_run(folder) else None


def whole(run: StoredRun) -> RunsByTask:
    return {(name, task): run for name, plan in run.manifest.benchmarks.items() for task in plan.hashes}


def baseline_runs(baseline: AnySummary, source: Path | None, candidate: StoredRun, root: Path) -> RunsByTask:
    """Find the baseline's runs near the file that it was read from, near the candidate, or under ``root``."""
    with suppress(InputError):
        if source and (named := run_at(source)) and summary_of(named)["benchmarks"] == baseline["benchmarks"]:
            return whole(named)
    own, expected = candidate.folder.resolve(), _entries(baseline)
    if not is_record(baseline.get("agent")) or not any("answers" in entry for entry in expected.values()):
        return {}
    runs = []
    for folder in _run_folders([*([source.resolve().parent] if source else []), own.parent, root.resolve()]):
        # Somebody else's folder may be damaged in any way, and so may a baseline's record of its agent.
        with suppress(InputError, OSError, TypeError, AttributeError):
            if folder != own and _graded_alike(baseline, run := StoredRun(folder)):
                runs.append((run, *_compare(expected, _entries(summary_of(run)))))
    found: RunsByTask = {}
    runs.sort(key=lambda each: -len(each[1]))
    # A baseline that was added to has several runs. An earlier one differs from it only where a later one took over.
    while fit := next((each for each in runs if each[1] - found.keys() and each[2] <= found.keys()), None):
        found = dict.fromkeys(fit[1], fit[0]) | found
    return found


def _graded_alike(baseline: AnySummary, run: StoredRun) -> bool:
    """Say whether the run is of the baseline's agent, under the baseline's grading."""
    ours, plans = baseline["benchmarks"], run.manifest.benchmarks
    same_grading = all(ours[name].get("grading") == plans[name].grading for name in ours.keys() & plans.keys())
    return same_grading and not agent_differences(baseline["agent"], run.manifest.agent)


def _entries(summary: AnySummary) -> dict[TaskKey, Any]:
    return {
        (name, task): entry for name, each in summary["benchmarks"].items() for task, entry in each["tasks"].items()
    }


def _compare(expected: dict[TaskKey, Any], found: dict[TaskKey, Any]) -> tuple[set[TaskKey], set[TaskKey]]:
    """Return the tasks at which a run has the baseline's attempts, and those at which it has others."""
    same, other = set(), set()
    for key in expected.keys() & found.keys():
        sides = expected[key], found[key]
        if "answers" not in expected[key]:
            continue
        if all(sides[0].get(name) == sides[1].get(name) for name in _TELLING):
            same.add(key)
        # Saving keeps an older result in place of an error, and a resume may since have mended one.
        elif not any({"error", "unrun"}.intersection(side.get("statuses") or ()) for side in sides):
            other.add(key)
    return same, other


def _run_folders(places: Sequence[Path]) -> Iterator[Path]:
    """Yield the runs in and under these folders, the nearest first."""
    queue, seen = deque((place, 0) for place in places), set[Path]()
    while queue and len(seen) < _MOST_FOLDERS:
        folder, depth = queue.popleft()
        if folder in seen:
            continue
        seen.add(folder)
        with suppress(OSError):
            if os.path.isfile(folder / MANIFEST):
                yield folder.resolve()
                depth = max(depth, _DEPTH - 1)  # Another run may lie in its folder, but not among its attempts.
            if depth < _DEPTH:
                names = sorted(each.name for each in os.scandir(folder) if each.is_dir())
                queue += [(folder / name, depth + 1) for name in names if name[0] != "." and name != "node_modules"]
