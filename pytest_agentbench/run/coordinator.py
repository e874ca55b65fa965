"""The coordinator, which alone touches the stored run and holds the budget.

It lives in the process that the user started. Under xdist, each worker's calls arrive on a thread of their own.
"""

import threading
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

from ..benchmarks.catalogue import reader_of
from ..core.attempt import Attempt, Slot
from ..core.errors import InfrastructureError, InputError
from ..core.usage import AGENT, total
from ..gate.completion import only_skipped, ran_whole, skipped_in
from ..gate.keeper import Gatekeeper
from ..gate.stopping import EarlyStop
from ..host.run_folder import holds_run
from ..host.secrets import redact
from ..models.budget import Budget
from ..models.meter import Charge
from ..results import durations
from ..results.agent_record import Findings, other_model
from ..results.manifest import Manifest
from ..results.store import RunWriter, StoredRun, StoredTry, resumed_manifest
from ..results.summary import summarise
from ..results.summary_format import Summary
from .coordination import Coordination, EarlierWork
from .folders import new_folder
from .options import RunOptions
from .plan import Outline
from .progress import ProgressLine, Tally

_NEEDLESS = "the gate's verdict is known"


class Screen(Protocol):
    def say(self, line: str) -> None:
        """Show a line from a ``Progress`` callback."""

    def log_progress(self, line: str) -> None:
        """Show the figures so far, unless they are on view all the time."""


def coordinators_for(agents: Sequence[RunOptions], screen: Screen) -> list["Coordinator"]:
    """Make a coordinator for each agent of a command. They share the budget, the progress line and any new folder."""
    budget, folder = Budget(agents[0].budget, agents[0].rpm), cache(partial(new_folder, agents[0].root))
    progress = ProgressLine(agents[0].progress, budget)
    return [Coordinator(options, screen, budget, progress, folder) for options in agents]


