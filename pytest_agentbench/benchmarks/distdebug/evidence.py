"""This module turns a diagnosis and its grade into the exhibits that a report shows."""

import json
from collections.abc import Sequence
from dataclasses import replace

from ...core.attempt import Grade
from ...core.exhibits import Check, Checklist, Excerpt, Exhibit, Mark, Text
from ...host.text import shorten
from . import metrics
from .blocks import Block
from .diagnosis import FILE

MOST_BLOCKS = 40
_LANGUAGES = {"py": "python", "java": "java", "scala": "scala", "go": "go", "rs": "rust"}
_LANGUAGES |= dict.fromkeys(["c", "cc", "cpp", "h", "hpp"], "cpp")


def exhibits(grade: Grade | None, solution: str) -> list[Exhibit]:
    if grade is None:
        return [Text(FILE, solution, "json")] if solution else []
    diagnosis = json.loads(solution)
    labelled = [Block(**fields) for fields in grade.details["labelled"]]
    predicted = [Block.predicted(fields) for fields in diagnosis["buggy_blocks"]]
    reasoned = [
        replace(outcome(block, labelled), detail=_reasoning(fields))
        for block, fields in zip(predicted, diagnosis["buggy_blocks"], strict=True)
    ]
    quoted = grade.details.get("source", {})
    scores = "\n".join(f"{name:22} {value:6.1%}" for name, value in grade.details["scores"].items())
    return [
        Checklist("Labelled blocks", [outcome(block, predicted) for block in labelled]),
        Checklist("Predicted blocks", reasoned),
        *(_excerpt(file, lines, labelled, predicted) for file, lines in quoted.items()),
        Text("The agent's account", str(diagnosis["bug_cause_description"])),
        Text("Metrics", scores),
    ]


def outcome(block: Block, others: Sequence[Block]) -> Check:
    """Report whether a block hits any of the others, and if it does not, how near it came."""
    gaps = [metrics.gap(block, other) for other in others if metrics.same_file(block.file, other.file)]
    hit = any(metrics.hits(block, other) for other in others)
    if hit:
        why = ""
    elif gaps:
        why = f"  ({min(gaps)} lines off)"
    else:
        why = "  (file not matched)"
    place = f"{block.file}:{block.start_line}-{block.end_line}  {block.function}"
    return Check(hit, f"{shorten(' '.join(place.splitlines()), 400)}{why}")


def _reasoning(fields: dict[str, object]) -> str:
    return "\n\n".join(str(fields[key]) for key in ("bug_contribution", "patch") if fields.get(key))


def _excerpt(file: str, lines: dict[str, str], labelled: Sequence[Block], predicted: Sequence[Block]) -> Excerpt:
    marks = [
        # Some labels are empty ranges. Those are marked on their start line.
        Mark(side is labelled, block.start_line, max(block.start_line, block.end_line - 1))
        for side in (labelled, predicted)
        for block in side[:MOST_BLOCKS]
        if metrics.same_file(block.file, file)
    ]
    numbered = {int(number): text for number, text in lines.items()}
    return Excerpt(file, numbered, marks, _LANGUAGES.get(file.rpartition(".")[2]))
