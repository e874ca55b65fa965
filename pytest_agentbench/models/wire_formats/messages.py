"""Anthropic's Messages, also on Bedrock."""

import json
from collections.abc import Sequence
from contextlib import suppress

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
    without_nulls,
)

# The API demands this limit and has no default for it.
_MAX_TOKENS = 16_000
_CUT_OFF = {
    "max_tokens": OUTPUT_LIMIT,
    "model_context_window_exceeded": "it filled the model's context",
    "refusal": "the provider's filter stopped it",
}


class Messages:
    path = "messages"

    def request(self, messages: Sequence[Message], tools: Sequence[Tool], schema: Json | None) -> Json:
        turns: list[Json] = []
        for message in (each for each in messages if each["role"] != "system"):
            role = "assistant" if message["role"] == "assistant" else "user"
            if blocks := _blocks(message):
                if not turns or turns[-1]["role"] != role:
                    turns.append({"role": role, "content": []})
                turns[-1]["content"] += blocks
        body: Json = {"messages": turns, "max_tokens": _MAX_TOKENS}
        if system := "\n\n".join(message["content"] for message in messages if message["role"] == "system"):
            body["system"] = system
        if tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters} for tool in tools
            ]
        # This API caches only on request, and charges for it, which pays only if the conversation goes on.
        if tools or len(turns) > 1:
            last = turns[-1]["content"]
            last[-1] = {**last[-1], "cache_control": {"type": "ephemeral"}}
        if schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return body

    def recognises(self, response: Json) -> bool:
        return isinstance(response.get("content"), list)

    def read_reply(self, response: Json) -> Reply:
        blocks, usage = objects(response.get("content")), part(response, "usage")
        message = self.read_item({"role": "assistant", "content": blocks})[-1]
        long_lived = number(usage, "cache_creation", "ephemeral_1h_input_tokens")
        surcharged = {"cache_write_1h_tokens": long_lived} if long_lived else {}
        cut_off = _CUT_OFF.get(str(response.get("stop_reason")))
        native, model = list(map(without_nulls, blocks)), text_of(response.get("model"))
        return Reply(message, _usage(usage), cut_off, native, surcharged, terms_of(response), model)

    def read_request(self, body: Json) -> list[Message]:
        opening = [plain("system", body["system"])] if body.get("system") else []
        return opening + [message for item in objects(body.get("messages")) for message in self.read_item(item)]

    def read_item(self, item: Json) -> list[Message]:
        content = item.get("content")
        of_type: dict[str, list[Json]] = {}
        for block in objects(content):
            of_type.setdefault(str(block.get("type")), []).append(block)
        if item.get("role") == "assistant":
            calls = [
                tool_call(str(block.get("id")), str(block.get("name")), json.dumps(block.get("input")))
                for block in of_type.get("tool_use", [])
            ]
            thoughts = "\n".join(text_of(block.get("thinking")) for block in of_type.get("thinking", []))
            return [assistant(text_of(content), calls, thoughts)]
        results = [tool_result(each.get("tool_use_id"), each.get("content")) for each in of_type.get("tool_result", [])]
        return [*results, plain(item.get("role"), content)] if text_of(content) else results

    def completes(self, event: Json) -> bool:
        return event.get("type") == "message_stop"

    def assemble(self, events: Sequence[Json]) -> Json:
        response: Json = {"usage": {}}
        blocks: dict[int, Json] = {}
        for event in events:
            kind, delta = event.get("type"), part(event, "delta")
            # Counts are running totals, and the last event may leave some out.
            counts = part(part(event, "message"), "usage") or part(event, "usage")
            response["usage"].update({key: value for key, value in counts.items() if value is not None})
            if kind == "message_start":
                response["model"] = part(event, "message").get("model")
            elif kind == "message_delta":
                response["stop_reason"] = delta.get("stop_reason")
            elif kind == "content_block_start":
                blocks[number(event, "index")] = dict(part(event, "content_block"))
            elif kind == "content_block_delta":
                block = blocks.setdefault(number(event, "index"), {})
                for key in {"text", "thinking", "partial_json"} & delta.keys():
                    block[key] = text_of(block.get(key)) + text_of(delta[key])
        for block in blocks.values():
            with suppress(KeyError, ValueError):
                block["input"] = json.loads(block.pop("partial_json"))
        return {**response, "content": list(blocks.values())}


def _blocks(message: Message) -> list[Json]:
    if message["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}]
    blocks = message.get(NATIVE) or [{"type": "text", "text": message["content"]}]
    return [block for block in blocks if block.get("type") != "text" or block["text"].strip()]  # Blank text is refused.


def _usage(usage: Json) -> Usage | None:
    if "input_tokens" not in usage:
        return None
    read, written = number(usage, "cache_read_input_tokens"), number(usage, "cache_creation_input_tokens")
    return Usage(
        calls=1,
        input_tokens=number(usage, "input_tokens") + read + written,  # This API counts the three apart.
        cached_tokens=read,
        cache_write_tokens=written,
        output_tokens=number(usage, "output_tokens"),
        reasoning_tokens=number(usage, "output_tokens_details", "thinking_tokens"),
        cost=stated_cost(usage),
    )
