"""A run's folder. Every file in it appears whole or not at all."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import filelock

from ..core.attempt import Answer, Attempt, Leak, Slot, Trajectory
from ..core.errors import InputError
from ..core.hashing import digest
from ..core.usage import AGENT, Call
from ..host.files import ignore_in_git, write_json, write_text
from ..host.run_folder import MANIFEST, holds_run
from ..host.text import count, shorten
from ..host.validation import validated
from ..models.journal import JournalEntry
from ..models.meter import Charge
from . import formats, ledger
from .agent_record import Findings, ModelSets, with_findings
from .manifest import FORMAT, Manifest

T = TypeVar("T")

_PLAIN_ID = re.compile(r"[a-z0-9][a-z0-9_-]{0,99}")
_RUN_FOLDER = re.compile(r"run-(\d+)")


def folder_name(task_id: str) -> str:
    """Use the id itself if it is safe on any file system, also one that ignores case. Else use a slug and a hash."""
    if _PLAIN_ID.fullmatch(task_id):
        return task_id
    return f"{re.sub(r'[^A-Za-z0-9-]+', '_', task_id)[:60].lstrip('-')}~{digest(task_id)}"


@dataclass(frozen=True)
class StoredTry:
    """One call of the agent, as it is to be stored."""

    #: None if an error or an interruption cut the try short.
    answer: Answer | None
    trajectory: Trajectory
    #: The name under which the solution is stored once more.
    answer_file: str
    leaks: list[Leak] = field(default_factory=list)
    #: Whether the answer is set aside, because the agent gets another try.
    discard: bool = False
    #: Whether the answer is worth forcing onto the disk.
    costly: bool = True


class StoredRun:
    """Reads a run's folder."""

    def __init__(self, folder: Path, manifest: Manifest | None = None) -> None:
        self.folder = folder
        self.manifest = manifest or _read_manifest(folder)
        self._folders: dict[Slot, Path] = {}
        #: The attempts that this process has stored, which the summary need not read and validate again.
        self._written: dict[Slot, Attempt] = {}
        #: The slots whose answers this process has stored. Those need no validation, so a run need not load pydantic.
        self._answered: set[Slot] = set()

    def attempt(self, slot: Slot) -> Attempt | None:
        attempt = self._as_written(slot)
        return attempt and self._with_its_task(attempt)

    def answer(self, slot: Slot) -> Answer | None:
        parse = formats.own_answer_from_json if slot in self._answered else formats.answer_from_json
        return _read(f"{self.folder_of(slot)}/answer.json", parse)

    def trajectory(self, slot: Slot) -> Trajectory | None:
        return _read(f"{self.folder_of(slot)}/trajectory.json", dict, "Delete it.")

    def flagged_trajectory(self, slot: Slot) -> Trajectory | None:
        """Return the last trajectory that was set aside for leakage."""
        flagged = sorted(self.folder_of(slot).glob("tries/*/leakage.json"))
        return _read(flagged[-1].with_name("trajectory.json"), dict, "Delete it.") if flagged else None

    def retries(self, slot: Slot) -> int:
        """Count the attempt's answers that were discarded."""
        tries = f"{self.folder_of(slot)}/tries"
        return sum(os.path.exists(f"{tries}/{name}/answer.json") for name in _names_in(tries))

    def calls(self, slot: Slot) -> list[Call]:
        """Return every model call that was made for the attempt, also in tries that were discarded or cut short."""
        return ledger.read(self.folder_of(slot))

    def replies(self, slot: Slot) -> list[JournalEntry]:
        """Return the replies that were bought for the attempt, if it is not finished."""
        return ledger.read_replies(self.folder_of(slot))

    def slots(self, benchmark: str) -> list[Slot]:
        """List every attempt that was started or is selected, in the order of the tasks' ids."""
        plan = self.manifest.benchmarks[benchmark]
        slots = []
        for task in sorted(plan.hashes, key=natural_order):
            started = self._started(benchmark, task)
            slots += [Slot(benchmark, task, number) for number in sorted({*started, *plan.selected.get(task, [])})]
        return slots

    def attempts(self, benchmark: str) -> list[Attempt]:
        return [self.attempt(slot) or Attempt(slot, "unrun") for slot in self.slots(benchmark)]

    def folder_of(self, slot: Slot) -> Path:
        if slot not in self._folders:
            self._folders[slot] = self.folder.joinpath(slot.benchmark, folder_name(slot.task), f"run-{slot.number:02}")
        return self._folders[slot]

    def _started(self, benchmark: str, task: str) -> list[int]:
        names = _names_in(f"{self.folder}/{benchmark}/{folder_name(task)}")
        return [int(match[1]) for name in names if (match := _RUN_FOLDER.fullmatch(name))]

    def _as_written(self, slot: Slot) -> Attempt | None:
        return self._written.get(slot) or _read(self.folder_of(slot) / "attempt.json", formats.attempt_from_json)

    def _with_its_task(self, attempt: Attempt) -> Attempt:
        """Count an excluded attempt if another at its task counts. Otherwise only the task's passes would count."""
        if attempt.status != "excluded":
            return attempt
        name, task, _ = attempt.slot
        others = (self._as_written(Slot(name, task, number)) for number in self._started(name, task))
        return attempt.counted() if any(other and other.score is not None for other in others) else attempt


