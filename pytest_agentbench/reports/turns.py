"""Splits messages into turns that a person can read.

A replayed trajectory was written by others, so a message may have any shape.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from ..core.usage import Usage
from .amounts import duration, price, tokens


@dataclass(frozen=True)
class Turn:
    kind: Literal["request", "reply", "reasoning", "call", "result", "gap"]
    label: str
    text: str
    #: The number of the step that it belongs to. Each message of the agent begins one.
    step: int = 0
    #: What a model's call or a command took, in short phrases. A call's are on the first turn of its step.
    facts: Sequence[str] = ()
    #: Whether it is the result of a command that timed out, or ended with a status other than 0.
    failed: bool = False


@dataclass(frozen=True)
class ShownConversation:
    title: str
    turns: Sequence[Turn]


def turns(messages: Iterable[object]) -> list[Turn]:
    found, step = [], 0
    for message in messages:
        if isinstance(message, dict) and (own := list(_turns(message))):
            step += message.get("role") == "assistant"
            own[0] = replace(own[0], facts=_facts(as_object(message.get("extra"))))
            found += [replace(turn, step=step) for turn in own]
    return found


def _facts(extra: dict[str, Any]) -> list[str]:
    facts = []
    if counts := as_object(extra.get("usage")):
        usage = Usage(**{each.name: counts[each.name] for each in fields(Usage) if _is_amount(counts.get(each.name))})
        facts += [price(usage.cost if _is_amount(counts.get("cost")) else None), tokens(usage)]
    if _is_amount(extra.get("seconds")):
        facts.append(duration(extra["seconds"]))
    return facts


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < 1e15


def _turns(message: dict[str, Any]) -> Iterator[Turn]:
    role, text = str(message.get("role") or message.get("type") or "message"), as_text(message.get("content"))
    if role == "tool":
        yield _result(text, as_object(message.get("extra")))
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


def _result(text: str, extra: dict[str, Any]) -> Turn:
    result = as_object(text)
    ending = result | extra  # The text may be what the agent showed its model, in words of its own.
    label = "timed out" if ending.get("timed_out") else f"exit {code}" if (code := ending.get("returncode")) else ""
    plain = text == "{}" or ("output" in result and result.keys() <= {"output", "returncode", "timed_out"})
    return Turn("result", label or "result", as_text(result.get("output")) if plain else text, failed=bool(label))


def as_object(value: object) -> dict[str, Any]:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


def as_text(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(as_text(part.get("text", part) if isinstance(part, dict) else part) for part in content)
    return content if isinstance(content, str) else "" if content is None else json.dumps(content, ensure_ascii=False)
