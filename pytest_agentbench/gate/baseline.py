"""Reads a summary that a user brings, which may have been edited, merged badly or made by hand."""

from pathlib import Path
from typing import cast

from ..core.attempt import STATUSES
from ..core.errors import InputError
from ..host.run_folder import holds_run
from ..host.user_files import read_record
from ..host.validation import InvalidRecord, validated
from ..results.manifest import FORMAT
from ..results.summary_format import AnySummary, Baseline, Summary

#: For each key of a ``Baseline`` that can be wrong, the words in which an error says what it must be.
_EXPECTED = {
    "finished": "true or false",
    "early_stopping": "an object with a seed, and with judged, left and skipped by benchmark",
    "metric": "a string",
    "score": "a number from 0 to 1, or null",
    "interval": "two rising numbers from 0 to 1, or null",
    "counts": "an object of counts",
    "grading": "an object",
    "tasks": "an object",
    "scores": "a list of numbers from 0 to 1",
    "hash": "a string",
    "cost": "an amount of 0 or more, or null",
    "causes": "an object of counts",
    "statuses": f"a list of {', '.join(STATUSES)}",
}


def read_baseline(path: Path) -> Baseline:
    """Read the summary in a file or a run's folder, and check every key that the gate reads."""
    file = summary_file(path)
    data = read_record(file).fields
    version = data.get("format")
    if type(version) is int and version > FORMAT:
        raise InputError(f"{file} has format {version}, but this version reads {FORMAT}. Upgrade pytest-agentbench.")
    if version != FORMAT or not isinstance(data.get("benchmarks"), dict):
        raise InputError(
            f'{file} is not a summary, which has "format": {FORMAT} and an object "benchmarks". '
            "Give a run's summary.json, or its folder."
        )
    try:
        validated(Baseline, data, strict=True)
    except InvalidRecord as fault:
        raise InputError(f"{_describe(file, fault)}. Give a run's summary.json as it was written.") from None
    # The validated copy would lack the keys that the gate does not know, so the file's own data is returned.
    return cast(Baseline, data)


def is_whole_summary(baseline: AnySummary) -> bool:
    """Say whether a baseline is a ``Summary`` as a run writes it, which it must be for a run to be added to it."""
    try:
        validated(Summary, {**baseline, "gate": None}, strict=True)  # Adding a run drops the baseline's own verdict.
    except InvalidRecord:
        return False
    return True


def read_summary(folder: Path) -> Summary | None:
    """Read a stored run's own summary. It has none while it is under way, or if it was killed."""
    if not (folder / "summary.json").exists():
        return None
    summary = read_baseline(folder)
    if not is_whole_summary(summary):
        raise InputError(f"{summary_file(folder)} is not as the run wrote it. Delete it, or resume the run.")
    return cast(Summary, summary)


def summary_file(path: Path) -> Path:
    """Return the path itself, or the summary in it if it is a run's folder."""
    file = path / "summary.json"
    if not path.is_dir():
        return path
    if file.exists():
        return file
    if holds_run(path):
        raise InputError(f"The run in {path} has no summary.json yet. Wait for it to end, or resume it.")
    raise InputError(f"{path} holds no summary.json. Give the folder of one run, or the file itself.")


def _describe(file: Path, fault: InvalidRecord) -> str:
    """Name the file, benchmark, task and key of a fault, and say what is wrong there."""
    where, location = str(file), fault.location
    for key, noun in (("benchmarks", "benchmark"), ("tasks", "task")):
        if len(location) > 1 and location[0] == key:
            where, location = f"{where}, {noun} {location[1]!r}", location[2:]
    if not location:
        return f"{where}: expected a JSON object, found {fault.found}"
    verb = "is" if len(location) == 1 else "holds"
    return f"{where}: {location[0]!r} must be {_EXPECTED[str(location[0])]}, but {verb} {fault.found}"
