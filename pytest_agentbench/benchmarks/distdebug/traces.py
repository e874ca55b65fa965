"""This module lists the texts in a trajectory, each with the scope that decides which leakage rules apply to it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

PROMPT, TOOL_OUTPUT = "prompt", "tool_output"
_COMMAND, _OUTPUT, _SUMMARY = "assistant_command", "assistant_output", "reasoning_summary"
# These fields are skipped, because ids and opaque tokens may hold an issue's number by chance.
_IGNORED = {"extra", "encrypted_content", "thought_signature", "signature", "id", "call_id", "tool_call_id"}


def scoped_texts(trajectory: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for index, message in enumerate(_objects(trajectory.get("messages"))):
        for scope, value in _parts(index, message):
            if text := _text(value):
                yield scope, text


def _parts(index: int, message: dict[str, Any]) -> Iterator[tuple[str, object]]:
    role, kind = message.get("role"), message.get("type")
    if kind == "function_call_output" or role == "tool" or (role == "user" and index > 1):
        yield TOOL_OUTPUT, [_result(message.get("output")), _result(message.get("content"))]
        return
    if role in ("system", "user"):
        yield PROMPT, message.get("content")
        return
    if role == "assistant":
        others = {key: value for key, value in message.items() if key not in ("role", "tool_calls", "function_call")}
        yield "assistant_reasoning", others
    elif role == "exit":
        yield _OUTPUT, [message.get("content"), _object(message.get("extra")).get("submission")]
    calls = [_object(call.get("function")) or call for call in _objects(message.get("tool_calls"))]
    for call in [*calls, _object(message.get("function_call")), message if kind == "function_call" else {}]:
        yield _COMMAND, _decoded(call.get("arguments"))
    yield _SUMMARY, _object(message.get("reasoning")).get("summary")
    for item in _objects(message.get("output")):
        if item.get("type") == "reasoning":
            yield _SUMMARY, [item.get("summary"), item.get("content")]
        elif item.get("type") == "function_call":
            yield _COMMAND, [_decoded(item.get("arguments")), item.get("name")]
        elif item.get("type") == "message":
            yield _OUTPUT, item.get("content")


def _result(value: object) -> object:
    decoded = _decoded(value)
    texts = (_object(decoded).get(key) for key in ("raw_output", "output"))
    return next((text for text in texts if isinstance(text, str)), decoded)


def _decoded(value: object) -> object:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _text(value: object) -> str:
    texts, pending = [], [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending += reversed([inner for key, inner in item.items() if key not in _IGNORED])
        elif isinstance(item, list):
            pending += reversed(item)
        elif isinstance(item, str) and item:
            texts.append(item)
    return "\n".join(texts)


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[dict[str, Any]]:
    return list(map(_object, value)) if isinstance(value, list) else []
