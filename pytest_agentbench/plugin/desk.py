"""The requests that workers make of the controller. Under xdist, each worker's arrive on a thread of its own."""

import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..core.attempt import Answer, Attempt, Slot
from ..core.errors import InputError
from ..core.usage import AGENT, Call, Usage, total
from ..gate.saving import existing_baseline
from ..host.run_folder import holds_run
from ..host.secrets import redact
from ..models.budget import Budget
from ..results import durations
from ..results.agent_record import is_record, other_model
from ..results.manifest import Manifest
from ..results.store import RunWriter, StoredRun
from .gating import Gate
from .progress import ProgressLine
from .settings import Settings

DEFAULT_PARENT = "agentbench-results"


class Desk:
    def __init__(self, settings: Settings, gate: Gate, root: Path, show: Callable[[str], None]) -> None:
        self.budget = Budget(settings.budget, settings.rpm)
        self.run: RunWriter | None = None
        #: Why the run must not start or go on.
        self.refusal: str | None = None
        self.header: list[str] = []
        self.slots: dict[str, Slot] = {}
        #: How long each task took in this command, by benchmark.
        self.seconds: dict[str, dict[str, float]] = {}
        self.errors_to_retry = 0
        #: The attempts that were reported as excluded before their task came to count.
        self.recounted: list[Slot] = []
        self._excluded: dict[tuple[str, str], list[Slot]] = {}
        self._settings = settings
        self._gate = gate
        self._progress: ProgressLine | None = None
        self._root = root
        self._show = show
        self._invocation = uuid.uuid4().hex
        self._slow: dict[str, dict[str, float]] = {}
        self._said: set[str] = set()
        self._lock = threading.Lock()

    def invocation(self) -> str:
        return self._invocation

    def say(self, line: str) -> None:
        with self._lock:
            if line not in self._said:  # Every worker notices the same things.
                self._said.add(line)
                self._show(line)

    def refuse(self, message: str) -> None:
        self.refusal = self.refusal or redact(message)

    def slow_tasks(self, benchmarks: list[str]) -> dict[str, dict[str, float]]:
        """The same for every worker, whatever another run writes meanwhile, as they must agree on the order."""
        for name in set(benchmarks) - set(self._slow):
            self._slow.setdefault(name, durations.slow_tasks(name))
        return {name: self._slow[name] for name in benchmarks}

    def recorded_inputs(self) -> list[str]:
        """Name what the agent read in the run that is about to be resumed, and in a baseline that it may add to."""
        folder, target = self._settings.results, self._settings.save_baseline
        records = [StoredRun(folder).manifest.agent] if folder and holds_run(folder) else []
        if target and (baseline := existing_baseline(target)) and is_record(baseline.get("agent")):
            records.append(baseline["agent"])
        return [name for record in records for name in record.get("inputs", ())]

    def name_of(self, slot: Slot) -> str:
        return next((node_id for node_id, each in self.slots.items() if each == slot), slot.task)

    def preview(self, planned: dict[str, Any], notes: list[str]) -> None:
        """For a command that will run no attempt."""
        self.header = notes + self._gate.forecast(planned)

    def start(
        self, manifest: dict[str, Any], slots: dict[str, list[Any]], header: list[str], planned: dict[str, Any]
    ) -> None:
        """The first worker to finish collecting opens the run. The others must agree with it."""
        described = Manifest.from_json(manifest)
        with self._lock:
            if self.run is None:
                self._gate.check_plan(described)
                run = RunWriter(self._settings.results or self._new_folder(), described)
                self.budget.charge(run.paid)
                self.run, self._progress = run, ProgressLine(self._settings.progress, self.budget, len(slots), run.kept)
                self.slots = {node: Slot(*slot) for node, slot in slots.items()}
                stored = map(run.attempt, self.slots.values()) if run.resumed and self.budget.refusal() is None else ()
                self.errors_to_retry = sum(bool(each and each.status == "error") for each in stored)
                self.header = header + (self._gate.forecast(planned) if self._settings.tolerant else [])
                self.budget.halted = self._gate.doomed(planned, described)
            elif differences := self.run.manifest.differences(described):
                raise InputError(f"The workers disagree about {'; '.join(differences)}. Give them the same files.")

    def recall(self, slot: list[Any], answer_file: str) -> dict[str, Any]:
        """What an earlier command left of an attempt."""
        assert self.run
        if self.refusal:
            raise InputError(self.refusal)
        attempt, answer = self.run.attempt(Slot(*slot)), self.run.answer(Slot(*slot))
        if attempt and attempt.status == "excluded":
            self._excluded.setdefault(attempt.slot[:2], []).append(attempt.slot)
        if answer:
            self.run.restore_solution(Slot(*slot), answer, answer_file)
        return {
            "attempt": attempt.to_json() if attempt and attempt.final else None,
            "error": attempt.to_json() if attempt and attempt.status == "error" else None,
            "answer": answer._to_json() if answer else None,
            "retries": self.run.retries(Slot(*slot)),
            "usage": vars(total(self.run.calls(Slot(*slot)), AGENT)),
            "no_more_calls": self.budget.refusal(),
        }

    def note_findings(self, inputs: dict[str, str | None], models: list[str], answered: bool) -> str | None:
        """Record what a try showed of the agent. If that makes it another agent, refuse the run, and say why."""
        assert self.run
        if change := other_model(self.run.earlier_models, models):
            self.refuse(
                f"The run in {self.run.folder} cannot be resumed, because {change}. "
                "Undo the change, or choose another --agentbench-results."
            )
            return self.refusal
        with self._lock:
            self.run.note_findings({"inputs": inputs, "models": [models] if answered else []})
        return None

    def save_try(self, slot: list[Any], answer: dict[str, Any] | None, **rest: Any) -> None:
        assert self.run
        self.run.save_try(Slot(*slot), Answer._from_json(answer) if answer else None, **rest)

    def save_attempt(self, attempt: dict[str, Any], files: dict[str, Any]) -> bool:
        """Store how an attempt ended. Return whether it was to be excluded, but counts."""
        assert self.run
        with self._lock:
            ended = self.run.save_attempt(Attempt.from_json(attempt), files)
            if ended.status == "excluded":
                self._excluded.setdefault(ended.slot[:2], []).append(ended.slot)
            elif ended.score is not None:
                self.recounted += filter(self.run.recount, self._excluded.pop(ended.slot[:2], []))
        if ended.final:
            self.seconds.setdefault(ended.slot.benchmark, {})[ended.slot.task] = ended.seconds
        self._report_progress(ended)
        return bool(ended.status != attempt["status"])

    # For a worker's ``Meter``.

    def take_turn(self) -> float:
        return 0 if self.budget.refusal() else self.budget.take_turn()

    def no_more_calls(self) -> str | None:
        return self.budget.refusal()

    def charge(self, slot: list[Any], role: str, model: str, usage: dict[str, Any]) -> str | None:
        assert self.run
        call = Call(role, model, Usage(**usage))
        overdrawn = self.budget.charge([call])
        self.run.save_call(Slot(*slot), call)
        self._report_progress()
        return overdrawn

    def retried(self) -> None:
        self.budget.retries += 1
        self._report_progress()

    def halt(self, message: str) -> None:
        self.budget.halted = self.budget.halted or redact(message)

    def _report_progress(self, ended: Attempt | None = None) -> None:
        assert self._progress
        with self._lock:
            if ended:
                self._progress.note(ended)
            if line := self._progress.due():
                self._show(line)

    def _new_folder(self) -> Path:
        parent = self._root / DEFAULT_PARENT
        folder = parent / time.strftime("%Y%m%d-%H%M%S")
        try:
            parent.mkdir(exist_ok=True)
            try:
                folder.mkdir()
            except FileExistsError:
                folder = Path(tempfile.mkdtemp(prefix=f"{folder.name}-", dir=parent))
                folder.chmod(parent.stat().st_mode)
        except OSError as error:
            raise InputError(f"Cannot store the run in {parent}: {error}. Pass --agentbench-results=DIR.") from None
        return folder