class RunWriter(StoredRun):
    """Starts a run in a folder, or resumes the one there. Only one process at a time may do so."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._lock = filelock.FileLock(folder / ".lock", timeout=0, thread_local=False)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            self.resumed = holds_run(folder)
            super().__init__(folder, resumed_manifest(folder, manifest) if self.resumed else _start(folder, manifest))
            # Reading them all now finds a damaged file before anything is spent.
            selected = manifest.selected() if self.resumed else []
            ended = [attempt for slot in selected if (attempt := self.attempt(slot))]
            #: The selected attempts that are finished, and the number of those that ended in error.
            self.kept = [attempt for attempt in ended if attempt.final]
            self.errors = sum(attempt.status == "error" for attempt in ended)
            started = [slot for name in self.manifest.benchmarks for slot in self.slots(name)] if self.resumed else []
            self.paid = [call for slot in started for call in self.calls(slot)]
            #: The models with which earlier commands got their answers.
            self.earlier_models = self.manifest.agent.get("models") or self._models_called(started)
            self._ignore_in_git()
            write_json(folder / MANIFEST, self.manifest.to_json(), durable=True)
            # A summary that outlived a crash would pass for this command's.
            for name in ("summary.json", "summary.md"):
                (folder / name).unlink(missing_ok=True)
        except filelock.Timeout:
            raise InputError(
                f"Another run is writing to {folder}. Wait for it, or choose another --agentbench-results."
            ) from None
        except OSError as error:
            self.close()
            raise InputError(
                f"Cannot store the run in {folder}: {error}. Choose another --agentbench-results."
            ) from None
        except BaseException:
            self.close()
            raise

    def save_try(self, slot: Slot, stored: StoredTry) -> None:
        """Store one call of the agent. Nothing is overwritten: what an earlier try left is moved aside."""
        answer, discard, leaks = stored.answer, stored.discard, stored.leaks
        folder = self.folder_of(slot)
        if os.path.exists(f"{folder}/trajectory.json"):
            aside = _new_try(folder)
            self._written.pop(slot, None)
            for name in ("attempt.json", "trajectory.json"):
                if (folder / name).exists():
                    (folder / name).rename(aside / name)
        # A benchmark's own tools refuse a run in which they find a flagged trajectory.
        home = _new_try(folder) if discard or leaks else folder
        if answer:  # The answer goes first, as it is what was paid for.
            path = f"{home if discard else folder}/answer.json"
            write_json(path, formats.answer_to_json(answer), durable=stored.costly)
            if not discard:
                self._answered.add(slot)
            if not answer.failure:
                write_text(os.path.join(folder, stored.answer_file), answer.solution)
        write_json(f"{home}/trajectory.json", stored.trajectory)
        if leaks:
            write_json(home / "leakage.json", leaks)

    def restore_solution(self, slot: Slot, answer: Answer, answer_file: str) -> None:
        """Write the solution's own file again, in case a crash came between the answer and this copy of it."""
        path = self.folder_of(slot) / answer_file
        if not answer.failure and not path.exists():
            write_text(path, answer.solution)

    def save_call(self, slot: Slot, charge: Charge) -> None:
        folder = self.folder_of(slot)
        if charge.replaces:
            ledger.replace(folder, charge.replaces, charge.call)
        else:
            ledger.append(folder, charge.call)
        if charge.entry:
            ledger.append_reply(folder, charge.entry)

    def delete_reply(self, slot: Slot, request: str) -> None:
        ledger.delete_reply(self.folder_of(slot), request)

    def save_attempt(self, attempt: Attempt, files: dict[str, Any] | None = None) -> Attempt:
        """Store how an attempt ended, and return it as it counts."""
        attempt = self._with_its_task(attempt)
        for name, content in {**(files or {}), "attempt.json": formats.attempt_to_json(attempt)}.items():
            write_json(f"{self.folder_of(attempt.slot)}/{name}", content)
        if attempt.final:
            ledger.delete_replies(self.folder_of(attempt.slot))
        self._written[attempt.slot] = attempt
        return attempt

    def recount(self, slot: Slot) -> bool:
        """Store an excluded attempt as failed if its task has since come to count, and say whether it has."""
        attempt = self._as_written(slot)
        return bool(attempt and attempt.status == "excluded" and self.save_attempt(attempt).status == "failed")

    def note_findings(self, findings: Findings) -> None:
        """Record what an attempt showed of the agent: the files that it read, and the models that it called."""
        if (agent := with_findings(self.manifest.agent, findings)) != self.manifest.agent:
            self.manifest.agent = agent
            write_json(self.folder / MANIFEST, self.manifest.to_json(), durable=True)

    def close(self) -> None:
        self._lock.release()

    def _models_called(self, slots: list[Slot]) -> ModelSets:
        """Find the models of an older run, whose manifest does not list them, in the calls of its answers."""
        answered = (slot for slot in slots if self.paid and (answer := self.answer(slot)) and not answer.failure)
        return {"unknown": [[call.model for call in self.calls(slot) if call.role == AGENT] for slot in answered]}

    def _ignore_in_git(self) -> None:
        ours = [self.folder / name for name in self.manifest.benchmarks]
        if not self.resumed or not (self.folder / ".gitignore").exists():
            self.manifest.shared = _holds_code(self.folder, ours)
        for folder in ours if self.manifest.shared else [self.folder]:
            ignore_in_git(folder)


