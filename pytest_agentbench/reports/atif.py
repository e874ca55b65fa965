"""Writes a stored run's trajectories in ATIF, the Agent Trajectory Interchange Format that Harbor defines.

Its readers refuse unknown keys, so ours go under ``extra``. A replayed trajectory was written by others, so a message
may have any shape.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.attempt import Attempt, Trajectory
from ..core.hashing import digest
from ..core.usage import AGENT, UNNAMED_MODEL, total
from ..host.files import write_json
from ..host.text import encodable, map_strings
from ..results.agent_record import recorded_spec
from ..results.store import StoredRun
from .turns import as_object, as_text

_VERSION = "ATIF-v1.8"
_SOURCES = {"system": "system", "developer": "system", "assistant": "agent"}
#: ATIF's name for each figure of a ``Usage``.
_METRICS = {
    "prompt_tokens": "input_tokens",
    "completion_tokens": "output_tokens",
    "cached_tokens": "cached_tokens",
    "cost_usd": "cost",
}

_Json = dict[str, Any]


def export_trajectories(run: StoredRun, folder: Path) -> list[Path]:
    """Write a file for each attempt in which the agent was called, whatever its status."""
    written = []
    for attempt in (each for name in run.manifest.benchmarks for each in run.attempts(name)):
        trajectory = run.trajectory(attempt.slot) or run.flagged_trajectory(attempt.slot) or {}
        if steps := steps_of(trajectory.get("messages")):
            path = folder / run.folder_of(attempt.slot).relative_to(run.folder) / "agent" / "trajectory.json"
            write_json(path, map_strings(_document(run, attempt, trajectory, steps), encodable))
            written.append(path)
    return written


def steps_of(messages: object) -> list[_Json]:
    """Turn messages into steps. ATIF has no role for tools, so a result joins the step that made its call."""
    steps: list[_Json] = []
    callers: dict[str, _Json] = {}
    last_of_agent = None
    for message in _objects(messages):
        role, text = as_text(message.get("role")), as_text(message.get("content"))
        if role == "tool" and last_of_agent:
            call = as_text(message.get("tool_call_id"))
            result = {"source_call_id": call, "content": text} if call in callers else {"content": text}
            callers.get(call, last_of_agent).setdefault("observation", {"results": []})["results"].append(result)
        elif text or role != "system":
            step: _Json = {"step_id": len(steps) + 1, "source": _SOURCES.get(role, "user"), "message": text}
            if role == "assistant":
                step |= _agent_fields(message)
                callers |= {call["tool_call_id"]: step for call in step.get("tool_calls", [])}
                last_of_agent = step
            steps.append(step)
    return steps


def _document(run: StoredRun, attempt: Attempt, trajectory: Trajectory, steps: list[_Json]) -> _Json:
    record, slot = run.manifest.agent, attempt.slot
    agent = {"name": recorded_spec(record["spec"]), "version": record["source"] or "unknown"}
    if len(models := {step["model_name"] for step in steps if "model_name" in step}) == 1:
        agent["model_name"] = models.pop()
    usage = total(run.calls(slot), AGENT)
    totals = {f"total_{name}": value for name, value in _metrics(vars(usage)).items()} if usage.calls else {}
    extra = {"benchmark": slot.benchmark, "task": slot.task, "attempt": slot.number}
    extra |= {"status": attempt.status, "score": attempt.score, "cause": attempt.cause}
    if info := _strict_object(json.dumps(trajectory.get("info"))):
        extra["info"] = info
    return {
        "schema_version": _VERSION,
        "session_id": digest(run.manifest.started, record, slot),
        "agent": agent,
        "steps": steps,
        "final_metrics": {**totals, "total_steps": len(steps)},
        "extra": extra,
    }


def _agent_fields(message: _Json) -> _Json:
    extra = as_object(message.get("extra"))
    model = as_text(extra.get("model"))
    fields = {
        "model_name": None if model == UNNAMED_MODEL else model,
        "reasoning_content": as_text(message.get("reasoning_content")),
        "tool_calls": [_tool_call(call) for call in _objects(message.get("tool_calls"))],
        "metrics": _metrics(as_object(extra.get("usage"))),
    }
    return {name: value for name, value in fields.items() if value}


def _tool_call(call: _Json) -> _Json:
    function = as_object(call.get("function"))
    text = as_text(function.get("arguments", "{}"))
    arguments = _strict_object(text)
    return {
        "tool_call_id": as_text(call.get("id")),
        "function_name": as_text(function.get("name")),
        "arguments": {"raw": text} if arguments is None else arguments,
    }


def _metrics(usage: _Json) -> _Json:
    return {theirs: usage[ours] for theirs, ours in _METRICS.items() if type(usage.get(ours)) in (int, float)}


def _strict_object(text: str) -> _Json | None:
    """Parse a JSON object, unless it holds what only Python reads, such as NaN or half a surrogate pair."""
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
        return value if isinstance(value, dict) else None
    return None


def _objects(items: object) -> Iterable[_Json]:
    return (item for item in items if isinstance(item, dict)) if isinstance(items, list) else ()