class Coordinator(Coordination):
    def __init__(
        self,
        options: RunOptions,
        screen: Screen,
        budget: Budget,
        progress: ProgressLine,
        new_folder: Callable[[], Path],
    ) -> None:
        self.budget = budget
        self.progress = progress
        self.gate = Gatekeeper(options.gate, options.baseline, options.save_baseline, options.results)
        self.run: RunWriter | None = None
        #: The usage mistake for which the run must not start or go on.
        self.mistake: str | None = None
        self.header: list[str] = []
        #: The attempt that each selected test stands for.
        self.slots: dict[str, Slot] = {}
        #: The attempts that were reported as excluded before their task came to count.
        self.recounted: list[Slot] = []
        self._options = options
        self._screen = screen
        self._tally = Tally(options.label)
        self._new_folder = new_folder
        self._workers = 0
        self._early_stop: EarlyStop | None = None
        self._invocation = uuid.uuid4().hex
        self._skipped_before = skipped_in(options.results) if options.results else set()
        self._was_whole = bool(options.results and options.stop_early and ran_whole(options.results))
        self._excluded: dict[tuple[str, str], list[Slot]] = {}
        #: How long tasks took before this command and in it, by benchmark.
        self._slow: dict[str, dict[str, float]] = {}
        self._seconds: dict[str, dict[str, float]] = {}
        self._lock = threading.Lock()

    def invocation(self) -> str:
        return self._invocation

    def say(self, line: str) -> None:
        self._screen.say(redact(line))

    def report_mistake(self, message: str) -> None:
        self.mistake = self.mistake or redact(message)

    def slow_tasks(self, benchmarks: list[str]) -> dict[str, dict[str, float]]:
        # Each file is read once. The workers must agree on the order, whatever another run writes meanwhile.
        for name in set(benchmarks) - set(self._slow):
            self._slow.setdefault(name, durations.slow_tasks(name))
        return {name: self._slow[name] for name in benchmarks if self._slow[name]}

    def recorded_inputs(self) -> list[str]:
        folder = self._options.results
        resumed = StoredRun(folder).manifest.agent.get("inputs", {}) if folder and holds_run(folder) else {}
        return [*resumed, *self.gate.recorded_inputs()]

    def baseline_inputs(self) -> list[str]:
        return self.gate.baseline_inputs()

    def preview(self, outline: Outline, notes: list[str]) -> None:
        self.header = notes + self.gate.forecast(outline)

    def check(self, manifest: Manifest) -> None:
        if not self.run and (folder := self._options.results) and holds_run(folder):
            resumed_manifest(folder, manifest)

    def start(self, manifest: Manifest, slots: dict[str, Slot], outline: Outline, header: list[str]) -> None:
        with self._lock:
            self._count_worker(manifest)
            if self.run:
                return
            self.gate.check_plan(manifest)
            folder = self._options.results or self._new_folder() / (self._options.subfolder or "")
            manifest.command = self._options.command
            self.run = RunWriter(folder, manifest)
            self.slots = slots
            self.header = header + (self.gate.forecast(outline) if self._options.judged_as_a_whole else [])
            self.budget.charge(self.run.paid)
            self.progress.begin(self._tally, len(slots), self.run.kept)
            if reason := self.gate.doomed(outline, manifest):
                self.budget.halt(reason)
            if self._options.stop_early and self.gate.baseline:
                self._early_stop = EarlyStop(self.run, self.gate.baseline, self._options.gate, self._skipped_before)
                self._early_stop.note_ended(attempt.slot for attempt in self.run.kept)

    def has_started(self) -> bool:
        return self.run is not None

    def join(self, manifest: Manifest) -> None:
        with self._lock:
            self._count_worker(manifest)

    def seed(self) -> str | None:
        return self.run.manifest.seed if self.run else None

    def recall(self, slot: Slot, answer_file: str) -> EarlierWork | None:
        with self._storing() as run:
            if not run.folder_of(slot).exists():
                refusal, needless = self.refusal(), self._needless(slot)
                return EarlierWork(refusal=refusal, needless=needless) if refusal or needless else None
            attempt, answer = run.attempt(slot), run.answer(slot)
            if attempt and attempt.status == "excluded":
                self._excluded.setdefault(slot[:2], []).append(slot)
            if answer:
                run.restore_solution(slot, answer, answer_file)
            calls = [call for call in run.calls(slot) if call.role == AGENT]
            needless = None if answer else self._needless(slot)
            return EarlierWork(attempt, answer, run.retries(slot), calls, run.replies(slot), self.refusal(), needless)

    def charge(self, slot: Slot, charge: Charge) -> str | None:
        overdrawn = self.budget.charge([charge.call], refund=charge.replaces)
        with self._storing() as run, self._lock:
            run.save_call(slot, charge)
        self._report_progress()
        return overdrawn

    def delete_reply(self, slot: Slot, request: str) -> None:
        with self._storing() as run, self._lock:
            run.delete_reply(slot, request)

    def note_findings(self, findings: Findings, answered: bool) -> str | None:
        with self._storing() as run, self._lock:
            if change := other_model(run.earlier_models, findings.get("models", {})):
                self.report_mistake(
                    f"The run in {run.folder} cannot be resumed, because {change}. "
                    "Undo the change, or choose another --agentbench-results."
                )
                return self.mistake
            run.note_findings(findings if answered else {**findings, "models": {}})
        return None

    def save_try(self, slot: Slot, stored: StoredTry) -> None:
        with self._storing() as run:
            run.save_try(slot, stored)

    def save_attempt(self, attempt: Attempt, files: dict[str, Any]) -> bool:
        slot = attempt.slot
        with self._storing() as run, self._lock:
            ended = run.save_attempt(attempt, files)
            if ended.status == "excluded":
                self._excluded.setdefault(slot[:2], []).append(slot)
            elif ended.score is not None:
                self.recounted += filter(run.recount, self._excluded.pop(slot[:2], []))
        if ended.final:
            self._seconds.setdefault(slot.benchmark, {})[slot.task] = ended.seconds
        self._report_progress(ended)
        return ended.status != attempt.status

    def take_turn(self) -> float:
        return self.budget.take_turn()

    def refusal(self) -> str | None:
        return self.mistake or self.budget.refusal()

    def allowance(self) -> float:
        return self.budget.allowance()

    def retried(self) -> None:
        self.budget.retried()
        self._report_progress()

    def halt(self, message: str) -> None:
        self.budget.halt(redact(message))

    # The rest is for the process that the coordinator lives in.

    def note_ended(self, slot: Slot) -> None:
        """Take an attempt towards stopping early, once its test is torn down and its outcome can no longer change."""
        if not self._early_stop:
            return
        with suppress(InfrastructureError, InputError), self._storing() as run, self._lock:
            if not (attempt := run.attempt(slot)):
                return
            if attempt.status == "unrun" and not self.refusal():
                self._early_stop.note_skipped(slot)
            # A test may skip an attempt for good, but one that the budget left unrun is still to come.
            if attempt.status != "unrun" or slot[:2] in self._early_stop.skipped:
                self._early_stop.note_ended([slot])

    def note_crash(self, slot: Slot, explanation: str) -> Attempt:
        """Store an error for the attempt of a worker that died. If that fails, the attempt counts as unrun."""
        attempt = Attempt(slot, "error", explanation=explanation)
        with suppress(InfrastructureError, InputError), self._storing() as run:
            if not ((stored := run.attempt(slot)) and stored.final):
                run.save_attempt(attempt)
        return attempt

    def summarise(self, ended_tests: Collection[str] | None) -> Summary:
        """Work out the run's figures and the gate's verdict. ``ended_tests`` is None if the command was stopped."""
        assert self.run
        summary = summarise(self.run, reader_of)
        ran_through = ended_tests is not None and all(test in ended_tests for test in self.slots)
        # An unrun attempt may have been skipped on purpose. But once the budget is spent, it may be the budget's doing.
        selected = set() if self.budget.refusal() else {slot[:2] for slot in self.slots.values()}
        only_skips = only_skipped(summary, self._skipped_before | selected)
        came_to_an_end = ran_through and not self.budget.halted
        summary["finished"] = came_to_an_end and only_skips
        if self._early_stop and came_to_an_end and (stopping := self._early_stop.record()):
            only_skips = only_skips or only_skipped(summary, self._early_stop.skipped)
            summary["finished"] = only_skips and not stopping["left"]
            # A whole run to which this command added nothing keeps its verdict over all its tasks.
            if stopping["left"] or self._seconds or not self._was_whole:
                summary["early_stopping"] = stopping
        summary["gate"] = self.gate.judge(summary)
        if self.run.manifest.shard:
            summary["gate_settings"] = self.gate.settings.to_json()
        durations.remember(self._seconds)
        return summary

    def graded_any(self) -> bool:
        return any(score is not None for _, score in self._tally.ended.values())

    def status_of(self, slot: Slot) -> str:
        return self._tally.ended.get(slot, ("unrun", None))[0]

    def costs_and_attempts_left(self) -> tuple[list[float], int]:
        """Return what each finished attempt of this command's selection cost, and the number of the others."""
        done = [slot for slot in self.slots.values() if self.status_of(slot) not in ("error", "unrun")]
        costs = [total(self.run.calls(slot)).cost or 0 for slot in done] if self.run else []
        return costs, len(self.slots) - len(done)

    def close(self) -> None:
        if self.run:
            self.run.close()

    def _count_worker(self, manifest: Manifest) -> None:
        self._workers += 1
        self.budget.workers = max(self.budget.workers, self._workers)  # Each starts every agent's run.
        if self.run and (differences := self.run.manifest.differences(manifest)):
            raise InputError(f"The workers disagree about {'; '.join(differences)}. Give them the same files.")

    def _needless(self, slot: Slot) -> str | None:
        return _NEEDLESS if self._early_stop and self._early_stop.refuses(slot) else None

    @contextmanager
    def _storing(self) -> Iterator[RunWriter]:
        """Stop all spending if the store fails, since any further answer would be paid for and lost."""
        assert self.run
        try:
            yield self.run
        except InputError:
            raise
        except Exception as error:
            message = f"The run cannot be stored ({type(error).__name__}: {error}). Check the disk, then resume it."
            self.budget.halt(message)
            raise InfrastructureError(message) from None

    def _report_progress(self, ended: Attempt | None = None) -> None:
        with self._lock:
            if ended:
                self.progress.note(self._tally, ended)
            if line := self.progress.due():
                self._screen.log_progress(line)
