"""Calling a model through its provider's SDK."""

import importlib.util
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

from ..core.errors import InfrastructureError, InputError
from ..core.transcript import Message, Transcript
from ..core.usage import AGENT, Call
from .endpoint import Endpoint
from .meter import Meter
from .retrying import Failure, with_retries
from .wire_formats import STYLES, as_json
from .wire_formats.base import Json, Reply, Tool, number

DEFAULT_TIMEOUT, DEFAULT_RETRIES = 600.0, 6


class NamedModel(Protocol):
    """A model as the user named it for some role. Either property raises ``InputError`` for a mistake in that."""

    @property
    def identity(self) -> str:
        """Its name, and a hash of any settings that can change its replies."""

    @property
    def model(self) -> "Model":
        """The model, ready to be called. This needs its key."""


class Model:
    def __init__(
        self,
        endpoint: Endpoint,
        arguments: Mapping[str, Any] | None = None,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        retries: int = DEFAULT_RETRIES,
    ) -> None:
        """``arguments`` go into every request as they are."""
        if endpoint.provider == "bedrock" and not importlib.util.find_spec("boto3"):
            raise InputError("Bedrock needs boto3. Run `pip install 'pytest-agentbench[bedrock]'`.")
        self.endpoint = endpoint
        self._style = STYLES[endpoint.apis[0]]
        self._arguments = dict(arguments or {})
        if endpoint.apis[0] == "messages" and "reasoning_effort" in self._arguments:
            self._arguments["output_config"] = {"effort": self._arguments.pop("reasoning_effort")}
        if endpoint.apis[0] == "responses":
            if "max_tokens" in self._arguments:
                self._arguments["max_output_tokens"] = self._arguments.pop("max_tokens")
            if "reasoning_effort" in self._arguments:
                self._arguments["reasoning"] = {"effort": self._arguments.pop("reasoning_effort")}
        self._timeout = timeout
        self._retries = retries
        self._takes_schemas = True

    def prepare(self) -> None:
        """Load the SDK, which takes seconds that are not the agent's."""
        self._client  # noqa: B018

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
        """Some servers ignore a schema, and one that rejects it is asked without. So check the reply."""
        schema = schema if self._takes_schemas else None
        if transcript:
            transcript.add_conversation(messages)
        body = self._style.request(messages, tools, schema)
        # Half a surrogate pair, as in a command's cut output, cannot be encoded.
        body = json.loads(json.dumps(body, ensure_ascii=False).encode(errors="replace"))

        def request() -> Reply:
            with meter.request(role):
                reply = self._style.read_reply(self._send(body))
                call = Call(role, self.endpoint.name, self.endpoint.tariff.priced(reply))
                if transcript:
                    transcript.add_reply(reply.message, call)
                meter.charge(call)
                return reply

        try:
            return with_retries(request, self.endpoint, meter, self._retries)
        except Failure as failure:
            if role == AGENT and failure.agents_fault:
                raise failure.agents_fault from None
            if not (schema and failure.status in (400, 422)) or failure.agents_fault:
                raise InfrastructureError(f"{self.endpoint.name} rejected the request ({failure}).") from None
        reply = self.complete(messages, meter, tools=tools, role=role, transcript=transcript)
        self._takes_schemas = False
        return reply

    def _send(self, body: Json) -> Json:
        extra = {
            key: {**body[key], **value} if isinstance(body.get(key), dict) and isinstance(value, dict) else value
            for key, value in self._arguments.items()
        }
        try:
            response = as_json(self._style.send(self._client, model=self.endpoint.model, extra_body=extra, **body))
        except Exception as error:
            raise _failure(error) from None
        # Some servers report a failure with status 200.
        if not isinstance(response, dict) or response.get("error") or not self._style.recognises(response):
            raise Failure(f"a reply that holds no completion: {response}")
        if any(choice.get("finish_reason") == "error" for choice in response.get("choices", [])):
            raise Failure(f"a reply that ends in an error: {response}")
        # llama-server calls such a response completed.
        if 0 < number(self._arguments, "max_output_tokens") <= number(response, "usage", "output_tokens"):
            response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        return response

    @cached_property
    def _client(self) -> Any:
        endpoint = self.endpoint
        settings: Json = {"base_url": endpoint.base_url or None, "timeout": self._timeout, "max_retries": 0}
        if endpoint.apis[0] != "messages":
            import openai

            return openai.OpenAI(api_key=endpoint.key or "none", **settings)
        import anthropic

        if endpoint.provider != "bedrock":
            return anthropic.Anthropic(api_key=endpoint.key or "none", **settings)
        try:
            return anthropic.AnthropicBedrock(**settings)
        except (ValueError, anthropic.AnthropicError) as error:
            raise InfrastructureError(f"Cannot reach Bedrock: {error}") from None


def _failure(error: Exception) -> Failure:
    response = getattr(error, "response", None)
    if status := getattr(error, "status_code", None):
        return Failure(
            response.text if response is not None else str(error), status, getattr(response, "headers", None)
        )
    said = f"{type(error).__name__}: {error}{f' ({error.__cause__})' if error.__cause__ else ''}"
    return Failure(said, 401 if "credentials" in said.lower() else None)  # Bedrock's are looked up with each request.
