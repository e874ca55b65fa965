"""Reading and writing the official predictions, and writing the official reports."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...core.attempt import Answer, Attempt
from ...core.errors import InputError
from ...host.files import write_json, write_text
from ...host.user_files import Record, as_record, read_records
from ..abilities import Provenance, StoredAnswer


def read_predictions(path: Path) -> dict[str, list[StoredAnswer]]:
    """Read the patches by instance id. A repeated id is a further answer."""
    answers: dict[str, list[StoredAnswer]] = {}
    for prediction in _predictions(path):
        instance = prediction.text("instance_id").strip()
        if "model_patch" not in prediction.fields:
            raise InputError(f"{prediction.where}: a prediction needs a 'model_patch', which may be empty or null.")
        patch = prediction.optional_text("model_patch") or ""
        answers.setdefault(instance, []).append(StoredAnswer(Answer(patch, patch)))
    return answers


def export(name: str, attempts: Sequence[tuple[Attempt, Answer]], folder: Path, provenance: Provenance) -> list[Path]:
    """Write the attempts of each number as one run of upstream's, which takes one patch for a task."""
    numbers = sorted({attempt.slot.number for attempt, _ in attempts})
    written = []
    for number in numbers:
        # An answer that was not graded here must not be graded there.
        patches = {
            each.slot.task: (each, "" if answer.failure else answer.solution)
            for each, answer in attempts
            if each.slot.number == number
        }
        written += _write_run(name if numbers == [1] else f"{name}-run{number}", number, patches, folder, provenance)
    return written


def _predictions(path: Path) -> Iterator[Record]:
    for record in read_records(path):
        if "instance_id" in record.fields or not all(isinstance(each, dict) for each in record.fields.values()):
            yield record
            continue
        for instance, value in record.fields.items():
            prediction = as_record({"instance_id": instance, **value}, f"{path}, {instance!r}")
            if prediction.text("instance_id") != instance:
                raise InputError(f"{prediction.where}: its 'instance_id' is another. Correct one of the two.")
            yield prediction


def _write_run(
    run_id: str, number: int, patches: Mapping[str, tuple[Attempt, str]], folder: Path, provenance: Provenance
) -> list[Path]:
    model = re.sub(r"[^\w.+@-]|^\.", "_", provenance.model.replace("/", "__"))[:150]
    predictions, report = folder / f"{model}.{run_id}.jsonl", folder / f"{model}.{run_id}.json"
    logs = folder / "logs" / "run_evaluation" / run_id / model
    rows = (
        {"instance_id": id, "model_name_or_path": provenance.model, "model_patch": patch}
        for id, (_, patch) in patches.items()
    )
    write_text(predictions, "".join(json.dumps(row) + "\n" for row in rows))
    graded = {id: attempt for id, (attempt, patch) in patches.items() if patch}
    for id, attempt in graded.items():
        write_text(logs / id / "patch.diff", patches[id][1])
        write_json(logs / id / "report.json", {id: _task_report(attempt)})

    errors = {slot.task for slot in provenance.errors if slot.number == number}
    resolved = {id for id, attempt in graded.items() if attempt.status == "passed"}
    groups = {
        "submitted": patches.keys(),
        "completed": graded.keys(),
        "resolved": resolved,
        "unresolved": graded.keys() - resolved,
        "empty_patch": patches.keys() - graded.keys(),
        "error": errors,
        "infra_failure": errors,
        "ambiguous_failure": set(),
    }
    figures = {
        "total_instances": provenance.size,
        **{f"{group}_instances": len(ids) for group, ids in groups.items()},
        **{f"{group}_ids": sorted(ids) for group, ids in groups.items()},
        "incomplete_ids": sorted(set(provenance.selected) - patches.keys() - errors),
        "failure_reasons": {},
        "schema_version": 2,
    }
    write_json(report, figures)
    return [predictions, report, *([logs] if graded else [])]


def _task_report(attempt: Attempt) -> dict[str, object]:
    details = attempt.grade.details if attempt.grade else {}
    report: dict[str, object] = {
        "patch_is_None": False,
        "patch_exists": True,
        "patch_successfully_applied": bool(details.get("has_results")),
        "resolved": attempt.status == "passed",
        "infra_failure": False,
    }
    if details.get("has_results"):
        report["tests_status"] = {
            "FAIL_TO_PASS": {"success": details["fixed"], "failure": details["not_fixed"]},
            "PASS_TO_PASS": {"success": details["kept"], "failure": details["broken"]},
            "FAIL_TO_FAIL": {"success": [], "failure": []},
            "PASS_TO_FAIL": {"success": [], "failure": []},
        }
    return report
