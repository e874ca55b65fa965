"""The official results folder, ``<incident>/run-NN/``. A stored run's ``distdebug`` folder is one too."""

import os
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from ...core.attempt import Answer, Attempt
from ...core.errors import InputError
from ...core.usage import Usage
from ...host.user_files import read_record, read_text
from ..abilities import StoredAnswer
from . import diagnosis, logs

TRAJECTORY, STATS = "trajectory.json", "session_stats.json"
_LOGS = {"codex_exec.log": logs.from_codex, "opencode_cli.log": logs.from_opencode}
_SLOT = re.compile(r"run-[0-9]+")


def slots(results: Path, name: str) -> list[Path]:
    found = [path for path in (results / name).glob("run-*") if _SLOT.fullmatch(path.name) and path.is_dir()]
    return sorted(found, key=lambda path: int(path.name.removeprefix("run-")))


def read_diagnosis(slot: Path) -> Answer | None:
    if not (slot / diagnosis.FILE).is_file():
        return None
    try:
        text = read_text(slot / diagnosis.FILE)
    except InputError as error:
        if not os.access(slot / diagnosis.FILE, os.R_OK):
            raise
        return Answer(failure=f"the diagnosis is invalid: {error}")
    return diagnosis.checked(text, text, verbatim=True)


def read_trajectory(slot: Path) -> dict[str, Any] | None:
    if (slot / TRAJECTORY).is_file():
        return read_record(slot / TRAJECTORY).fields
    for name, convert in _LOGS.items():
        if (slot / name).is_file():
            prompt = _lenient_text(slot / "prompt.txt") if (slot / "prompt.txt").is_file() else ""
            opening = [{"role": "system", "content": ""}, {"role": "user", "content": prompt}]
            return {"messages": [*opening, *convert(_lenient_text(slot / name))]}
    return None


def read_stats(slot: Path) -> dict[str, Any]:
    return read_record(slot / STATS).fields if (slot / STATS).is_file() else {}


def session_stats(attempt: Attempt) -> dict[str, Any]:
    """Describe an attempt as the official runner does, with the keys in its order."""
    usage = attempt.usage or Usage()
    counts = {
        "api_calls": usage.calls,
        "input_tokens": usage.input_tokens,
        "input_cached_tokens": usage.cached_tokens,
        "output_tokens": usage.output_tokens,
        "output_reasoning_tokens": usage.reasoning_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
    return {
        "duration_seconds": attempt.seconds,
        **(counts if attempt.usage else dict.fromkeys(counts)),
        "cost": attempt.cost,
        "failed_reason": None if attempt.grade or attempt.status == "passed" else attempt.explanation,
    }


def read_answers(results: Path, names: Iterable[str]) -> dict[str, list[StoredAnswer]]:
    """Read each incident's answers. Valid ones come first, as in the official selection, and failures follow."""
    if not results.is_dir():
        raise InputError(f"{results} is not a folder. Name the one that holds <incident>/run-NN/, unpacked.")
    answers = {}
    for name in names:
        found = [answer for slot in slots(results, name) if (answer := _answer(slot))]
        answers[name] = sorted(found, key=lambda stored: bool(stored.answer.failure))
    return answers


def _answer(slot: Path) -> StoredAnswer | None:
    answer = read_diagnosis(slot)
    if answer is None:
        ours = slot / "attempt.json"
        if not (slot / STATS).is_file() or (ours.is_file() and read_record(ours).fields.get("score") is None):
            return None  # It was interrupted, or the fault was not the agent's.
        reason = read_stats(slot).get("failed_reason") or ""
        answer = Answer(failure=f"the replayed attempt left no {diagnosis.FILE}\n\n{reason}".strip(), cause="no_answer")
    return StoredAnswer(answer, partial(read_trajectory, slot))


def _lenient_text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")
