"""Google's generateContent. Agents' own clients speak it, and we only read it."""

import json
from collections.abc import Sequence

from ...core.transcript import Message, tool_call
from ...core.usage import Usage
from .base import OUTPUT_LIMIT, Json, Reply, assistant, number, objects, part, plain, text_of, tool_result


class GenerateContent:
    def recognises(self, response: Json) -> bool:
        return isinstance(response.get("candidates"), list) or "promptFeedback" in response

    def read_reply(self, response: Json) -> Reply:
        candidate = _first_candidate(response)
        message = _model_message(objects(part(candidate, "content").get("parts")))
        cut_off = OUTPUT_LIMIT if candidate.get("finishReason") == "MAX_TOKENS" else None
        usage = _usage(part(response, "usageMetadata"))
        return Reply(message, usage, cut_off, model=text_of(response.get("modelVersion")))

    def read_request(self, body: Json) -> list[Message]:
        system = part(body, "systemInstruction") or part(body, "system_instruction")
        messages = [plain("system", system.get("parts"))] if system else []
        for content in objects(body.get("contents")):
            parts = objects(content.get("parts"))
            if content.get("role") == "model":
                messages.append(_model_message(parts))
                continue
            results = _of_kind(parts, "functionResponse", "function_response")
            messages += [tool_result(each.get("name"), json.dumps(each.get("response"))) for each in results]
            if text_of(parts):
                messages.append(plain("user", parts))
        return messages

    def completes(self, event: Json) -> bool:
        return bool(_first_candidate(event).get("finishReason") or part(event, "promptFeedback").get("blockReason"))

    def assemble(self, events: Sequence[Json]) -> Json:
        response: Json = {}
        candidate: Json = {}
        parts: list[Json] = []
        for event in events:
            response |= event
            candidate |= _first_candidate(event)
            parts += objects(part(_first_candidate(event), "content").get("parts"))
        return {**response, "candidates": [{**candidate, "content": {"parts": parts}}]}


def _first_candidate(response: Json) -> Json:
    return next(iter(objects(response.get("candidates"))), {})


def _model_message(parts: list[Json]) -> Message:
    text = "".join(text_of(each.get("text")) for each in parts if not each.get("thought"))
    thoughts = "".join(text_of(each.get("text")) for each in parts if each.get("thought"))
    # A call has no id unless a client makes one up, so its name stands for it.
    calls = [
        tool_call(str(call.get("name")), str(call.get("name")), json.dumps(call.get("args", {})))
        for call in _of_kind(parts, "functionCall", "function_call")
    ]
    return assistant(text, calls, thoughts)


def _of_kind(parts: list[Json], *spellings: str) -> list[Json]:
    return [found for each in parts for key in spellings if (found := part(each, key))]


def _usage(usage: Json) -> Usage | None:
    if "promptTokenCount" not in usage:
        return None
    thoughts = number(usage, "thoughtsTokenCount")
    return Usage(
        calls=1,
        input_tokens=number(usage, "promptTokenCount") + number(usage, "toolUsePromptTokenCount"),
        cached_tokens=number(usage, "cachedContentTokenCount"),
        output_tokens=number(usage, "candidatesTokenCount") + thoughts,  # This API counts the two apart.
        reasoning_tokens=thoughts,
        cost=None,
    )
