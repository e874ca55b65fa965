"""The two ways to send a request to a provider. Neither retries, reads or charges anything: ``call.py`` does that."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..core.errors import InfrastructureError
from ..core.transcript import Message
from ..host.secrets import without_key
from .endpoint import Endpoint
from .wire_formats.base import Json, WireFormat

if TYPE_CHECKING:
    import httpx2

_FORWARDED_HEADERS = (
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "user-agent",
    "x-codex-",
    "x-openai-internal-codex-",
)


@dataclass(frozen=True)
class ModelRequest:
    wire_format: WireFormat
    #: The path below the API's root, with any query.
    path: str
    body: Json
    headers: Mapping[str, str] = field(default_factory=dict)
    #: The messages in the body that the transcript should get along with the reply.
    conversation: Sequence[Message] = ()


@dataclass(frozen=True)
class HttpResponse:
    status: int
    headers: Mapping[str, str]
    #: The body as it arrives, cut only at the ends of lines.
    lines: Iterable[bytes]


class ConnectionFailed(Exception):
    """The provider could not be reached, or the connection broke before the response ended."""


#: Sends a request once and opens the response, whatever its status. It may raise ``ConnectionFailed``.
Send = Callable[[ModelRequest], AbstractContextManager[HttpResponse]]


class SdkSender:
    """Sends our own requests through the provider's SDK, which finds Bedrock's credentials and signs for it."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint = endpoint
        self._timeout = timeout

    @contextmanager
    def send(self, request: ModelRequest) -> Iterator[HttpResponse]:
        import httpx2

        root = "/v1" if "messages" in self._endpoint.apis else ""
        try:
            # Older SDKs are built on httpx and newer ones on httpx2, and each knows only its own library's classes.
            library = import_module(type(self.client.base_url).__module__.partition(".")[0])
            # The body is copied because the client for Bedrock moves the model's name from it into the path.
            response = self.client.post(f"{root}/{request.path}", body=dict(request.body), cast_to=library.Response)
        except Exception as error:
            said = f"{type(error).__name__}: {error}{f' ({error.__cause__})' if error.__cause__ else ''}"
            if hasattr(getattr(error, "response", None), "status_code"):
                response = error.response  # type: ignore[attr-defined]
            elif "credentials" in said.lower():  # Bedrock's credentials are looked up for each request.
                response = httpx2.Response(401, text=said)
            else:
                raise ConnectionFailed(said) from None
        yield HttpResponse(response.status_code, response.headers, [response.content])

    @cached_property
    def client(self) -> Any:
        endpoint = self._endpoint
        settings: Json = {"base_url": endpoint.base_url or None, "timeout": self._timeout, "max_retries": 0}
        if "messages" not in endpoint.apis:
            import openai

            return openai.OpenAI(api_key=endpoint.key or "none", **settings)
        import anthropic

        if endpoint.provider != "bedrock":
            return anthropic.Anthropic(api_key=endpoint.key or "none", **settings)
        try:
            return anthropic.AnthropicBedrock(**settings)
        except (ValueError, anthropic.AnthropicError) as error:
            raise InfrastructureError(f"Cannot reach Bedrock: {error}") from None


class HttpSender:
    """Forwards a program's requests with the real key, and takes that key out of any response that quotes it."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self.endpoint = endpoint
        self._timeout = timeout

    @contextmanager
    def send(self, request: ModelRequest) -> Iterator[HttpResponse]:
        import httpx2

        endpoint, key = self.endpoint, self.endpoint.key or "none"
        headers = {
            name: value
            for name, value in request.headers.items()
            if name.startswith(_FORWARDED_HEADERS) and value.isascii()
        }
        if "messages" in endpoint.apis:
            url = f"{endpoint.base_url}/v1/{request.path}"
            headers = {"anthropic-version": "2023-06-01", **headers, "x-api-key": key}
        else:
            url = f"{endpoint.base_url}/{request.path}"
            headers["authorization"] = f"Bearer {key}"
        headers["content-type"] = "application/json"
        # The body is written afresh, so that the provider reads exactly what the gateway checked.
        content = json.dumps(request.body).encode()
        try:
            with self._client.stream("POST", url, headers=headers, content=content) as response:
                lines = (_without_key(each, endpoint.key) for each in _whole_lines(response.iter_bytes()))
                yield HttpResponse(response.status_code, response.headers, lines)
        except httpx2.HTTPError as error:
            raise ConnectionFailed(f"{type(error).__name__}: {error}") from None

    @cached_property
    def _client(self) -> "httpx2.Client":
        import httpx2

        return httpx2.Client(timeout=httpx2.Timeout(self._timeout, connect=min(self._timeout, 30)))


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup a body so that it is cut only at the ends of lines, and so never within a key or an event."""
    rest = b""
    for chunk in chunks:
        lines, newline, rest = (rest + chunk).rpartition(b"\n")
        if newline:
            yield lines + newline
    if rest:
        yield rest


def _without_key(data: bytes, key: str) -> bytes:
    """Hide the key and no other secret, since the reply may be the program's answer."""
    return without_key(data.decode(errors="surrogateescape"), key).encode(errors="surrogateescape")
