"""One call on the client's side, from the agent's request to the bytes that it gets back. It does no I/O."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from ...models.reply_reader import ReplyReader
from ...models.stream_usage import asking_for_usage, lacks_usage, without_usage_event
from ..deadline import DeadlinePassed
from . import forks, routing
from .own_calls import OwnCall
from .recognition import ClientRequest, may_be_a_call, recognise

#: A name may occur several times, as ``Set-Cookie`` does.
Headers = list[tuple[str, str]]

# One library may send through another, and that is still one call.
_sending = ContextVar("sending", default=False)


def may_intercept(url: object) -> bool:
    """Say whether the body of a POST to this address is worth reading."""
    return (routing.claims_this_thread() or forks.in_a_child()) and not _sending.get() and may_be_a_call(str(url))


def intercept(url: str, headers: Mapping[str, str], content: bytes | str) -> "Outgoing | None":
    """Put a request on the call path. Return None if it calls no model, or is not the agent's."""
    if not (request := recognise(url, content)):
        return None
    if forks.in_a_child():
        call = forks.call_parent(routing.open_call, request, os.getpid(), routing.in_a_try())
    else:
        call = routing.open_call(request)
    return Outgoing(call, request, headers) if call else None


def delivered_headers(headers: Headers) -> Headers:
    """Drop the headers that describe the bytes on the wire, since the agent gets them decompressed."""
    stale = ("content-encoding", "content-length", "transfer-encoding")
    return [(name, value) for name, value in headers if name.lower() not in stale]


def is_being_stopped() -> bool:
    """Say whether Ctrl-C or the time limit is unwinding the caller, which must then wait for nothing."""
    return isinstance(sys.exc_info()[1], KeyboardInterrupt | DeadlinePassed)


class Outgoing:
    def __init__(self, call: OwnCall, request: ClientRequest, headers: Mapping[str, str]) -> None:
        self.call = call
        #: Whether the agent has stopped listening. How the call ends then has no bearing on its answer.
        self.is_left = False
        self._reader = ReplyReader(request.wire_format, asks_for_stream=bool(request.body.get("stream")))
        self._adds_usage = request.path.endswith("/chat/completions") and lacks_usage(request.body)
        #: What to send in place of the agent's body. One that is signed cannot be changed.
        self.content: bytes | None = None
        if self._adds_usage and not headers.get("authorization", "").startswith("AWS4"):
            self.content = json.dumps(asking_for_usage(request.body)).encode()

    @property
    def is_stream(self) -> bool:
        return self._reader.is_stream

    @contextmanager
    def sending(self) -> Iterator[None]:
        """Mark the block that sends the request. If it fails, that is how the call ends."""
        token = _sending.set(True)
        try:
            yield
        except Exception as error:
            self.finish(error)
            raise
        finally:
            _sending.reset(token)

    def rejects_our_change(self, status: int, body: bytes) -> bool:
        """Say whether the server does not know how to ask for usage. The agent's own body must then be sent."""
        return status in (400, 422) and (b"stream_options" in body or b"include_usage" in body)

    def begin(self, status: int, headers: Headers) -> None:
        self._reader.begin(status, dict(headers))
        if self.is_stream and not self.is_left:
            self.call.begin_stream()

    def feed(self, data: bytes) -> bytes:
        """Take a piece of the response, and return what the agent may have of it now."""
        return self._for_the_agent(self._reader.feed(data))

    def finish(self, error: Exception | None) -> bytes:
        """Have the call charged, and return the rest of the response. ``error`` is how the connection failed."""
        if error:
            self._reader.connection_error = f"{type(error).__name__}: {error}"
        self._reader.end()
        self.call.finish(self._reader, self.is_left)
        return self._for_the_agent(bytes(self._reader.held))

    def _for_the_agent(self, data: bytes) -> bytes:
        return without_usage_event(data) if self._adds_usage and self.is_stream else data
