"""The wire formats. Each translates to messages in the Chat Completions style."""

from typing import Any

from ...core.transcript import Message
from .base import Api, Json, WireFormat, objects
from .chat import Chat
from .messages import Messages
from .responses import Responses, joined

WIRE_FORMATS: dict[str, Api] = {"chat": Chat(), "responses": Responses(), "messages": Messages()}


def wire_format_of(response: Json) -> WireFormat | None:
    return next((wire_format for wire_format in WIRE_FORMATS.values() if wire_format.recognises(response)), None)


class ConversationReader:
    """Reads a conversation in any of the wire formats. The keys of each item show which format it is in.

    It is given the whole conversation after each turn, and converts only the items that are new.
    """

    def __init__(self) -> None:
        self._items: list[object] = []
        self._messages: list[Message] = []

    def read(self, items: list[object]) -> list[Message]:
        if items[: len(self._items)] != self._items:
            self._items, self._messages = [], []
        new = items[len(self._items) :]
        read = [message for item in objects(as_json(new)) for message in _wire_format_of_item(item).read_item(item)]
        self._messages = self._messages[:-1] + joined(self._messages[-1:] + read)
        # A dict is copied, since the agent may change it and send it again.
        self._items += [dict(item) if isinstance(item, dict) else item for item in new]
        return self._messages


def as_json(value: Any) -> Any:
    """Convert an SDK's objects to plain data, at any depth."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True, warnings=False)
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)


def _wire_format_of_item(item: Json) -> Api:
    if "role" not in item:
        return WIRE_FORMATS["responses"]
    in_blocks = isinstance(item.get("content"), list) and not {"tool_calls", "tool_call_id"} & item.keys()
    return WIRE_FORMATS["messages" if in_blocks else "chat"]
