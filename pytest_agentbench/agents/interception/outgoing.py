"""One call on the client's side, from the agent's request to the bytes that it gets back. It does no I/O."""

import json
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from ...models.meter import Sender
from ...models.reply_reader import ReplyReader
from ...models.stream_usage import asking_for_usage, lacks_usage, without_usage_event
from . import forks, routing
from .own_calls import OwnCall
from .recognition import ClientRequest, may_be_a_call, recognise

# One library may send through another, and that is still one call.
_sending = ContextVar("sending", default=False)


def may_intercept(url: object) -> bool:
    """Say whether the body of a POST to this address is worth reading."""
    is_on = routing.latest_calls() is not None or forks.in_a_child()
    return is_on and not _sending.get() and may_be_a_call(str(url))


def intercept(url: str, headers: Mapping[str, str], content: bytes | str, *, is_async: bool) -> "Outgoing | None":
    """Put a request on the call path. Return None if it calls no model, or is not the agent's."""
    if not (request := recognise(url, content)):
        return None
    sender = Sender(os.getpid(), threading.get_ident(), is_async)
    if forks.in_a_child():
        call = forks.call_parent(routing.open_call, request, sender, os.getpid(), routing.in_a_try())
    else:
        call = routing.open_call(request, sender, None, False)
    return Outgoing(call, request, headers) if call else None


class Outgoing:
    def __init__(self, call: OwnCall, request: ClientRequest, headers: Mapping[str, str]) -> None:
        self.call = call
        self.reader = ReplyReader(request.wire_format, asks_for_stream=bool(request.body.get("stream")))
        self._adds_usage = request.path.endswith("/chat/completions") and lacks_usage(request.body)
        #: What to send in place of the agent's body. One that is signed cannot be changed.
        self.content: bytes | None = None
        if self._adds_usage and not headers.get("authorization", "").startswith("AWS4"):
            self.content = json.dumps(asking_for_usage(request.body)).encode()

    @contextmanager
    def sending(self) -> Iterator[None]:
        token = _sending.set(True)
        try:
            yield
        finally:
            _sending.reset(token)

    def rejects_our_change(self, status: int, body: bytes) -> bool:
        """Say whether the server does not know how to ask for usage. The agent's own body must then be sent."""
        return status in (400, 422) and (b"stream_options" in body or b"include_usage" in body)

    def feed(self, data: bytes) -> bytes:
        """Take a piece of the response, and return what the agent may have of it now."""
        return self._for_the_agent(self.reader.feed(data))

    def finish(self) -> bytes:
        """Have the call charged, and return the rest of the response."""
        self.reader.end()
        self.call.finish(self.reader)
        return self._for_the_agent(bytes(self.reader.held))

    def fail(self, error: Exception) -> bytes:
        """Finish a call whose connection failed."""
        self.reader.connection_error = f"{type(error).__name__}: {error}"
        return self.finish()

    def _for_the_agent(self, data: bytes) -> bytes:
        return without_usage_event(data) if self._adds_usage and self.reader.is_stream else data
