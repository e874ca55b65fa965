"""What each wire format does. Whatever comes from a server or a program may lack any field."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ...core.errors import OverLimit
from ...core.transcript import Message
from ...core.usage import Usage

Json = dict[str, Any]
#: The key under which a message keeps the provider's own form of it, such as signed reasoning, to be sent back.
NATIVE = "native"


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class Reply:
    message: Message
    #: This is None if the server reported no usage. It has a cost only if the server named one.
    usage: Usage | None
    #: Why the reply is not whole, if it is not.
    cut_off: str | None = None
    native: Any = None
    #: Further counts that have a price of their own, under genai-prices' names.
    surcharged: dict[str, int] = field(default_factory=dict)
    #: What else changes the rates, such as the tier that served it.
    terms: dict[str, str] = field(default_factory=dict)
    #: The model that the response names, if any.
    model: str = ""

    @property
    def text(self) -> str:
        return self.message["content"] or ""

    @property
    def to_send_back(self) -> Message:
        return {**self.message, NATIVE: self.native}


class WireFormat(Protocol):
    """Reads requests and responses."""

    def recognises(self, response: Json) -> bool: ...

    def read_reply(self, response: Json) -> Reply: ...

    def read_request(self, body: Json) -> list[Message]: ...

    def completes(self, event: Json) -> bool:
        """Say whether this event of a stream ends the model's reply."""

    def assemble(self, events: Sequence[Json]) -> Json:
        """Build the response that a stream's events add up to."""


class Api(WireFormat, Protocol):
    """A wire format in which we also write requests of our own."""

    #: The path of a call, below the API's root.
    path: str

    def request(self, messages: Sequence[Message], tools: Sequence[Tool], schema: Json | None) -> Json:
        """Build a request's body, without the model. With a schema, it asks for JSON that fits the schema."""

    def read_item(self, item: Json) -> list[Message]:
        """Read one entry of a request's conversation."""


OUTPUT_LIMIT = "it reached the limit on output tokens"


def cut_off_error(reason: str) -> OverLimit:
    """Build the exception that ends an attempt whose last reply was cut off."""
    return OverLimit(f"the model's reply was cut off: {reason}", "refusal" if "filter" in reason else "limit")


def plain(role: object, content: object) -> Message:
    known = role if role in ("user", "assistant", "tool") else "system"
    return {"role": known, "content": text_of(content)}


def assistant(text: str, calls: list[Json], reasoning: str = "") -> Message:
    optional = {"tool_calls": calls, "reasoning_content": reasoning}
    return {"role": "assistant", "content": text, **{key: value for key, value in optional.items() if value}}


def tool_result(identifier: object, content: object) -> Message:
    return {"role": "tool", "tool_call_id": str(identifier), "content": text_of(content)}


def text_of(content: object) -> str:
    """Return the text of a message's content, which is a string or a list of parts."""
    if isinstance(content, str):
        return content
    texts = (part.get("text") or part.get("refusal") for part in objects(content))
    return "\n".join(text for text in texts if isinstance(text, str))


def objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def part(value: Json, key: str) -> Json:
    found = value.get(key)
    return found if isinstance(found, dict) else {}


def terms_of(response: Json) -> dict[str, str]:
    stated = {**response, **part(response, "usage")}
    return {key: stated[key] for key in ("service_tier", "speed") if isinstance(stated.get(key), str)}


def without_nulls(value: Json) -> Json:
    """Drop the null fields, which some servers write in a reply but refuse in a request."""
    return {key: item for key, item in value.items() if item is not None}


def with_valid_arguments(call: Json) -> Json:
    """Empty a tool call's arguments if they are not JSON, since some servers refuse a request that holds them."""
    try:
        if isinstance(call.get("arguments"), str):
            json.loads(call["arguments"])
    except (ValueError, RecursionError):
        return {**call, "arguments": "{}"}
    return call


def stated_cost(usage: Json) -> float | None:
    """Read the dollars that a server such as OpenRouter says a call cost."""
    amounts: list[Any] = [usage.get("cost")]
    if usage.get("is_byok"):  # With the user's own key, the cost is only a fee, and the provider bills the rest.
        amounts = [usage.get("cost") or 0, part(usage, "cost_details").get("upstream_inference_cost")]
    if all(isinstance(amount, int | float) for amount in amounts) and sum(amounts) > 0:
        return float(sum(amounts))
    return None


def number(value: Json, *keys: str) -> int:
    for key in keys[:-1]:
        value = part(value, key)
    found = value.get(keys[-1])
    return int(found) if isinstance(found, int | float) and 0 < found < 1e15 else 0
