"""The benchmark's own models, the judge and the user, and getting a checked reply out of one."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...core.errors import InfrastructureError
from ...core.transcript import Message
from ...core.usage import Usage
from ...host.text import shorten
from ...models.blame import OVERFLOW, ProviderFault
from ...models.json_reply import CHANCES, Objection, UnusableReply, ask_for_json
from ...models.meter import Meter
from ...models.model import Model, NamedModel
from ...models.wire_formats.base import Json, Reply, Tool

_THOUGHTS = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_PARTS = re.compile(r"([^{}]*)(\{.*\})([^{}]*)", re.DOTALL)
_FENCE = re.compile(r"```(json)?|\s", re.IGNORECASE)
_REMEDIES = {
    "judge": "Resume the run, or have another judge grade its conversations with --agent=replay:DIR.",
    "user": "Resume the run, or start a new one with another --agentbench-user.",
}


class Role:
    def __init__(self, name: str, named: NamedModel) -> None:
        self.name = name
        self.identity = named.identity
        self._named = named

    @property
    def model(self) -> Model:
        """Return the model, or raise ``InputError`` if its key is missing."""
        return self._named.model


class Speaker:
    """Calls a role's model within one attempt, and adds up what it uses."""

    def __init__(self, role: Role, meter: Meter) -> None:
        self.role = role
        self.usage = Usage(cost=None)
        self._meter = meter

    def say(self, messages: Sequence[Message], *, tools: Sequence[Tool] = (), schema: Json | None = None) -> Reply:
        reply = self.role.model.complete(messages, self._meter, tools=tools, schema=schema, role=self.role.name)
        self.usage += reply.usage or Usage(calls=1)
        return reply

    def fill_in(self, messages: Sequence[Message], schema: Json, objection: Objection) -> Json:
        """Ask for an object that fits the schema and meets no objection. The model gets two chances."""
        try:
            return ask_for_json(
                lambda conversation: self.say(conversation, schema=schema),
                messages,
                schema,
                extract=lambda text: _only_object(text, schema, material=messages[-1]["content"]),
                extra_keys=False,
                objection=objection,
            )
        except UnusableReply as unusable:
            self._meter.journal.withdraw(CHANCES)
            raise InfrastructureError(
                f"The {self.role.name}'s reply could not be used, twice: {unusable}. "
                f"{_REMEDIES[self.role.name]}\n\n{shorten(unusable.text, 4000)}"
            ) from None

    @contextmanager
    def dispensable(self) -> Iterator[None]:
        """Keep a call that is refused inside the block from voiding the agent's answer, which is already complete."""
        stopped = self._meter.stopped
        try:
            yield
        finally:
            self._meter.stopped = stopped


def overflowed(error: BaseException) -> bool:
    """Say whether this was raised because a request was longer than the model's context."""
    return isinstance(error.__cause__, ProviderFault) and error.__cause__.cause is OVERFLOW


def briefing(instructions: str, material: Json) -> list[Message]:
    """Build a role's opening messages. The material is sent as JSON, so that no text in it can pass for its end."""
    quoted = json.dumps(material, ensure_ascii=False, indent=1)
    return [{"role": "system", "content": instructions}, {"role": "user", "content": quoted}]


def _only_object(text: str, schema: Json, material: str) -> Json:
    """Read a reply that is one JSON object. A grade must not be taken from an object that the judge only quotes."""
    try:
        data: Json = json.loads(_unwrapped(_THOUGHTS.sub("", text), schema, material), object_pairs_hook=_once)
    except (json.JSONDecodeError, RecursionError):
        raise ValueError("it is not one JSON object") from None
    return data


def _unwrapped(text: str, schema: Json, material: str) -> str:
    """Strip the words around the object, unless the object may be a quotation or the words may overrule it."""
    if not (parts := _PARTS.fullmatch(text)):
        return text
    prose = parts[1] + parts[3]
    if _FENCE.sub("", prose):
        ratings = {word.lower() for each in schema["properties"].values() for word in each.get("enum", ())}
        rated = any(word.rpartition("_")[2] in prose.lower() for word in ratings)
        goes_on = re.match(r" *[,;a-z]", parts[3])
        if rated or goes_on or all(key in material for key in schema["required"]):
            return text
    return parts[2]


def _once(pairs: list[tuple[str, Any]]) -> Json:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("it has the same key twice")
    return dict(pairs)
