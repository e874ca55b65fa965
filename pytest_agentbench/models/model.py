"""A model that we call ourselves, for the built-in agent, a benchmark's roles and curation."""

import importlib.util
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

from ..core.errors import InfrastructureError, InputError
from ..core.transcript import Message, Transcript
from ..core.usage import AGENT
from .blame import Blame
from .call import Caller
from .endpoint import Endpoint
from .meter import Meter
from .senders import ModelRequest, SdkSender
from .wire_formats import WIRE_FORMATS
from .wire_formats.base import OUTPUT_LIMIT, Json, Reply, Tool, number

DEFAULT_TIMEOUT = 600.0
#: The waits between this many retries add up to two minutes, and so outlast a limit on requests per minute.
DEFAULT_RETRIES = 8
_CLAUDE = re.compile(r"claude-[a-z]+-(?P<major>\d+)(?:[-.](?P<minor>\d{1,2})(?!\d))?")


class NamedModel(Protocol):
    """A model as the user named it for some role. Either property raises ``InputError`` for a mistake in that."""

    @property
    def identity(self) -> str:
        """Return its name, with a hash of any settings that can change its replies."""

    @property
    def model(self) -> "Model":
        """Return the model, ready to be called. This needs its key."""


class Model:
    def __init__(
        self,
        endpoint: Endpoint,
        arguments: Mapping[str, Any] | None = None,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        retries: int = DEFAULT_RETRIES,
    ) -> None:
        """Set up a model whose every request also carries ``arguments``, under the names that its API uses."""
        if endpoint.provider == "bedrock" and not importlib.util.find_spec("boto3"):
            raise InputError("Bedrock needs boto3. Run `pip install 'pytest-agentbench[bedrock]'`.")
        self.endpoint = endpoint
        self._wire_format = WIRE_FORMATS[endpoint.apis[0]]
        self._arguments = dict(arguments or {})
        self.turns_thinking_on = False
        if endpoint.apis[0] == "messages" and "reasoning_effort" in self._arguments:
            self._arguments["output_config"] = {"effort": self._arguments.pop("reasoning_effort")}
            # On several of these models, an effort alone leaves thinking off.
            self.turns_thinking_on = _thinks_adaptively(endpoint.model) and "thinking" not in self._arguments
            if self.turns_thinking_on:
                self._arguments["thinking"] = {"type": "adaptive"}
        if endpoint.apis[0] == "responses":
            if "max_tokens" in self._arguments:
                self._arguments["max_output_tokens"] = self._arguments.pop("max_tokens")
            if "reasoning_effort" in self._arguments:
                self._arguments["reasoning"] = {"effort": self._arguments.pop("reasoning_effort")}
        self._sender = SdkSender(endpoint, timeout)
        self._retries = retries
        self._takes_schemas = True

    def prepare(self) -> None:
        """Load the SDK now, so that the seconds it takes do not count against the agent's time."""
        self._sender.client  # noqa: B018

    def complete(
        self,
        messages: Sequence[Message],
        meter: Meter,
        *,
        tools: Sequence[Tool] = (),
        schema: Json | None = None,
        role: str = AGENT,
        transcript: Transcript | None = None,
    ) -> Reply:
        """Ask for the next message of a conversation.

        The caller must check the reply against ``schema``: some servers ignore it, and one that rejects it is asked
        again without it.
        """
        schema = schema if self._takes_schemas else None
        if transcript:
            transcript.add_conversation(messages)
        request = ModelRequest(self._wire_format, self._wire_format.path, self._body(messages, tools, schema))
        caller = Caller(meter, transcript, role)
        result, _ = caller.call(self.endpoint, request, self._sender.send, retries=self._retries)
        fault = result.fault
        if fault is None:
            return self._marked_if_cut_off(result.reply)
        if schema and fault.cause.blame is Blame.REJECTION and fault.status in (400, 422):
            reply = self.complete(messages, meter, tools=tools, role=role, transcript=transcript)
            self._takes_schemas = False
            return reply
        if role == AGENT:
            raise fault.as_error(self.endpoint.name) from fault
        # The agent is not to blame for what happens to a judge or another role.
        raise InfrastructureError(f"{self.endpoint.name} rejected the request ({fault}).") from fault

    def _body(self, messages: Sequence[Message], tools: Sequence[Tool], schema: Json | None) -> Json:
        request = self._wire_format.request(messages, tools, schema)
        # Claude caches only on request, and charges for it, which pays only if the conversation goes on.
        goes_on = tools or any(message["role"] == "assistant" for message in messages)
        if goes_on and self.endpoint.is_openrouter and "claude" in self.endpoint.model:
            request["cache_control"] = {"type": "ephemeral"}
        # Half a surrogate pair, as in a command's cut output, cannot be encoded, so it is replaced.
        body: Json = json.loads(json.dumps(request, ensure_ascii=False).encode(errors="replace"))
        for key, value in self._arguments.items():
            both_are_objects = isinstance(body.get(key), dict) and isinstance(value, dict)
            body[key] = {**body[key], **value} if both_are_objects else value
        return {**body, "model": self.endpoint.model}

    def _marked_if_cut_off(self, reply: Reply) -> Reply:
        """Mark a reply that used all its output tokens, since llama-server calls such a response completed."""
        if reply.usage and 0 < number(self._arguments, "max_output_tokens") <= reply.usage.output_tokens:
            return replace(reply, cut_off=OUTPUT_LIMIT)
        return reply


def _thinks_adaptively(model: str) -> bool:
    """Say whether this is Claude 4.6 or later. An earlier model refuses a request for adaptive thinking."""
    version = _CLAUDE.search(model)
    return bool(version and (int(version["major"]), int(version["minor"] or 0)) >= (4, 6))
