"""The agent that gives stored answers: one of our runs, or a benchmark's own files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..core.attempt import Answer, Slot
from ..core.benchmark import Benchmark
from ..core.errors import InputError, Unrun
from ..core.hashing import digest
from ..host.run_folder import holds_run
from ..host.text import count, shorten
from ..results.store import StoredRun
from .base import Agent, Request
from .source import source_hash


class Replay(Agent):
    varies = False
    needs_workspace = False

    def __init__(self, path: Path, benchmarks: Sequence[Benchmark]) -> None:
        if not path.exists():
            raise InputError(f"There is nothing to replay at {path}. Check the path.")
        stored = {} if holds_run(path) else {each.name: each.stored_answers(path) for each in benchmarks}
        self._answers = _from_run(StoredRun(path), benchmarks) if holds_run(path) else _numbered(stored)
        known = {task.id for benchmark in benchmarks for task in benchmark.tasks()}
        self._unknown = list(dict.fromkeys(task for tasks in stored.values() for task in tasks if task not in known))
        self.caveats = _changed_tasks(StoredRun(path), benchmarks) if holds_run(path) else {}
        self.source = _content_hash(path, self._answers)
        if not self._answers:
            names = " or ".join(benchmark.name for benchmark in benchmarks)
            raise InputError(f"{path} has no answer to any task of {names}. Name its benchmark with --agentbench.")

    def notes(self, attempts: int) -> Sequence[str]:
        notes = []
        if (most := max(slot.number for slot in self._answers)) > attempts:
            notes += [f"The replay has up to {most} answers per task. --agentbench-attempts={most} grades them all."]
        if self._unknown:
            tasks, first = count(len(self._unknown), "task"), shorten(self._unknown[0], 100)
            notes += [f"The replay's answers to {tasks} that the data lacks, such as {first!r}, are left out."]
        return notes

    def answer(self, request: Request) -> Answer:
        answer = self._answers.get(Slot(request.benchmark.name, request.task.id, request.number))
        if answer is None:
            raise Unrun("the replay has no answer for this attempt")
        return answer._restored()


def _from_run(run: StoredRun, benchmarks: Sequence[Benchmark]) -> dict[Slot, Answer]:
    stored = [benchmark.name for benchmark in benchmarks if benchmark.name in run.manifest.benchmarks]
    if not stored:
        held = " ".join(f"--agentbench={name}" for name in run.manifest.benchmarks)
        raise InputError(f"The run in {run.folder} is of other benchmarks. Replay it with {held}.")
    return {slot: answer for name in stored for slot in run.slots(name) if (answer := run.answer(slot))}


def _changed_tasks(run: StoredRun, benchmarks: Sequence[Benchmark]) -> dict[str, str]:
    caveats = {}
    for benchmark in benchmarks:
        hashes = run.manifest.benchmarks[benchmark.name].hashes if benchmark.name in run.manifest.benchmarks else {}
        if changed := sum(hashes.get(task.id, task.hash) != task.hash for task in benchmark.tasks()):
            caveats[benchmark.name] = (
                f"The prompt, tests or labels of {count(changed, 'task')} differ from the replay's."
            )
    return caveats


def _numbered(stored: Mapping[str, Mapping[str, Sequence[Answer]]]) -> dict[Slot, Answer]:
    return {
        Slot(name, task, number): answer
        for name, tasks in stored.items()
        for task, answers in tasks.items()
        for number, answer in enumerate(answers, 1)
    }


def _content_hash(path: Path, answers: dict[Slot, Answer]) -> str:
    """The same whichever benchmarks are selected, and as the replayed run gains answers."""
    if holds_run(path):
        agent = StoredRun(path).manifest.agent
        return digest({key: agent[key] for key in ("spec", "args", "source")})
    if path.is_dir():  # It may also hold gigabytes of logs, and files that a scorer rewrites.
        return digest(sorted({(slot.task, slot.number, answer.solution) for slot, answer in answers.items()}))
    return source_hash([path])
