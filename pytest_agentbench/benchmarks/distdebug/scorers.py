"""Diagnoses are scored by the benchmark's own package if it is installed, and otherwise by our reconstruction."""

import hashlib
import importlib
import importlib.util
import inspect
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol

from ...core.errors import InputError
from ...host.text import shorten
from . import metrics, validator
from .blocks import Block

_PACKAGE = "distdebug_bench"
# Larger diagnoses are refused, because the official scorer may list every line in the worker's own memory.
_MOST_LINES = 5_000_000


class Scorer(Protocol):
    name: str
    #: An agent checks its diagnosis with this script.
    validator: Path

    def faults(self, diagnosis: object) -> list[str]:
        """List the reasons why a diagnosis is invalid. The list is empty if it is valid."""

    def score(self, gold: Sequence[Block], diagnosis: dict[str, Any], raw_text: str) -> dict[str, float]: ...


def predicted_blocks(diagnosis: dict[str, Any]) -> list[Block]:
    return [Block.predicted(block) for block in diagnosis["buggy_blocks"]]


class Reconstruction:
    name = "reconstruction"
    validator = Path(validator.__file__)

    def faults(self, diagnosis: object) -> list[str]:
        errors = self._schema.iter_errors(diagnosis)
        return [f"{error.json_path}: {shorten(error.message, 200)}" for error in errors]

    def score(self, gold: Sequence[Block], diagnosis: dict[str, Any], raw_text: str) -> dict[str, float]:
        return metrics.score(gold, predicted_blocks(diagnosis), raw_text)

    @cached_property
    def _schema(self) -> Any:
        from jsonschema import Draft202012Validator, validators

        schema = _closed_object(validator.TOP)
        schema["properties"]["buggy_blocks"]["items"] = _closed_object(validator.BLOCK)
        # JSON Schema would take 12.0 for an integer.
        types = Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
        extend: Any = validators.extend
        return extend(Draft202012Validator, type_checker=types)(schema)


class Official:
    def __init__(self) -> None:
        self._report = importlib.import_module(_PACKAGE).compute_correctness_report
        self._block = importlib.import_module(f"{_PACKAGE}.models").BuggyBlock.from_dict
        self._validate = importlib.import_module(f"{_PACKAGE}.validate_diagnosis").validate_diagnosis_payload
        files = [Path(inspect.getfile(function)) for function in (self._report, self._block, self._validate)]
        self.validator = files[2]
        self.name = f"official {hashlib.sha256(b''.join(map(Path.read_bytes, files))).hexdigest()[:8]}"

    def faults(self, diagnosis: Any) -> list[str]:
        if faults := list(map(str, self._validate(diagnosis))):
            return faults
        lines = sum(abs(block.end_line - block.start_line) for block in predicted_blocks(diagnosis))
        return [f"its blocks span more than {_MOST_LINES:,} lines"] if lines > _MOST_LINES else []

    def score(self, gold: Sequence[Block], diagnosis: dict[str, Any], raw_text: str) -> dict[str, float]:
        labelled = [self._block(asdict(block)) for block in gold]
        report = self._report(labelled, [self._block(block) for block in diagnosis["buggy_blocks"]], raw_text)
        return {name: float(report[name]) for name in metrics.METRICS}


@cache
def scorer() -> Scorer:
    found = importlib.util.find_spec(_PACKAGE)
    if found is None or found.origin is None:  # A mere folder of that name has no origin.
        return Reconstruction()
    try:
        return Official()
    except Exception as error:
        raise InputError(
            f"The package {_PACKAGE} is installed but cannot be used ({type(error).__name__}: {error}). "
            "Repair it, or remove it to score with the built-in reconstruction."
        ) from None


def _closed_object(fields: dict[str, type]) -> dict[str, Any]:
    properties = {name: {"type": validator.NAMES[kind]} for name, kind in fields.items()}
    return {"type": "object", "properties": properties, "required": list(fields), "additionalProperties": False}
