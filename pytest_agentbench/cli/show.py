"""Print one attempt of a stored run, or two runs' answers side by side."""

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path

from ..benchmarks.catalogue import reader_of
from ..core.attempt import Attempt
from ..core.errors import InputError, suggest
from ..reports.evidence import evidence
from ..reports.plain import evidence_lines, one_line, side_by_side
from ..results.agent_record import recorded_spec
from ..results.store import StoredRun


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the run's folder")
    parser.add_argument("task", metavar="TASK", help="the task's id")
    parser.add_argument("--against", type=Path, metavar="DIR", help="another run, whose answer goes on the left")
    parser.add_argument("--attempt", type=int, metavar="N", help="which attempt; default: the first")
    parser.add_argument("--benchmark", metavar="NAME", help="which benchmark, if several have this task")


def run(arguments: argparse.Namespace) -> int:
    stored = StoredRun(arguments.folder)
    attempts = _attempts(stored, arguments.task, arguments.benchmark)
    attempt = _chosen(stored, attempts, arguments.attempt)
    lines = [one_line(f"{attempt.slot.benchmark}: {attempt.slot.task}")]
    if arguments.against:
        other = StoredRun(arguments.against)
        others = _attempts(other, arguments.task, attempt.slot.benchmark)
        # A baseline may have fewer attempts.
        earlier = next((each for each in others if each.slot.number == attempt.slot.number), others[0])
        lines += [*_heading("Left: ", other, earlier, others), *_heading("Right: ", stored, attempt, attempts)]
        lines += _compared(other, earlier, stored, attempt)
    else:
        found = evidence(stored, reader_of(attempt.slot.benchmark), attempt)
        lines += [*_heading("", stored, attempt, attempts), *(f"  {one_line(fact)}" for fact in found.facts)]
        lines += evidence_lines(found)
    print(*lines, sep="\n")
    return 0


def _attempts(run: StoredRun, task: str, benchmark: str | None) -> list[Attempt]:
    plans = {name: plan for name, plan in run.manifest.benchmarks.items() if benchmark in (None, name)}
    if not plans:
        raise InputError(f"The run in {run.folder} has no {benchmark}. It has: {', '.join(run.manifest.benchmarks)}.")
    slots = [
        slot for name, plan in plans.items() if task in plan.hashes for slot in run.slots(name) if slot.task == task
    ]
    if not slots:
        known = [each for plan in plans.values() for each in plan.hashes if each != task]
        raise InputError(
            f"The run in {run.folder} has no attempt at {task!r}.{suggest(task, known)} Its summary.json lists the ids."
        )
    if len(names := sorted({slot.benchmark for slot in slots})) > 1:
        raise InputError(f"{task!r} is a task of {' and '.join(names)}. Choose one with --benchmark.")
    return [run.attempt(slot) or Attempt(slot, "unrun") for slot in slots]


def _chosen(run: StoredRun, attempts: list[Attempt], number: int | None) -> Attempt:
    for attempt in attempts:
        if number in (None, attempt.slot.number):
            return attempt
    numbers = ", ".join(str(attempt.slot.number) for attempt in attempts)
    raise InputError(f"The run in {run.folder} has no attempt {number} at this task. Choose from: {numbers}.")


def _heading(side: str, run: StoredRun, attempt: Attempt, attempts: list[Attempt]) -> Iterator[str]:
    score = "" if attempt.score is None else f", score {attempt.score:.3g}"
    agent = recorded_spec(run.manifest.agent["spec"])
    yield one_line(f"{side}{run.folder} ({agent}), attempt {attempt.slot.number}: {attempt.status}{score}")
    if attempt.reason:
        yield f"  {one_line(attempt.reason)}"
    if others := [f"{each.slot.number} {each.status}" for each in attempts if each is not attempt]:
        yield f"  Other attempts, for --attempt: {', '.join(others)}"


def _compared(left: StoredRun, earlier: Attempt, right: StoredRun, attempt: Attempt) -> Iterator[str]:
    benchmark, task, _ = attempt.slot
    if len({run.manifest.benchmarks[benchmark].hashes[task] for run in (left, right)}) > 1:
        yield "The task itself differs between these runs."
    answers = left.answer(earlier.slot), right.answer(attempt.slot)
    old, new = ((answer and (answer.solution or answer.text)) or "(no answer)" for answer in answers)
    if old == new:
        yield "The answers are the same."
    yield ""
    yield from side_by_side(old, new, shutil.get_terminal_size((160, 24)).columns)
