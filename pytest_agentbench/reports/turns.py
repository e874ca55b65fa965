"""Splits messages into turns that a person can read.

A replayed trajectory was written by others, so a message may have any shape.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Turn:
    kind: Literal["request", "reply", "reasoning", "call", "result", "gap"]
    label: str
    text: str


@dataclass(frozen=True)
class ShownConversation:
    title: str
    turns: Sequence[Turn]


def turns(messages: Iterable[object]) -> list[Turn]:
    return [turn for message in messages if isinstance(message, dict) for turn in _turns(message)]


def _turns(message: dict[str, Any]) -> Iterator[Turn]:
    role, text = str(message.get("role") or message.get("type") or "message"), as_text(message.get("content"))
    if role == "tool":
        yield _result(text)
        return
    if reasoning := as_text(message.get("reasoning_content")):
        yield Turn("reasoning", "reasoning", reasoning)
    if text.strip():
        yield Turn("reply", "agent", text) if role == "assistant" else Turn("request", role, text)
    calls = message.get("tool_calls")
    for call in calls if isinstance(calls, list) else []:
        function = as_object(as_object(call).get("function"))
        yield Turn("call", str(function.get("name") or "tool"), _arguments(function.get("arguments")))


def _arguments(given: object) -> str:
    arguments = as_object(given)
    lines = [as_text(arguments["command"])] if "command" in arguments else []
    lines += [f"{name}: {as_text(value)}" for name, value in arguments.items() if name != "command"]
    return "\n".join(lines) or as_text(given)


def _result(text: str) -> Turn:
    result = as_object(text)
    if text != "{}" and ("output" not in result or result.keys() - {"output", "returncode", "timed_out"}):
        return Turn("result", "result", text)
    label = f"exit {result['returncode']}" if result.get("returncode") else "result"
    return Turn("result", "timed out" if result.get("timed_out") else label, as_text(result.get("output")))


def as_object(value: object) -> dict[str, Any]:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


def as_text(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(as_text(part.get("text", part) if isinstance(part, dict) else part) for part in content)
    return content if isinstance(content, str) else "" if content is None else json.dumps(content, ensure_ascii=False)
