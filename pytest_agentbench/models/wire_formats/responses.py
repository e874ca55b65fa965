"""OpenAI's Responses."""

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


class Responses:
    path = "responses"

    def request(self, messages: Sequence[Message], tools: Sequence[Tool], schema: Json | None) -> Json:
        body: Json = {"input": [item for message in messages for item in _items(message)]}
        if tools:
            body["tools"] = [{"type": "function", **asdict(tool)} for tool in tools]
        if schema:
            body["text"] = {"format": {"type": "json_schema", "name": "reply", "schema": schema, "strict": True}}
        return body

    def recognises(self, response: Json) -> bool:
        return isinstance(response.get("output"), list)

    def read_reply(self, response: Json) -> Reply:
        output, cut_off = objects(response.get("output")), None
        if response.get("status") == "incomplete":
            reason = part(response, "incomplete_details").get("reason")
            cut_off = OUTPUT_LIMIT if reason == "max_output_tokens" else f"the provider gave the reason {reason}"
        message = next(iter(self._read(output)), assistant("", []))
        native = [with_valid_arguments(without_nulls(item)) for item in output]
        usage, model = _usage(part(response, "usage")), text_of(response.get("model"))
        return Reply(message, usage, cut_off, native, terms=terms_of(response), model=model)

    def read_request(self, body: Json) -> list[Message]:
        sent = body.get("input")
        opening = [plain("system", body["instructions"])] if body.get("instructions") else []
        return opening + ([plain("user", sent)] if isinstance(sent, str) else self._read(objects(sent)))

    def read_item(self, item: Json) -> list[Message]:
        kind = str(item.get("type"))
        if kind.endswith("_output"):
            return [tool_result(item.get("call_id"), item.get("output"))]
        if kind.endswith("_call"):
            arguments = item.get("arguments") or item.get("input") or item.get("action") or ""
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            return [assistant("", [tool_call(str(item.get("call_id")), str(item.get("name", kind)), text)])]
        if kind == "reasoning":
            return [assistant("", [], text_of(item.get("summary")) + text_of(item.get("content")))]
        return [plain(item["role"], item.get("content"))] if "role" in item else []

    def completes(self, event: Json) -> bool:
        return event.get("type") in ("response.completed", "response.incomplete")

    def assemble(self, events: Sequence[Json]) -> Json:
        last = next((event for event in reversed(events) if part(event, "response")), {})
        done = [event.get("item") for event in events if event.get("type") == "response.output_item.done"]
        response = part(last, "response")
        return {**response, "output": response.get("output") or done}

    def _read(self, items: list[Json]) -> list[Message]:
        return joined([message for item in items for message in self.read_item(item)])


def joined(messages: list[Message]) -> list[Message]:
    """Join consecutive messages of the model, since this API splits one turn into several items."""
    turns: list[Message] = []
    for message in messages:
        if turns and turns[-1]["role"] == message["role"] == "assistant":
            both = [turns.pop(), message]
            text, reasoning = (
                "\n".join(filter(None, (each.get(key) for each in both))) for key in ("content", "reasoning_content")
            )
            message = assistant(text, [call for each in both for call in each.get("tool_calls", [])], reasoning)
        turns.append(message)
    return turns


def _items(message: Message) -> list[Json]:
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}]
    if message["role"] == "assistant":
        written = [{"type": "output_text", "text": message["content"], "annotations": []}]
        return message.get(NATIVE) or [{"type": "message", "role": "assistant", "content": written}]
    return [{"role": message["role"], "content": message["content"]}]


def _usage(usage: Json) -> Usage | None:
    if "input_tokens" not in usage:
        return None
    return Usage(
        calls=1,
        input_tokens=number(usage, "input_tokens"),
        cached_tokens=number(usage, "input_tokens_details", "cached_tokens"),
        cache_write_tokens=number(usage, "input_tokens_details", "cache_write_tokens"),
        output_tokens=number(usage, "output_tokens"),
        reasoning_tokens=number(usage, "output_tokens_details", "reasoning_tokens"),
        cost=stated_cost(usage),
    )
