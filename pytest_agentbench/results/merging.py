"""Joining the runs of several shards, or of any selections that do not overlap, into one."""

import copy
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import filelock

from ..core.attempt import Slot
from ..core.errors import InputError
from ..host.files import ignore_in_git, write_json
from ..host.run_folder import MANIFEST
from .agent_record import with_findings
from .command import without_option
from .manifest import Manifest
from .store import StoredRun


def merge(folders: Sequence[Path], output: Path) -> StoredRun:
    """Join the runs into a new folder, which appears by rename. The parts stay as they are."""
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output} is not empty. Choose another --output.")
    runs = [StoredRun(folder) for folder in folders]
    for run in runs:
        _check_idle(run)
    _check_shards(runs)
    manifest, owners = _joined(runs), _owners(runs)
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".merging-", dir=output.parent) as scratch:
        draft = StoredRun(Path(scratch, "run"), manifest)
        for slot, run in owners.items():
            run.attempt(slot)  # Raises if it is damaged.
            if run.folder_of(slot).exists():
                shutil.copytree(run.folder_of(slot), draft.folder_of(slot), symlinks=True)
        write_json(draft.folder / MANIFEST, manifest.to_json(), durable=True)
        (draft.folder / ".lock").touch()
        ignore_in_git(draft.folder)
        draft.folder.replace(output)
    return StoredRun(output)


def _check_idle(run: StoredRun) -> None:
    lock = run.folder / ".lock"
    try:
        if lock.exists():
            with filelock.FileLock(lock, timeout=0):
                pass
    except filelock.Timeout:
        raise InputError(f"A run is still writing to {run.folder}. Wait for it to end.") from None
    except OSError:  # The run is a read-only copy.
        pass


def _check_shards(runs: Sequence[StoredRun]) -> None:
    shards = [(run, run.manifest.shard) for run in runs if run.manifest.shard]
    if not shards:
        return
    first, expected = shards[0]
    for run in runs:
        shard = run.manifest.shard
        if not shard or (shard["of"], shard["selection"]) != (expected["of"], expected["selection"]):
            raise InputError(
                f"{first.folder} and {run.folder} are not shards of the same run. "
                "Give every shard the same benchmarks, selection, attempts and number of shards."
            )
    present = [shard["number"] for _, shard in shards]
    if len(set(present)) == len(present) < expected["of"]:
        missing = [f"{number}/{expected['of']}" for number in range(1, expected["of"] + 1) if number not in present]
        raise InputError(
            f"Missing shard{'s' if len(missing) > 1 else ''}: {', '.join(missing)}. Name every shard's folder."
        )


def _joined(runs: Sequence[StoredRun]) -> Manifest:
    first = runs[0].manifest
    whole = Manifest(first.agent, first.platform, {}, started=first.started, revision=first.revision)
    if first.shard and first.command:
        words = without_option(first.command["words"], "--agentbench-shard")
        whole.command = None if first.command["several"] else {**first.command, "words": words}
    for run in runs:
        if differences := whole.differences(run.manifest):
            raise InputError(
                f"{run.folder} cannot be merged with the runs before it, because this differs:\n"
                + "".join(f"  - {difference}\n" for difference in differences)
                + "Run that part again with the same agent, data and options."
            )
        whole.agent = with_findings(whole.agent, run.manifest.agent)
        for name, part in copy.deepcopy(run.manifest.benchmarks).items():
            plan = whole.benchmarks.setdefault(name, part)
            plan.hashes |= part.hashes
            plan.facets |= part.facets
            plan.caveats = list(dict.fromkeys(plan.caveats + part.caveats))
            for task, numbers in part.selected.items():
                plan.selected[task] = sorted({*plan.selected.get(task, []), *numbers})
    return whole


def _owners(runs: Sequence[StoredRun]) -> dict[Slot, StoredRun]:
    owners: dict[Slot, StoredRun] = {}
    for run in runs:
        for slot in (slot for name in run.manifest.benchmarks for slot in run.slots(name)):
            if slot in owners:
                raise InputError(
                    f"{owners[slot].folder} and {run.folder} overlap: both have attempt {slot.number} at "
                    f"{slot.task} of {slot.benchmark}. Name each part once."
                )
            owners[slot] = run
    return owners