def _holds_code(folder: Path, ours: list[Path]) -> bool:
    for parent, folders, names in os.walk(folder):
        if ".git" in (*folders, *names) or any(name.endswith(".py") for name in names):
            return True
        paths = (Path(parent, name) for name in folders)
        folders[:] = [path.name for path in paths if path not in ours and not os.path.isfile(path / MANIFEST)]
    return False


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _new_try(folder: Path) -> Path:
    numbers = [int(path.name) for path in folder.glob("tries/*") if path.name.isdecimal()]
    aside = folder / "tries" / f"{max(numbers, default=0) + 1:02}"
    aside.mkdir(parents=True)
    return aside


def _start(folder: Path, manifest: Manifest) -> Manifest:
    ours = [folder / "summary.json", folder / "summary.md"]
    ours += [run for name in manifest.benchmarks for run in (folder / name).glob("*/run-*")]
    if taken := next((path for path in ours if path.exists()), None):
        raise InputError(
            f"{folder} has no {MANIFEST}, so it is not a run to resume, and a new run would overwrite {taken}. "
            "Choose another --agentbench-results."
        )
    return manifest


def resumed_manifest(folder: Path, manifest: Manifest) -> Manifest:
    """Return the stored run's manifest with this command's selection, or refuse the command. Nothing is written."""
    stored = _read_manifest(folder)
    if differences := stored.differences(manifest):
        listed = "".join(f"  - {difference}\n" for difference in differences)
        remedy = "Undo the change, or choose another --agentbench-results."
        if all(plan.can_be_replayed for plan in manifest.benchmarks.values()):
            remedy += f" To grade its answers again without paying for them, use --agent=replay:{folder}."
        raise InputError(f"The run in {folder} cannot be resumed, because this differs:\n{listed}{remedy}")
    stored.resume(manifest)
    return stored


def _read_manifest(folder: Path) -> Manifest:
    def parse(data: dict[str, Any]) -> Manifest:
        if data["format"] > FORMAT:
            raise InputError(
                f"The run in {folder} has format {data['format']}, and this version reads up to {FORMAT}. "
                "Upgrade pytest-agentbench."
            )
        return validated(Manifest, data)

    manifest = _read(folder / MANIFEST, parse, "Restore it, or use another folder.")
    if manifest is None:
        inner = [str(path.parent) for path in sorted(folder.glob(f"*/{MANIFEST}"))]
        remedy = "Name the folder that a run printed."
        if inner:
            remedy = f"It holds {count(len(inner), 'run')}: {shorten(', '.join(inner), 400)}. Name one."
        raise InputError(f"{folder} is not a stored run: it has no {MANIFEST}. {remedy}")
    return manifest


def _read(
    path: Path | str, parse: Callable[[Any], T], remedy: str = "Delete it to have that step run again."
) -> T | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return parse(json.loads(file.read()))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error}). {remedy}") from None


@lru_cache(maxsize=100_000)
def natural_order(text: str) -> tuple[str, str]:
    """Make a sort key under which task 9 comes before task 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text), text
