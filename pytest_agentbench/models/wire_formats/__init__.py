"""The three wire formats. Each translates to and from messages in the Chat Completions style."""

from typing import Any

from ...core.transcript import Message
from .base import Json, WireFormat
from .chat import Chat
from .messages import Messages
from .responses import Responses, joined

WIRE_FORMATS: dict[str, WireFormat] = {"chat": Chat(), "responses": Responses(), "messages": Messages()}


def wire_format_of(response: Json) -> WireFormat | None:
    return next((wire_format for wire_format in WIRE_FORMATS.values() if wire_format.recognises(response)), None)


def conversation_of(items: list[Json]) -> list[Message]:
    """Read a conversation in any of the wire formats. The keys of each item show which format it is in."""
    return joined([message for item in items for message in _wire_format_of_item(item).read_item(item)])


def as_json(value: Any) -> Any:
    """Convert an SDK's objects to plain data, at any depth."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True, warnings=False)
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)


def _wire_format_of_item(item: Json) -> WireFormat:
    if "role" not in item:
        return WIRE_FORMATS["responses"]
    in_blocks = isinstance(item.get("content"), list) and not {"tool_calls", "tool_call_id"} & item.keys()
    return WIRE_FORMATS["messages" if in_blocks else "chat"]
