"""The agent that gives stored answers, from one of our runs or from a benchmark's own files."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from ..agents.base import Agent, Request
from ..agents.source import source_hash
from ..benchmarks.abilities import GradesInWorkspace, HasOfficialFiles, StoredAnswer, ability
from ..benchmarks.listing import ChosenBenchmark
from ..core.attempt import Answer, Slot, Trajectory
from ..core.errors import InputError, Unrun
from ..core.hashing import digest
from ..host.run_folder import holds_run
from ..host.secrets import restore_answer
from ..host.text import count, shorten
from ..results.store import StoredRun


class Replay(Agent):
    varies = False
    needs_workspace = False

    def __init__(self, path: Path, benchmarks: Sequence[ChosenBenchmark]) -> None:
        if names := " and ".join(chosen.name for chosen in benchmarks if ability(chosen.benchmark, GradesInWorkspace)):
            raise InputError(
                f"The attempts at {names} cannot be replayed: an answer there is the state of a workspace, which is "
                "not stored. Run the agent again."
            )
        if not path.exists():
            raise InputError(f"There is nothing to replay at {path}. Check the path.")
        self._answers: dict[Slot, StoredAnswer] = {}
        #: The ids in the files that no task has.
        self._unknown: list[str] = []
        if holds_run(path):
            self._read_run(StoredRun(path), benchmarks)
        else:
            self._read_official_files(path, benchmarks)
        if not self._answers:
            names = " or ".join(chosen.name for chosen in benchmarks)
            raise InputError(f"{path} has no answer to any task of {names}. Name its benchmark with --agentbench.")

    def answer(self, request: Request) -> Answer:
        if request.slot not in self._answers:
            raise Unrun("the replay has no answer for this attempt")
        return restore_answer(self._answers[request.slot].answer)

    def may_answer(self, slot: Slot) -> bool:
        return slot in self._answers

    def stored_trajectory(self, slot: Slot) -> Trajectory | None:
        return self._answers[slot].read_trajectory() if slot in self._answers else None

    def notes(self, attempts: int) -> Sequence[str]:
        notes = []
        if (most := max(slot.number for slot in self._answers)) > attempts:
            notes += [f"The replay has up to {most} answers per task. --agentbench-attempts={most} grades them all."]
        if self._unknown:
            tasks, first = count(len(self._unknown), "task"), shorten(self._unknown[0], 100)
            notes += [f"The replay's answers to {tasks} that the data lacks, such as {first!r}, are left out."]
        return notes

    def _read_run(self, run: StoredRun, benchmarks: Sequence[ChosenBenchmark]) -> None:
        shared = [chosen for chosen in benchmarks if chosen.name in run.manifest.benchmarks]
        if not shared:
            held = " ".join(f"--agentbench={name}" for name in run.manifest.benchmarks)
            raise InputError(f"The run in {run.folder} is of other benchmarks. Replay it with {held}.")
        for slot in (slot for chosen in shared for slot in run.slots(chosen.name)):
            if answer := run.answer(slot):
                self._answers[slot] = StoredAnswer(answer, partial(run.trajectory, slot))
        self.caveats = _changed_tasks(run, shared)
        # This stays the same whichever benchmarks are selected, and as the replayed run gains answers.
        agent = run.manifest.agent
        self.source = digest({"spec": agent["spec"], "args": agent["args"], "source": agent["source"]})

    def _read_official_files(self, path: Path, benchmarks: Sequence[ChosenBenchmark]) -> None:
        known = {task.id for chosen in benchmarks for task in chosen.tasks}
        for chosen in benchmarks:
            reader = ability(chosen.benchmark, HasOfficialFiles)
            for task, answers in (reader.stored_answers(path) if reader else {}).items():
                self._answers |= {Slot(chosen.name, task, number): each for number, each in enumerate(answers, 1)}
                if task not in known and task not in self._unknown:
                    self._unknown.append(task)
        if path.is_dir():  # A folder may also hold gigabytes of logs, and files that a scorer rewrites.
            solutions = {(slot.task, slot.number, stored.answer.solution) for slot, stored in self._answers.items()}
            self.source = digest(sorted(solutions))
        else:
            self.source = source_hash([path])


def _changed_tasks(run: StoredRun, benchmarks: Sequence[ChosenBenchmark]) -> Mapping[str, str]:
    caveats = {}
    for chosen in benchmarks:
        hashes = run.manifest.benchmarks[chosen.name].hashes
        if changed := sum(hashes.get(task.id, task.hash) != task.hash for task in chosen.tasks):
            caveats[chosen.name] = f"The prompt, tests or labels of {count(changed, 'task')} differ from the replay's."
    return caveats
