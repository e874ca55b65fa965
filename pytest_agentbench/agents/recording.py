"""``workspace.record``, by which an agent reports a call that we cannot see, or states the cost of one we saw."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..core.usage import UNNAMED_MODEL, total
from ..models.wire_formats import ConversationReader, as_json, wire_format_of
from ..models.wire_formats.base import Json, Reply
from .interception import forks, routing
from .interception.own_calls import OwnCalls, SeenCall
from .statement import Statement


class Recorder:
    """Serves ``workspace.record`` during one try."""

    def __init__(self, calls: OwnCalls) -> None:
        self._calls = calls
        self._conversation = ConversationReader()

    def __call__(
        self,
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
        statement = Statement(
            body={} if response is None else _as_body(response),
            is_whole=not isinstance(response, str | None),
            model=str(model) if model else None,
            cost=None if cost is None else _amount("cost", cost),
            counts={name: int(_amount(name, value)) for name, value in given.items() if value is not None},
        )
        if forks.in_a_child():
            forks.call_parent(_record_for_child, statement, as_json(messages))
        else:
            self.record(statement, messages)

    def record(self, statement: Statement, messages: Sequence[object] | str | None) -> None:
        if statement.reports_a_call:
            self._report(statement, messages)
        elif messages is not None:
            self._store(messages, None)
        else:
            self._calls.caller.meter.check()

    def _report(self, statement: Statement, messages: Sequence[object] | str | None) -> None:
        calls = self._calls
        name = statement.model or str(statement.body.get("model") or UNNAMED_MODEL)
        result = statement.assessed(name, calls.pricing)
        with calls.lock:
            if meant := statement.calls_meant(result, calls.seen):
                self._correct(meant, statement, result.reply)
                return
        if messages is not None:
            self._store(messages, result.reply)
        if statement.body:  # A fault is not raised, because the agent may look at the response itself and call again.
            calls.note_ending(result.fault, name)
        if result.billed:
            is_an_answer = statement.body and not result.fault
            calls.caller.charge_unseen(result.billed, result.reply.message if is_an_answer else None)

    def _correct(self, meant: list[SeenCall], statement: Statement, reply: Reply) -> None:
        """Take the agent's word for what these calls cost together. Without a cost, it only fills in an unknown one."""
        *earlier, last = meant
        last.is_recorded = True
        for each in earlier:
            each.is_covered = True
        known = total(each.call for each in meant)
        if known.input_tokens:
            reply = replace(reply, usage=replace(known, cost=None))
        stated = statement.priced(reply, statement.model or last.call.model, self._calls.pricing).usage
        if stated.cost is None or (statement.cost is None and known.cost is not None):
            return
        corrected = [replace(each.call.usage, cost=0.0) for each in earlier]
        corrected.append(replace(last.call.usage if known.input_tokens else stated, cost=stated.cost))
        for each, usage in zip(meant, corrected, strict=True):
            old, each.call = each.call, replace(each.call, usage=usage)
            self._calls.caller.meter.correct(old, each.call)

    def _store(self, messages: Sequence[object] | str, reply: Reply | None) -> None:
        """Add the messages that were sent, without the reply if the agent has already appended it to them."""
        sent: list[object] = [{"role": "user", "content": messages}] if isinstance(messages, str) else list(messages)
        with self._calls.lock:
            conversation = self._conversation.read(sent)
        keys = ("role", "content", "tool_calls")
        if reply and conversation and all(conversation[-1].get(key) == reply.message.get(key) for key in keys):
            conversation = conversation[:-1]
        if transcript := self._calls.caller.transcript:
            transcript.add_conversation(conversation)


def _record_for_child(statement: Statement, messages: Sequence[object] | str | None) -> None:
    if calls := routing.latest_calls():
        Recorder(calls).record(statement, messages)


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


def _amount(name: str, value: float) -> float:
    if isinstance(value, bool | str) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a number of 0 or more, not {value!r}.")
    return float(value)
