"""List the stored runs, newest first."""

import argparse
import os
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from ..core.errors import InputError
from ..core.usage import dollars
from ..gate.baseline_runs import summary_of
from ..gate.completion import is_open, stopped_early
from ..host.run_folder import MANIFEST, holds_run
from ..host.text import printable, shorten
from ..reports.plain import aligned
from ..reports.scorecard import UNKNOWN, percent
from ..results.agent_record import recorded_spec
from ..results.store import StoredRun
from ..results.summary_format import Summary
from ..run.folders import DEFAULT_PARENT

_COLUMNS = ["Date", "Commit", "Agent", "Benchmark", "Score", "Tasks", "Cost", "State", "Folder"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, nargs="?", metavar="DIR", help=f"where to look; default: {DEFAULT_PARENT}")


def run(arguments: argparse.Namespace) -> int:
    if arguments.folder and not arguments.folder.is_dir():
        raise InputError(f"{arguments.folder} is not a folder. Name one that holds stored runs.")
    parent, found = arguments.folder or Path(DEFAULT_PARENT), []
    for folder in _run_folders(parent):
        try:
            stored = StoredRun(folder)
            started = _started(stored)
            found.append((started, _rows(stored, started)))
        except InputError as error:  # One damaged run must not hide the others.
            print(f"agentbench: {printable(str(error))}", file=sys.stderr)
    rows = [row for _, own in sorted(found, key=lambda each: each[0], reverse=True) for row in own]
    lines = aligned([_COLUMNS, *rows], right={4, 5, 6}) if rows else [printable(f"No run is stored in {parent}.")]
    print(*lines, sep="\n")
    return 0


def _run_folders(parent: Path) -> Iterator[Path]:
    for folder, inside, _ in os.walk(parent):
        # Another run may lie in a run's folder, but not among its attempts, where an agent's files are.
        if holds_run(Path(folder)):
            yield Path(folder)
            inside[:] = [name for name in inside if holds_run(Path(folder, name))]
        inside[:] = sorted(name for name in inside if not name.startswith("."))


def _started(stored: StoredRun) -> datetime:
    """Return when the run began, in local time. For an earlier release's run, that is the time of its manifest."""
    if stored.manifest.started:
        return datetime.fromisoformat(stored.manifest.started).astimezone()
    return datetime.fromtimestamp((stored.folder / MANIFEST).stat().st_mtime).astimezone()


def _rows(stored: StoredRun, started: datetime) -> list[list[str]]:
    revision = stored.manifest.revision
    commit = f"{revision['commit'][:8]}{' (dirty)' if revision['dirty'] else ''}" if revision else UNKNOWN
    summary = summary_of(stored)
    rows = []
    for name, figures in summary["benchmarks"].items():
        cost = figures["usage"]["cost"] if figures["usage"] else None
        tasks = sum(bool(task["scores"]) for task in figures["tasks"].values())
        what = [f"{started:%Y-%m-%d %H:%M}", commit, shorten(recorded_spec(summary["agent"]["spec"]), 100), name]
        result = [percent(figures["score"]), f"{tasks:,}", UNKNOWN if cost is None else dollars(cost)]
        rows.append([*what, *result, _state(summary), str(stored.folder)])
    return rows


def _state(summary: Summary) -> str:
    if stopped_early(summary):
        return "stopped early"
    return "unfinished" if is_open(summary) else "finished"
