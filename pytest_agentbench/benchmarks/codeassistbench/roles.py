"""The benchmark's own models, the judge and the user, and getting a checked reply out of one."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...core.errors import InfrastructureError
from ...core.transcript import Message
from ...core.usage import Usage
from ...host.text import shorten
from ...models.meter import Meter
from ...models.model import Model, NamedModel
from ...models.retrying import Failure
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
        """Raises InputError if its key is missing."""
        return self._named.model


class Speaker:
    """A role within one attempt."""

    def __init__(self, role: Role, meter: Meter) -> None:
        self.role = role
        self.usage = Usage(cost=None)
        self._meter = meter

    def say(self, messages: Sequence[Message], *, tools: Sequence[Tool] = (), schema: Json | None = None) -> Reply:
        reply = self.role.model.complete(messages, self._meter, tools=tools, schema=schema, role=self.role.name)
        self.usage += reply.usage or Usage(calls=1)
        return reply

    def fill_in(self, messages: Sequence[Message], schema: Json, objection: Callable[[Json], str | None]) -> Json:
        """A reply that fits the schema and meets no objection. It gets two chances."""
        material = messages[-1]["content"]
        for _ in range(2):
            reply = self.say(messages, schema=schema)
            try:
                data = _read(reply, schema, material)
            except ValueError as error:
                fault: str | None = str(error)
            else:
                if not (fault := objection(data)):
                    return data
            again = f"That reply cannot be used: {fault}. Send the whole JSON object again, and nothing else."
            said = reply.text.strip() or "(nothing)"
            messages = [*messages, {"role": "assistant", "content": said}, {"role": "user", "content": again}]
        raise InfrastructureError(
            f"The {self.role.name}'s reply could not be used, twice: {fault}. "
            f"{_REMEDIES[self.role.name]}\n\n{shorten(said, 4000)}"
        )

    @contextmanager
    def dispensable(self) -> Iterator[None]:
        """A call that is refused inside does not void the agent's answer, which was complete by then."""
        stopped = self._meter.stopped
        try:
            yield
        finally:
            self._meter.stopped = stopped


def overflowed(error: BaseException) -> bool:
    """Whether a model's provider raised this because the request was longer than the model's context."""
    return isinstance(error.__context__, Failure) and error.__context__.overflowed


def briefing(instructions: str, material: Json) -> list[Message]:
    """As JSON, no text in the material can pass for the end of it."""
    quoted = json.dumps(material, ensure_ascii=False, indent=1)
    return [{"role": "system", "content": instructions}, {"role": "user", "content": quoted}]


def _read(reply: Reply, schema: Json, material: str) -> Json:
    import jsonschema

    if reply.cut_off:
        raise ValueError(f"it was cut off, since {reply.cut_off}")
    text = _unwrapped(_THOUGHTS.sub("", reply.text), schema, material)
    try:
        data: Json = json.loads(text, object_pairs_hook=_once)
        jsonschema.validate(data, schema, jsonschema.Draft202012Validator)
    except (json.JSONDecodeError, RecursionError):
        raise ValueError("it is not one JSON object") from None
    except jsonschema.ValidationError as error:
        raise ValueError(f"at {error.json_path}, {shorten(error.message, 300)}") from None
    return data


def _unwrapped(text: str, schema: Json, material: str) -> str:
    """The object without the words around it, unless it may be a quotation, or they may overrule it."""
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
