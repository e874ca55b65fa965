"""Writing a run as the official samples, verdict and pass@k files."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from ...core.attempt import Answer, Attempt
from ...host.files import write_json, write_text
from ..abilities import Provenance
from . import scoring
from .dataset import Variant
from .verdict import WHOLE


def export(
    variant: Variant, attempts: Sequence[tuple[Attempt, Answer]], folder: Path, provenance: Provenance
) -> list[Path]:
    by_task: dict[str, list[Attempt]] = {}
    samples: list[dict[str, str]] = []
    verdicts: dict[str, list[dict[str, object]]] = {}
    for attempt, answer in attempts:
        task_id = attempt.slot.task
        by_task.setdefault(task_id, []).append(attempt)
        samples.append({"task_id": task_id, "solution": answer.solution, "raw_solution": answer.text})
        verdicts.setdefault(task_id, []).append(_verdict(attempt, answer))

    model = _file_safe(provenance.model.replace("/", "--"))
    subset = "" if variant.subset == "full" else f"-{variant.subset}"
    generation = f"{provenance.backend}-{provenance.temperature}-{max(map(len, by_task.values()))}"
    stem = _file_safe(
        f"{model}--{provenance.revision}--bigcodebench{subset}-{variant.split}--{generation}-sanitized_calibrated"
    )
    broken = [task_id for task_id, task in by_task.items() if any(each.status == "excluded" for each in task)]
    figures = {
        **scoring.official(list(by_task.values())),
        "model": stem.partition("--bigcodebench-")[0],
        "split": variant.split,
        "subset": variant.subset,
        "calibrated": True,
        "gt_pass_rate": 1 - len(broken) / len(by_task),
        "failed_tasks": broken,
    }
    paths = [folder / f"{stem}{ending}" for ending in (".jsonl", "_eval_results.json", "_pass_at_k.json")]
    write_text(paths[0], "".join(json.dumps(sample) + "\n" for sample in samples))
    write_json(paths[1], {"date": f"{datetime.now():%Y-%m-%d %H:%M}", "eval": verdicts})
    write_json(paths[2], figures)
    return paths


def _verdict(attempt: Attempt, answer: Answer) -> dict[str, object]:
    graded = attempt.grade.details if attempt.grade else {}
    passed = attempt.score == 1
    return {
        "task_id": attempt.slot.task,
        "solution": graded.get("calibration", "") + answer.solution,
        "status": "fail" if attempt.overruled else graded.get("status", "pass" if passed else "fail"),
        "details": {} if passed else graded.get("cases") or {WHOLE: attempt.reason},
    }


def _file_safe(text: str) -> str:
    return re.sub(r"[^\w.+@-]", "_", text)
