"""The official summary of a results folder, and a run written out as such a folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...core.attempt import Attempt
from ...core.errors import InputError
from ...host.files import write_json, write_text
from ...host.run_folder import holds_run
from ..abilities import StoredAnswer
from . import diagnosis, results_folder
from .aggregation import ATTEMPTS, means
from .incident import Incident
from .metrics import SUMMARISED
from .scorers import scorer

_EFFORT = ["api_calls", "total_tokens", "cost"]


def official_summary(results: Path, incidents: Sequence[Incident], subset: str) -> dict[str, Any]:
    """Score each incident's first valid diagnoses afresh, without writing anything."""
    selected = {incident.name: _selected(results, incident) for incident in incidents}
    per_bug = {name: means(rows, SUMMARISED + _EFFORT) for name, rows in selected.items() if rows}
    return {
        "subset": subset,
        "attempts_per_bug": ATTEMPTS,
        "bugs_scored": len(per_bug),
        "incomplete_bugs": {name: len(rows) for name, rows in selected.items() if len(rows) < ATTEMPTS},
        "metrics": means(per_bug.values(), SUMMARISED + _EFFORT),
        "per_bug": per_bug,
    }


def export(attempts: Sequence[tuple[Attempt, StoredAnswer]], folder: Path) -> Path:
    """Write the files that the official tools know, and no others."""
    if holds_run(folder.parent):
        raise InputError(f"{folder} is part of a stored run. Choose another --output.")
    for attempt, stored in attempts:
        answer = stored.answer
        slot = folder / attempt.slot.task / f"run-{attempt.slot.number:02}"
        for name in (diagnosis.FILE, results_folder.TRAJECTORY):
            (slot / name).unlink(missing_ok=True)
        write_json(slot / results_folder.STATS, results_folder.session_stats(attempt))
        if answer.solution and not answer.failure:
            write_text(slot / diagnosis.FILE, answer.solution)
        if trajectory := stored.read_trajectory():
            write_json(slot / results_folder.TRAJECTORY, trajectory)
    return folder


def _selected(results: Path, incident: Incident) -> list[dict[str, float | None]]:
    rows: list[dict[str, float | None]] = []
    for slot in results_folder.slots(results, incident.name):
        answer = results_folder.read_diagnosis(slot) if len(rows) < ATTEMPTS else None
        if answer and not answer.failure:
            stats = results_folder.read_stats(slot)
            effort = {key: stats[key] for key in _EFFORT if isinstance(stats.get(key), int | float)}
            rows.append({**scorer().score(incident.gold, json.loads(answer.solution), answer.solution), **effort})
    return rows
