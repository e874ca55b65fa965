"""This module turns the event logs of Codex CLI and OpenCode into trajectories.

The leakage guard and the reports then need to read only one format.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

Message = dict[str, Any]

# Each kind of Codex item maps to the field that the model wrote, and to the fields that hold the result.
_CODEX_CALLS = {
    "command_execution": ("command", ["aggregated_output"]),
    "web_search": ("query", []),
    "mcp_tool_call": ("arguments", ["result", "error"]),
    "file_change": ("changes", []),
}


def from_codex(log: str) -> Iterator[Message]:
    items = {}
    for number, event in enumerate(_events(log)):
        if str(event.get("type")).startswith("item.") and isinstance(item := event.get("item"), dict):
            items[str(item.get("id", f"event {number}"))] = item  # Each update repeats the whole item.
    for item in items.values():
        kind = str(item.get("type"))
        if kind == "reasoning":
            yield _reasoning(item.get("text"))
        elif kind in ("agent_message", "todo_list"):
            yield _said(item.get("text") or item.get("items"))
        elif kind in _CODEX_CALLS:
            written, results = _CODEX_CALLS[kind]
            yield from _call(kind, item.get(written), [item.get(name) for name in results])
        else:
            yield {"role": "tool", "content": [value for key, value in item.items() if key not in ("type", "id")]}


def from_opencode(log: str) -> Iterator[Message]:
    for event in _events(log):
        part = event.get("part")
        if not isinstance(part, dict):
            continue
        kind = part.get("type")
        if kind == "reasoning":
            yield _reasoning(part.get("text"))
        elif kind == "text":
            yield _said(part.get("text"))
        elif kind == "tool" and isinstance(state := part.get("state"), dict):
            yield from _call(str(part.get("tool")), state.get("input"), [state.get("output"), state.get("error")])


def _events(log: str) -> Iterator[dict[str, Any]]:
    for line in log.split("\n"):
        with suppress(ValueError, RecursionError):
            if isinstance(event := json.loads(line), dict):
                yield event


def _reasoning(text: object) -> Message:
    return {"output": [{"type": "reasoning", "summary": text}]}


def _said(text: object) -> Message:
    return {"output": [{"type": "message", "content": text}]}


def _call(name: str, arguments: object, results: list[object]) -> Iterator[Message]:
    yield {"type": "function_call", "name": name, "arguments": arguments}
    for result in filter(None, results):
        yield {"type": "function_call_output", "output": result}
