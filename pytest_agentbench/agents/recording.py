"""``workspace.record``, by which a call that an agent made with its own client joins the call path."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..core.errors import InfrastructureError
from ..core.transcript import Message
from ..core.usage import UNNAMED_MODEL, Usage
from ..models.blame import ProviderReply
from ..models.call import Caller
from ..models.prices import Pricing, Tariff
from ..models.wire_formats import as_json, conversation_of, wire_format_of
from ..models.wire_formats.base import Json, Reply, assistant, objects
from .base import Request


def record(
    request: Request,
    pricing: Pricing | None,
    response: object = None,
    *,
    messages: Sequence[object] | str | None = None,
    model: str | None = None,
    cost: float | None = None,
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    cached_tokens: int | None = None,
    reasoning_tokens: int | None = None,
) -> InfrastructureError | None:
    """Charge and store a call. If the response reports a fault of the provider or the account, return that.

    It is not raised, because the agent may look at the response itself and call again.
    """
    given = {
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "cached_tokens": cached_tokens,
        "reasoning_tokens": reasoning_tokens,
    }
    counts = {name: int(_amount(name, value)) for name, value in given.items() if value is not None}
    stated_cost = None if cost is None else _amount("cost", cost)
    body = {} if response is None else _as_body(response)
    wire_format = wire_format_of(body)
    name = str(model or body.get("model") or UNNAMED_MODEL)

    def price(reply: Reply) -> Usage:
        if counts:
            reply = replace(reply, usage=replace(reply.usage or Usage(calls=1, cost=None), **counts))
        if stated_cost is None:
            return Tariff(name, pricing).priced(reply)
        return replace(reply.usage or Usage(calls=1), cost=stated_cost)

    if messages is not None:
        reply = wire_format.read_reply(body) if wire_format else None
        request.transcript.add_conversation(_conversation(messages, reply))

    caller = Caller(request.meter, request.transcript)
    if response is not None:
        result = caller.receive(ProviderReply(200, body), wire_format, name, price)
        request.meter.after_own_call(result.overdrawn)
        if result.fault and result.fault.is_outside:
            return InfrastructureError(str(result.fault.as_error(name)))
    elif counts or cost is not None:
        request.meter.after_own_call(caller.charge(name, price(Reply(assistant("", []), None))))
    elif messages is None:
        request.meter.check()
    return None


def _as_body(response: object) -> Json:
    """Turn an SDK's response back into the body that it came in. A text becomes a Chat Completions response."""
    if isinstance(response, str):
        return {"choices": [{"message": {"content": response}}]}
    body = as_json(response)
    if not isinstance(body, dict) or not (wire_format_of(body) or body.get("error") or body.get("object") == "error"):
        raise TypeError(
            f"record() takes a response of the OpenAI or Anthropic SDK, not {type(response).__name__}. For a stream, "
            "pass its final response. For another client, pass the reply's text, with cost= or model= and the tokens."
        )
    return body


def _conversation(messages: Sequence[object] | str, reply: Reply | None) -> list[Message]:
    """Read the messages that were sent, without the reply if the agent has already appended it to them."""
    sent = [{"role": "user", "content": messages}] if isinstance(messages, str) else as_json(list(messages))
    conversation = conversation_of(objects(sent))
    keys = ("role", "content", "tool_calls")
    if reply and conversation and all(conversation[-1].get(key) == reply.message.get(key) for key in keys):
        conversation.pop()
    return conversation


def _amount(name: str, value: float) -> float:
    if isinstance(value, bool | str) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a number of 0 or more, not {value!r}.")
    return float(value)
