"""This module makes a BigCodeBench task from one record of the dataset."""

import ast
import re
from dataclasses import dataclass, field

from ...core.errors import InputError
from ...core.hashing import digest
from ...core.task import Task
from ...host.user_files import Record

_REQUEST = "Solve the task below with a Python script that is complete in itself, inside a Markdown code block."
_IMPORT = re.compile(r"^[ \t]*(?:from|import)[ \t]+(\w+)", re.MULTILINE)


@dataclass(frozen=True)
class CodeTask(Task):
    entry_point: str = field(repr=False)
    #: This holds the imports, the signature and the docstring. A completion continues it.
    complete_prompt: str = field(repr=False)
    #: This holds the imports and the signature. A bare function body continues it.
    code_prompt: str = field(repr=False)
    #: The calibration goes before every solution, to supply the imports and constants that models leave out.
    calibration: str = field(repr=False)
    reference: str = field(repr=False)
    test: str = field(repr=False)


def make_task(record: Record, split: str) -> CodeTask:
    task_id, test, entry_point = record.text("task_id"), record.text("test"), record.text("entry_point")
    if not task_id.strip():
        raise InputError(f"{record.where}: 'task_id' is empty. Give every task an id.")
    complete_prompt = record.text("complete_prompt")
    if split == "complete":
        prompt = f"{_REQUEST}\n```\n{complete_prompt.strip()}\n```\n"
    else:
        prompt = f"{_REQUEST}\n{record.text('instruct_prompt').strip()}\n"
    code_prompt = record.optional_text("code_prompt")
    # In a copy without code_prompt, the docstring does the work of the `pass`.
    calibration = f"{code_prompt}\n    pass\n" if code_prompt else f"{complete_prompt}\n"
    reference = f"{complete_prompt}\n{record.text('canonical_solution')}"
    return CodeTask(
        id=task_id,
        kind="code",
        prompt=prompt,
        tags=tuple(sorted({*_libraries(record), *_IMPORT.findall(calibration if code_prompt else "")})),
        hash=digest(prompt, calibration, reference, test, entry_point),
        entry_point=entry_point,
        complete_prompt=complete_prompt,
        code_prompt=code_prompt or complete_prompt,
        calibration=calibration,
        reference=reference,
        test=test,
    )


def _libraries(record: Record) -> list[str]:
    libraries = record.fields.get("libs") or []
    if isinstance(libraries, str):
        try:
            libraries = ast.literal_eval(libraries)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            libraries = None
    if not isinstance(libraries, list) or not all(isinstance(name, str) for name in libraries):
        raise InputError(f"{record.where}: 'libs' must be a list of names, such as ['numpy', 'os'].")
    return libraries
