"""Reading answers from the official samples and verdict files."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ...core.attempt import Answer
from ...core.errors import InputError
from ...host.user_files import Record, as_record, read_records
from ..abilities import StoredAnswer
from .extract import extract_code
from .task import CodeTask


def read_answers(path: Path, tasks: Mapping[str, CodeTask]) -> dict[str, list[StoredAnswer]]:
    """Read the answers by task id. A repeated id is a further answer, and an unknown id is listed with none."""
    answers: dict[str, list[StoredAnswer]] = {}
    for sample in _samples(path):
        found = answers.setdefault(sample.text("task_id"), [])
        if task := tasks.get(sample.text("task_id")):
            found.append(StoredAnswer(_answer(sample, task)))
    return answers


def _samples(path: Path) -> Iterator[Record]:
    for record in read_records(path):
        if "task_id" in record.fields or "eval" not in record.fields:
            yield record
            continue
        for task_id, verdicts in as_record(record.fields["eval"], f"{path}, 'eval'").fields.items():
            where = f"{path}, task {task_id}"
            if not isinstance(verdicts, list):
                raise InputError(f"{where}: expected a list of verdicts.")
            for verdict in verdicts:
                yield Record({**as_record(verdict, where).fields, "task_id": task_id}, where)


def _answer(sample: Record, task: CodeTask) -> Answer:
    reply = sample.optional_text("raw_solution")
    if (solution := sample.optional_text("solution")) is not None:
        if "status" in sample.fields:  # A verdict file holds its solutions calibrated.
            solution = solution.removeprefix(task.calibration)
    elif (completion := sample.optional_text("completion")) is not None:
        solution = task.complete_prompt + completion
    elif reply is not None:
        solution = extract_code(reply, task.entry_point, task.code_prompt)
    else:
        raise InputError(f"{sample.where}: a sample needs a 'solution', a 'completion' or a 'raw_solution'.")
    return Answer(text=solution if reply is None else reply, solution=solution)
