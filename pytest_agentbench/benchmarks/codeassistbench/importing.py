"""Reading the answers in the original's result files."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...core.attempt import Answer
from ...core.errors import InputError
from ...host.user_files import Record, read_records
from .conversation import MAINTAINER, USER, Dialogue
from .dataset import ChatTask
from .edits import edits_in
from .issue import project_of

# A folder may have the same answers in several kinds of file. The first kind has the most about them.
_FILES = ["generation_results_*.jsonl*", "*responses_*_batch_*.jsonl*", "evaluation_results_*.jsonl*"]
# What the original stores as the maintainer's message when a call of its model has failed.
_FAILED_CALL = re.compile(r"Error: Failed to get proper|ERROR_INPUT_TOO_LONG|Based on .{,150} due to error: ")


def read_answers(path: Path, tasks: Sequence[ChatTask]) -> dict[str, list[Answer]]:
    """Read the answers by task id, passing over rows that ended in an error or belong to none of these tasks."""
    files = next(filter(None, (sorted(path.rglob(name)) for name in _FILES)), []) if path.is_dir() else [path]
    titled: dict[str, list[ChatTask]] = defaultdict(list)
    for task in tasks:
        titled[task.issue.title].append(task)
    answers: dict[str, list[Answer]] = {}
    for row in (row for file in files for row in read_records(file) if "issue_id" in row.fields):
        text = row.optional_text("final_answer" if "final_answer" in row.fields else "final_response")
        if text is None or row.fields.get("error") or _FAILED_CALL.match(text):
            continue
        if owners := _owners(row, titled[(row.optional_text("question_title") or "").strip()]):
            # The rows of an issue that the data has twice look alike, so they take turns.
            owner = min(owners, key=lambda task: len(answers.get(task.id, [])))
            answers.setdefault(owner.id, []).append(_dialogue(row, owner, text).answer(text))
    return answers


def _owners(row: Record, titled: Sequence[ChatTask]) -> list[ChatTask]:
    """Find the tasks that a row may belong to.

    Its ``issue_id`` is only a number, and its ``original_metadata`` may be that of another project's issue.
    """
    project, number = project_of(row.optional_text("repository") or "").lower(), str(row.fields["issue_id"])
    same = [
        task
        for task in titled
        if project in ("", task.issue.project.lower())
        and number in (task.issue.number, task.issue.given_id, str(task.issue.record.get("id")), task.id)
    ]
    named = [task for task in same if task.id == row.fields.get("task_id")]
    return named or [task for task in same if task.issue.language == row.fields.get("language")] or same


def _dialogue(row: Record, task: ChatTask, text: str) -> Dialogue:
    fields = {**_mapping(row.fields.get("generation_metadata")), **row.fields}
    history = fields.get("conversation_history") or []
    if not isinstance(history, list) or not all(isinstance(_mapping(each).get("content"), str) for each in history):
        raise InputError(f"{row.where}: 'conversation_history' must be a list of objects with 'role' and 'content'.")
    rounds, about = fields.get("total_conversation_rounds"), _mapping(fields.get("processing_metadata"))
    user, limit = _mapping(about.get("agent_model_mapping")).get(USER), about.get("max_conversation_rounds")
    dialogue = Dialogue(
        rounds=rounds if isinstance(rounds, int) else None,
        status=str(fields.get("satisfaction_status") or "") or None,
        reason=str(fields.get("satisfaction_reason") or ""),
        user=user if isinstance(user, str) else None,
        limit=limit if isinstance(limit, int) else None,
    )
    for each in history:
        dialogue.add(USER if each.get("role") == USER else MAINTAINER, each["content"])
    if task.issue.dockerfile:
        dialogue.edits = edits_in([each["content"] for each in dialogue.history if each["role"] != USER] or [text])
    return dialogue


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
