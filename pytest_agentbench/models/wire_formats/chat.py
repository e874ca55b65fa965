"""OpenAI's Chat Completions, which most other servers speak too."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ...core.transcript import Message, tool_call
from ...core.usage import Usage
from .base import (
    NATIVE,
    OUTPUT_LIMIT,
    Json,
    Reply,
    Tool,
    assistant,
    number,
    objects,
    part,
    plain,
    terms_of,
    text_of,
    tool_result,
)

_CUT_OFF = {"length": OUTPUT_LIMIT, "content_filter": "the provider's filter stopped it"}
_TEXTS = ["content", "reasoning_content", "reasoning", "refusal"]


class Chat:
    path = "chat/completions"

    def request(self, messages: Sequence[Message], tools: Sequence[Tool], schema: Json | None) -> Json:
        body: Json = {"messages": [message.get(NATIVE) or message for message in messages]}
        if tools:
            body["tools"] = [{"type": "function", "function": asdict(tool)} for tool in tools]
        if schema:
            described = {"name": "reply", "schema": schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        return body

    def send(self, client: Any, **body: Any) -> Any:
        return client.chat.completions.create(**body)

    def recognises(self, response: Json) -> bool:
        return isinstance(response.get("choices"), list)

    def read_reply(self, response: Json) -> Reply:
        choice = next(iter(objects(response.get("choices"))), {})
        native = {**part(choice, "message"), "role": "assistant"}
        native.pop("annotations", None)
        cut_off = _CUT_OFF.get(str(choice.get("finish_reason")))
        usage = _usage(part(response, "usage"))
        return Reply(self.read_item(native)[0], usage, cut_off, native, terms=terms_of(response))

    def read_request(self, body: Json) -> list[Message]:
        return [message for item in objects(body.get("messages")) for message in self.read_item(item)]

    def read_item(self, item: Json) -> list[Message]:
        if item.get("role") == "tool":
            return [tool_result(item.get("tool_call_id"), item.get("content"))]
        if item.get("role") != "assistant":
            return [plain(item.get("role"), item.get("content"))]
        calls = []
        for call in objects(item.get("tool_calls")):
            function = part(call, "function")
            arguments = function.get("arguments", "")
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            calls.append(tool_call(str(call.get("id")), str(function.get("name")), text))
        reasoning = text_of(item.get("reasoning_content") or item.get("reasoning"))
        return [assistant(text_of(item.get("content") or item.get("refusal")), calls, reasoning)]

    def completes(self, event: Json) -> bool:
        return any(each.get("finish_reason") not in (None, "error") for each in objects(event.get("choices")))

    def assemble(self, events: Sequence[Json]) -> Json:
        message: Json = dict.fromkeys(_TEXTS, "")
        calls: dict[int, Json] = {}
        terms: dict[str, str] = {}
        usage, finish = None, None
        for event in events:
            terms |= terms_of(event)
            usage = event.get("usage") or usage
            for choice in (each for each in objects(event.get("choices")) if not each.get("index")):
                finish, delta = choice.get("finish_reason") or finish, part(choice, "delta")
                for key in _TEXTS:
                    message[key] += text_of(delta.get(key))
                for piece in objects(delta.get("tool_calls")):
                    call = calls.setdefault(number(piece, "index"), tool_call(str(piece.get("id")), "", ""))
                    for key in ("name", "arguments"):
                        call["function"][key] += text_of(part(piece, "function").get(key))
        choice = {"message": {**message, "tool_calls": list(calls.values())}, "finish_reason": finish}
        return {"choices": [choice], "usage": usage, **terms}


def _usage(usage: Json) -> Usage | None:
    if "prompt_tokens" not in usage:
        return None
    sent, cost = number(usage, "prompt_tokens"), usage.get("cost")
    # Gemini and xAI count reasoning in the total only, and bill it as output.
    output = max(number(usage, "completion_tokens"), number(usage, "total_tokens") - sent)
    unlisted = output - number(usage, "completion_tokens")
    return Usage(
        calls=1,
        input_tokens=sent,
        cached_tokens=number(usage, "prompt_tokens_details", "cached_tokens"),
        cache_write_tokens=number(usage, "prompt_tokens_details", "cache_write_tokens")
        or number(usage, "cache_creation_input_tokens"),
        output_tokens=output,
        reasoning_tokens=number(usage, "completion_tokens_details", "reasoning_tokens") or unlisted,
        cost=cost if isinstance(cost, int | float) and cost > 0 else None,
    )
