"""Writing a run as the original's generation and evaluation files."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path

from ...core.attempt import Answer, Attempt
from ...host.files import write_text
from ...host.git import without_credentials
from ...host.user_files import Record
from ...models.wire_formats.base import Json
from .conversation import MAINTAINER, USER, Dialogue
from .issue import read_issue
from .judge import INCORRECT
from .user import SATISFIED


def export(attempts: Sequence[tuple[Attempt, Answer]], folder: Path, name: str, model: str) -> list[Path]:
    """Write two files for each number of attempt, since the original's files hold one row per issue."""
    files: dict[Path, list[Json]] = defaultdict(list)
    for attempt, answer in attempts:
        if "record" not in answer.details:  # The test never asked the agent.
            continue
        stem = f"{name}_{re.sub(r'[^A-Za-z0-9.-]+', '-', model)[:80]}_run{attempt.slot.number:02}"
        generation = _generation(attempt, answer, model)
        files[folder / "generation" / f"generation_results_{stem}.jsonl"].append(generation)
        files[folder / "evaluation" / f"evaluation_results_{stem}.jsonl"].append(_evaluation(attempt, generation))
    for path, rows in files.items():
        write_text(path, "".join(json.dumps(row) + "\n" for row in rows))
    return list(files)


def _generation(attempt: Attempt, answer: Answer, model: str) -> Json:
    record, dialogue = answer.details["record"], Dialogue.of(answer)
    issue = read_issue(Record(record, f"the stored answer to {attempt.slot.task}"))
    usage = {MAINTAINER: asdict(attempt.usage) if attempt.usage else None, USER: dialogue.usage}
    return {
        "task_id": attempt.slot.task,
        "issue_id": str(record.get("id") or issue.number or attempt.slot.task),
        "question_title": issue.title,
        "question_body": issue.body,
        "user": issue.author,
        "language": issue.language,
        "repository": without_credentials(issue.repository),
        "commit_sha": issue.commit,
        "final_answer": "" if answer.failure else answer.solution,
        "user_satisfied": dialogue.status == SATISFIED,
        "satisfaction_status": dialogue.status,
        "satisfaction_reason": dialogue.reason,
        "total_conversation_rounds": dialogue.rounds,
        "original_comment_count": len(issue.thread),
        "conversation_history": dialogue.history,
        "exploration_history": [],
        "exploration_log": "",
        "llm_call_counter": {role: used["calls"] for role, used in usage.items() if used},
        "prompt_cache": {role: _tokens(used) for role, used in usage.items() if used},
        "original_metadata": record,
        "processing_metadata": {
            "workflow": "generation_only",
            "timestamp": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "agent_model_mapping": {MAINTAINER: model, USER: dialogue.user},
            "max_conversation_rounds": dialogue.limit,
            "input_file": attempt.slot.benchmark,
            "language_filter": None,
        },
    }


def _evaluation(attempt: Attempt, generation: Json) -> Json:
    graded = attempt.grade.details if attempt.grade else {}
    row = {key: value for key, value in generation.items() if not key.startswith(("exploration_", "original_comment"))}
    moved = ("user_satisfied", "satisfaction_status", "satisfaction_reason", "total_conversation_rounds")
    row["generation_metadata"] = {key: row.pop(key) for key in moved}
    row["generation_metadata"]["generation_llm_calls"] = row.pop("llm_call_counter")
    about = row["processing_metadata"] = dict(row["processing_metadata"])
    about["agent_model_mapping"] = {**about["agent_model_mapping"], "judge": graded.get("judge")}
    about["workflow"] = "evaluation_iterative" if graded.get("repository") else "evaluation_only"
    used, notes = graded.get("usage"), graded.get("repository")
    row |= {
        "judgment": "",
        "verdict": INCORRECT,
        "key_issues": [attempt.reason],
        "alignment_score": None,
        "docker_results": graded.get("docker"),
        "llm_calls": {"judge": used["calls"]} if used else {},
        "prompt_cache": {"judge": _tokens(used)} if used else {},
        "is_iterative": bool(notes),
        "iterative_evaluation": {"iterations_completed": 1, "repository_exploration": notes} if notes else None,
    }
    if judgment := graded.get("judgment"):
        return row | {
            "judgment": json.dumps(judgment, ensure_ascii=False),
            "verdict": judgment["verdict"],
            "key_issues": judgment["key_issues"] + judgment["omissions"],
            "alignment_score": _alignment(judgment["conditions"]),
        }
    if attempt.status == "failed" and not attempt.answered:
        return row
    error = attempt.reason if attempt.status == "excluded" else "the test did not call the judge"
    about |= {"error_occurred": True, "error_message": error}
    del row["final_answer"]
    return row | {"verdict": "ERROR", "key_issues": [], "error": error}


def _alignment(conditions: list[Json]) -> Json | None:
    if not conditions:
        return None
    met = sum(each["met"] for each in conditions)
    rows = [{"number": each["number"], "satisfied": each["met"], "description": each["text"]} for each in conditions]
    return {"satisfied": met, "total": len(rows), "percentage": 100 * met / len(rows), "conditions": rows}


def _tokens(usage: Json) -> Json:
    sent, cached = usage["input_tokens"], usage["cached_tokens"]
    return {
        "input_tokens": sent,
        "output_tokens": usage["output_tokens"],
        "total_tokens": sent + usage["output_tokens"],
        "cache_read_tokens": cached,
        "cache_write_tokens": usage["cache_write_tokens"],
        "cache_hit_rate_percent": 100 * cached / sent if sent else 0.0,
        "cache_savings_usd": None,
    }
