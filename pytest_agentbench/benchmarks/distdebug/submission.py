"""This module packages a results folder for the leaderboard, and checks a package, under the official rules."""

import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...host.files import write_json, write_text
from ...host.text import count
from ...host.user_files import as_record, read_record, read_text
from . import diagnosis, results_folder
from .aggregation import ATTEMPTS
from .incident import Incident
from .leakage import find_leaks
from .metrics import SUMMARISED

METADATA = "metadata.yaml"
TOLERANCE = 1e-9
_NAMED = 10


def incomplete(summary: dict[str, Any]) -> list[str]:
    """Return a reason to refuse the submission if any incident has too few valid attempts."""
    short = [f"{name} has {number}" for name, number in summary["incomplete_bugs"].items()]
    if not short:
        return []
    return [
        f"Fewer than {ATTEMPTS} valid attempts at {count(len(short), 'incident')}: {_some(short)}. Run with "
        "--agentbench-official; if its retries ran out, resume with a higher --agentbench-attempts."
    ]


def flagged(results: Path, incidents: Sequence[Incident]) -> list[str]:
    """Return a reason to refuse the submission if any trajectory shows leakage.

    Each is scanned both as the maintainers do and as the official packager does, which knows only the incident's name.
    """
    found = []
    for incident in incidents:
        for slot in results_folder.slots(results, incident.name):
            trajectory = results_folder.read_trajectory(slot) or {}
            leaks = find_leaks(trajectory, incident.name, incident)
            if not leaks and (slot / results_folder.TRAJECTORY).is_file():  # The packager reads no other log.
                leaks = find_leaks(trajectory, incident.name)
            if leaks:
                found.append(f"{incident.name}/{slot.name} names {leaks[0]['match']!r}")
    if not found:
        return []
    return [f"Flagged for leakage: {_some(found)}. Move those folders out of {results}, and run them again."]


def misreported(submission: Path, rescored: dict[str, Any]) -> list[str]:
    """Return a reason to refuse the submission for each figure in its summary that differs from the rescored one."""
    path = submission / "summary.json"
    reported = as_record(read_record(path).fields.get("metrics"), f"{path}, 'metrics'").fields
    pairs = {name: (reported.get(name, 0), rescored["metrics"].get(name, 0)) for name in SUMMARISED}
    return [
        f"summary.json gives {name} as {said!r}, but the diagnoses score {found!r}. Package them again."
        for name, (said, found) in pairs.items()
        if not (isinstance(said, int | float) and abs(said - found) <= TOLERANCE)
    ]


def write(target: Path, results: Path, incidents: Sequence[Incident], metadata: Path, summary: dict[str, Any]) -> Path:
    """Write the submission's folder and the archive of trajectories, and return the archive's path.

    The folder appears last, by a rename, so it is never seen incomplete.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    archive = target.with_name(f"{target.name}-trajectories.tar.gz")
    with tempfile.TemporaryDirectory(prefix=".packaging-", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        write_json(draft / "summary.json", summary)
        write_json(draft / "leakage.json", {"flagged": 0})
        _copy(metadata, draft / METADATA)
        with tarfile.open(Path(scratch, archive.name), "w:gz", dereference=True) as tar:
            for slot in (slot for incident in incidents for slot in results_folder.slots(results, incident.name)):
                place = slot.relative_to(results)
                for file in filter(Path.is_file, [slot / diagnosis.FILE, slot / results_folder.STATS]):
                    _copy(file, draft / "diagnoses" / place / file.name)
                if trajectory := _trajectory_file(slot, Path(scratch)):
                    tar.add(trajectory, f"{target.name}/{place.as_posix()}/{trajectory.name}", filter=_anonymous)
        Path(scratch, archive.name).replace(archive)
        draft.rename(target)
    return archive


def _copy(source: Path, target: Path) -> None:
    """Copy a text file as plain UTF-8, which the official tools need. Copy it as it is if it cannot be read as text."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        write_text(target, read_text(source))
    except InputError:
        shutil.copyfile(source, target)


def _trajectory_file(slot: Path, scratch: Path) -> Path | None:
    """Return the file with an attempt's trajectory, or None if it has none.

    A program's event log is converted first, because the maintainers read only trajectories.
    """
    if (slot / results_folder.TRAJECTORY).is_file():
        return slot / results_folder.TRAJECTORY
    if (converted := results_folder.read_trajectory(slot)) is None:
        return None
    write_json(scratch / results_folder.TRAJECTORY, converted)
    return scratch / results_folder.TRAJECTORY


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def _some(items: list[str]) -> str:
    return ", ".join(items[:_NAMED]) + (", ..." if len(items) > _NAMED else "")
