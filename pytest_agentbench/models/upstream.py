"""Passing a program's request on to the provider, with the key that the program never sees."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ..host.secrets import without_key
from .endpoint import Endpoint
from .retrying import Failure
from .wire_formats.base import Json

if TYPE_CHECKING:
    import httpx2

_PASSED_ON = (
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "user-agent",
    "x-codex-",
    "x-openai-internal-codex-",
)


class Upstream:
    def __init__(self, endpoint: Endpoint, *, timeout: float, retries: int) -> None:
        self.endpoint = endpoint
        self.retries = retries
        self._timeout = timeout

    @contextmanager
    def post(self, path: str, headers: Mapping[str, str], body: Json) -> Iterator["httpx2.Response"]:
        """A successful response, unread. Anything else is a ``Failure``."""
        import httpx2

        endpoint, key = self.endpoint, self.endpoint.key or "none"
        sent = {name: value for name, value in headers.items() if name.startswith(_PASSED_ON) and value.isascii()}
        if "messages" in endpoint.apis:
            url, sent = f"{endpoint.base_url}/v1/{path}", {"anthropic-version": "2023-06-01", **sent, "x-api-key": key}
        else:
            url, sent = f"{endpoint.base_url}/{path}", {**sent, "authorization": f"Bearer {key}"}
        sent["content-type"] = "application/json"
        try:
            # Written afresh, so that the provider reads exactly what was checked.
            with self._client.stream("POST", url, headers=sent, content=json.dumps(body).encode()) as response:
                if response.status_code != 200:
                    raise Failure(response.read().decode(errors="replace"), response.status_code, response.headers)
                yield response
        except httpx2.HTTPError as error:
            raise Failure(f"{type(error).__name__}: {error}") from None

    @cached_property
    def _client(self) -> "httpx2.Client":
        import httpx2

        return httpx2.Client(timeout=httpx2.Timeout(self._timeout, connect=min(self._timeout, 30)))


def whole_lines(response: "httpx2.Response", key: str) -> Iterator[bytes]:
    """The body as it arrives, cut only at the ends of lines, so that the key can be taken out if it is quoted.

    Nothing else is hidden, since the reply may be the program's answer.
    """
    rest = b""
    for chunk in response.iter_bytes():
        lines, newline, rest = (rest + chunk).rpartition(b"\n")
        if newline:
            yield _without(key, lines + newline)
    if rest:
        yield _without(key, rest)


def events_in(lines: bytes) -> Iterator[Json]:
    for line in lines.split(b"\n"):
        with suppress(ValueError):
            if line.startswith(b"data:") and isinstance(event := json.loads(line[5:]), dict):
                yield event


def _without(key: str, data: bytes) -> bytes:
    return without_key(data.decode(errors="surrogateescape"), key).encode(errors="surrogateescape")
