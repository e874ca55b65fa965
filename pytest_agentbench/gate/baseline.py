"""Reading a summary that a user brings, which may have been edited, merged badly or made by hand."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..core.attempt import STATUSES
from ..core.errors import InputError
from ..host.run_folder import holds_run
from ..host.text import shorten
from ..host.user_files import read_record
from ..results.manifest import FORMAT

#: For each key, what it must be, in words and as a test. A key that may be null may also be absent.
_Rules = dict[str, tuple[str, Callable[[Any], bool]]]


def _number(value: object, most: float) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= most


def _scores(value: object) -> bool:
    return isinstance(value, list) and all(_number(score, 1) for score in value)


_SUMMARY: _Rules = {"finished": ("true or false", lambda value: value is None or isinstance(value, bool))}
_BENCHMARK: _Rules = {
    "metric": ("a string", lambda value: isinstance(value, str)),
    "score": ("a number from 0 to 1, or null", lambda value: value is None or _number(value, 1)),
    "interval": (
        "two rising numbers from 0 to 1, or null",
        lambda value: value is None or (_scores(value) and len(value) == 2 and value[0] <= value[1]),
    ),
    "counts": (
        "an object of counts",
        lambda value: value is None or (isinstance(value, dict) and all(_number(n, 1e12) for n in value.values())),
    ),
    "grading": ("an object", lambda value: value is None or isinstance(value, dict)),
    "tasks": ("an object", lambda value: isinstance(value, dict)),
}
_TASK: _Rules = {
    "scores": ("a list of numbers from 0 to 1", _scores),
    "hash": ("a string", lambda value: isinstance(value, str)),
    "cost": ("an amount of 0 or more, or null", lambda value: value is None or _number(value, 1e12)),
    "statuses": (
        f"a list of {', '.join(STATUSES)}",
        lambda value: value is None or (isinstance(value, list) and all(status in STATUSES for status in value)),
    ),
}


def read_baseline(path: Path) -> dict[str, Any]:
    """The summary in a file or a run's folder, with all that the gate reads checked."""
    file = summary_file(path)
    summary = read_record(file).fields
    version = summary.get("format")
    if type(version) is int and version > FORMAT:
        raise InputError(f"{file} has format {version}, but this version reads {FORMAT}. Upgrade pytest-agentbench.")
    if version != FORMAT or not isinstance(summary.get("benchmarks"), dict):
        raise InputError(
            f'{file} is not a summary, which has "format": {FORMAT} and an object "benchmarks". '
            "Give a run's summary.json, or its folder."
        )
    _check(summary, _SUMMARY, str(file))
    for name, figures in summary["benchmarks"].items():
        _check(figures, _BENCHMARK, f"{file}, benchmark {name!r}")
        for task, entry in figures["tasks"].items():
            _check(entry, _TASK, f"{file}, benchmark {name!r}, task {task!r}")
    return summary


def summary_file(path: Path) -> Path:
    file = path / "summary.json"
    if not path.is_dir():
        return path
    if file.exists():
        return file
    if holds_run(path):
        raise InputError(f"The run in {path} has no summary.json yet. Wait for it to end, or resume it.")
    raise InputError(f"{path} holds no summary.json. Give the folder of one run, or the file itself.")


def _check(entry: object, rules: _Rules, where: str) -> None:
    remedy = "Give a run's summary.json as it was written."
    if not isinstance(entry, dict):
        raise InputError(f"{where}: expected a JSON object, found {type(entry).__name__}. {remedy}")
    for key, (wanted, holds) in rules.items():
        if not holds(entry.get(key)):
            found = shorten(json.dumps(entry[key]), 80) if key in entry else "missing"
            raise InputError(f"{where}: {key!r} must be {wanted}, but is {found}. {remedy}")
