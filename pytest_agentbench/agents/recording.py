"""``workspace.record``: a call that an agent made with its own client."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..core.usage import AGENT, Call, Usage
from ..models.prices import Pricing, Tariff
from ..models.wire_formats import as_json, conversation_of, style_of
from ..models.wire_formats.base import Reply, assistant, objects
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
) -> None:
    given = {
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "cached_tokens": cached_tokens,
        "reasoning_tokens": reasoning_tokens,
    }
    counts = {name: int(_amount(name, value)) for name, value in given.items() if value is not None}
    data = as_json(response)
    reply = _read(response, data)
    if messages is not None:
        sent = [{"role": "user", "content": messages}] if isinstance(messages, str) else as_json(list(messages))
        conversation = conversation_of(objects(sent))
        # The reply may have been appended to the list already.
        if response is not None and conversation and _same(conversation[-1], reply):
            conversation.pop()
        request.transcript.add_conversation(conversation)
    if response is None and cost is None and not counts:
        if messages is None:
            request.meter.check()
        return

    if counts:
        reply = replace(reply, usage=replace(reply.usage or Usage(calls=1, cost=None), **counts))
    name = model or (data.get("model") if isinstance(data, dict) else None) or "an unnamed model"
    if cost is None:
        usage = Tariff(name, pricing).priced(reply)
    else:
        usage = replace(reply.usage or Usage(calls=1), cost=_amount("cost", cost))
    call = Call(AGENT, name, usage)
    if response is not None:
        request.transcript.add_reply(reply.message, call)
    request.meter.settle(call)


def _read(response: object, data: object) -> Reply:
    if response is None or isinstance(response, str):
        return Reply(assistant(response or "", []), None)
    if not isinstance(data, dict) or not (style := style_of(data)):
        raise TypeError(
            f"record() takes a response of the OpenAI or Anthropic SDK, not {type(response).__name__}. For a stream, "
            "pass its final response. For another client, pass the reply's text, with cost= or model= and the tokens."
        )
    return style.read_reply(data)


def _same(message: dict[str, object], reply: Reply) -> bool:
    return all(message.get(key) == reply.message.get(key) for key in ("role", "content", "tool_calls"))


def _amount(name: str, value: float) -> float:
    if isinstance(value, bool | str) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a number of 0 or more, not {value!r}.")
    return float(value)
