"""The three wire formats. Each translates to and from messages in the Chat Completions style."""

from typing import Any

from ...core.transcript import Message
from .base import Json, Style
from .chat import Chat
from .messages import Messages
from .responses import Responses, joined

STYLES: dict[str, Style] = {"chat": Chat(), "responses": Responses(), "messages": Messages()}


def style_of(response: Json) -> Style | None:
    return next((style for style in STYLES.values() if style.recognises(response)), None)


def conversation_of(items: list[Json]) -> list[Message]:
    """Messages in any of the formats, which differ only in what the other two do not have."""
    return joined([message for item in items for message in _style_of_item(item).read_item(item)])


def as_json(value: Any) -> Any:
    """An SDK's objects as plain data, at any depth."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True, warnings=False)
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)


def _style_of_item(item: Json) -> Style:
    if "role" not in item:
        return STYLES["responses"]
    in_blocks = isinstance(item.get("content"), list) and not {"tool_calls", "tool_call_id"} & item.keys()
    return STYLES["messages" if in_blocks else "chat"]
