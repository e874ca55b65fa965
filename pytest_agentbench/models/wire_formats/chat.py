"""OpenAI's Chat Completions, which most other servers speak too."""

import json
from collections.abc import Sequence
from dataclasses import asdict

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
    stated_cost,
    terms_of,
    text_of,
    tool_result,
    with_valid_arguments,
    without_nulls,
)

_CUT_OFF = {"length": OUTPUT_LIMIT, "content_filter": "the provider's filter stopped it"}
#: The places in a response's usage where servers count the tokens that were read from their cache.
_CACHE_HITS = [
    ("prompt_tokens_details", "cached_tokens"),
    ("prompt_cache_hit_tokens",),
    ("cached_tokens",),
    ("cache_read_input_tokens",),
]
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

    def recognises(self, response: Json) -> bool:
        return isinstance(response.get("choices"), list)

    def read_reply(self, response: Json) -> Reply:
        choice = next(iter(objects(response.get("choices"))), {})
        native = {**without_nulls(part(choice, "message")), "role": "assistant"}
        native.pop("annotations", None)
        message = self.read_item(native)[0]
        if calls := objects(native.get("tool_calls")):
            native["tool_calls"] = [
                {**without_nulls(call), "function": with_valid_arguments(part(call, "function"))} for call in calls
            ]
        # Gemini adds a detail after a colon.
        cut_off = _CUT_OFF.get(str(choice.get("finish_reason")).partition(":")[0])
        usage = _usage(part(response, "usage"))
        return Reply(message, usage, cut_off, native, terms=terms_of(response), model=text_of(response.get("model")))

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
        return any(each.get("finish_reason") or each.get("error") for each in objects(event.get("choices")))

    def assemble(self, events: Sequence[Json]) -> Json:
        message: Json = dict.fromkeys(_TEXTS, "")
        calls: dict[int, Json] = {}
        terms: dict[str, str] = {}
        usage = model = finish = error = None
        for event in events:
            terms |= terms_of(event)
            usage, model = event.get("usage") or usage, event.get("model") or model
            for choice in (each for each in objects(event.get("choices")) if not each.get("index")):
                finish, delta = choice.get("finish_reason") or finish, part(choice, "delta")
                error = choice.get("error") or error
                for key in _TEXTS:
                    message[key] += text_of(delta.get(key))
                for piece in objects(delta.get("tool_calls")):
                    call = calls.setdefault(number(piece, "index"), tool_call(str(piece.get("id")), "", ""))
                    for key in ("name", "arguments"):
                        call["function"][key] += text_of(part(piece, "function").get(key))
        choice = {"message": {**message, "tool_calls": list(calls.values())}, "finish_reason": finish, "error": error}
        return {"choices": [choice], "usage": usage, "model": model, **terms}


def _usage(usage: Json) -> Usage | None:
    if "prompt_tokens" not in usage:
        return None
    sent = number(usage, "prompt_tokens")
    # Gemini and xAI count reasoning in the total only, and bill it as output.
    output = max(number(usage, "completion_tokens"), number(usage, "total_tokens") - sent)
    unlisted = output - number(usage, "completion_tokens")
    return Usage(
        calls=1,
        input_tokens=sent,
        cached_tokens=max(number(usage, *keys) for keys in _CACHE_HITS),
        cache_write_tokens=number(usage, "prompt_tokens_details", "cache_write_tokens")
        or number(usage, "cache_creation_input_tokens"),
        output_tokens=output,
        reasoning_tokens=number(usage, "completion_tokens_details", "reasoning_tokens") or unlisted,
        cost=stated_cost(usage),
    )
