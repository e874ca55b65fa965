"""The assertion that scores a diagnosis."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ...core.attempt import Answer, Grade
from ...core.errors import AttemptFailed, suggest
from ...core.task import Task
from ...host.text import shorten
from . import metrics
from .blocks import Block
from .diagnosis import doubts
from .evidence import MOST_BLOCKS, outcome
from .excerpts import quote
from .incident import DiagnosisTask
from .scorers import Reconstruction, predicted_blocks, scorer


def assert_diagnosis(answer: Answer, task: Task, **thresholds: float) -> None:
    """Score the diagnosis, record all ten metrics, and fail unless each one named reaches its threshold.

    With none named, ``block_coverage`` must reach 0.5. A threshold never changes the stored score.
    """
    __tracebackhide__ = True
    if not (isinstance(answer, Answer) and isinstance(task, DiagnosisTask)):
        raise TypeError("assert_diagnosis takes the result of bench_agent.solve(), then a DistDebug test's bench_task.")
    for name, threshold in thresholds.items():
        if name not in metrics.METRICS:
            raise TypeError(f"There is no metric {name!r}.{suggest(name, metrics.METRICS)}")
        if not 0 <= threshold <= 1:
            raise ValueError(f"The threshold of {name} must be from 0 to 1, not {threshold!r}.")

    gold, diagnosis = task.incident.gold, json.loads(answer.solution)
    predicted, scores = predicted_blocks(diagnosis), scorer().score(gold, diagnosis, answer.solution)
    unconfirmed = isinstance(scorer(), Reconstruction)
    details = {
        "scores": scores,
        "labelled": [asdict(block) for block in gold],
        "on_boundary": unconfirmed and metrics.hangs_on_boundary(gold, predicted),
        "doubts": doubts(predicted, diagnosis["bug_cause_description"]) if unconfirmed else [],
        "source": quote(_snapshot(answer), gold, predicted),
    }
    answer._on_grade(Grade(scores[metrics.HEADLINE], details))

    wanted = thresholds or {metrics.HEADLINE: 0.5}
    if short := [
        f"{name} {scores[name]:.4g} is below {least:g}" for name, least in wanted.items() if scores[name] < least
    ]:
        lines = ["; ".join(short), "", "Labelled:", *_rows(gold, predicted), "Predicted:", *_rows(predicted, gold)]
        lines += ["", ", ".join(f"{name} {value:.2f}" for name, value in scores.items())]
        if details["on_boundary"]:
            lines.append("A block misses by so little that the official scorer may count it.")
        lines += ["", f"The agent's account: {shorten(diagnosis['bug_cause_description'], 2000)}"]
        raise AttemptFailed("\n".join(lines))


def _snapshot(answer: Answer) -> Path | None:
    """The repository as it was before the agent came, if this attempt needed it. A replay clones nothing."""
    handle = answer._context.handle if answer._context else None
    return handle._spec.project if handle and handle._spec else None


def _rows(blocks: Sequence[Block], others: Sequence[Block]) -> list[str]:
    checks = (outcome(block, others) for block in blocks[:MOST_BLOCKS])
    rows = [f"  {'hit ' if check.passed else 'miss'}  {check.label}" for check in checks]
    if len(blocks) > MOST_BLOCKS:
        rows.append(f"  and {len(blocks) - MOST_BLOCKS:,} more")
    return rows or ["  nothing"]
