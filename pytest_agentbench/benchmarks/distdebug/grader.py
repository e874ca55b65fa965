"""Scoring a diagnosis against an incident's labelled blocks."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ...core.attempt import Grade
from ...host.text import shorten
from . import metrics
from .blocks import Block
from .diagnosis import doubts
from .evidence import MOST_BLOCKS, outcome
from .excerpts import quote
from .scorers import Reconstruction, predicted_blocks, scorer


def grade_diagnosis(gold: Sequence[Block], solution: str, snapshot: Path | None) -> Grade:
    """Work out all ten metrics. With a snapshot of the repository, also quote the lines for the report."""
    diagnosis = json.loads(solution)
    predicted, scores = predicted_blocks(diagnosis), scorer().score(gold, diagnosis, solution)
    unconfirmed = isinstance(scorer(), Reconstruction)
    details = {
        "scores": scores,
        "labelled": [asdict(block) for block in gold],
        "on_boundary": unconfirmed and metrics.hangs_on_boundary(gold, predicted),
        "doubts": doubts(predicted, diagnosis["bug_cause_description"]) if unconfirmed else [],
        "source": quote(snapshot, gold, predicted),
    }
    lines = ["Labelled:", *_rows(gold, predicted), "Predicted:", *_rows(predicted, gold)]
    lines += ["", ", ".join(f"{name} {value:.2f}" for name, value in scores.items())]
    if details["on_boundary"]:
        lines.append("A block misses by so little that the official scorer may count it.")
    lines += ["", f"The agent's account: {shorten(diagnosis['bug_cause_description'], 2000)}"]
    return Grade(scores[metrics.HEADLINE], details, "\n".join(lines))


def _rows(blocks: Sequence[Block], others: Sequence[Block]) -> list[str]:
    checks = (outcome(block, others) for block in blocks[:MOST_BLOCKS])
    rows = [f"  {'hit ' if check.passed else 'miss'}  {check.label}" for check in checks]
    if len(blocks) > MOST_BLOCKS:
        rows.append(f"  and {len(blocks) - MOST_BLOCKS:,} more")
    return rows or ["  nothing"]
