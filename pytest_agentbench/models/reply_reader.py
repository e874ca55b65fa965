"""Putting a provider's response together from its bytes, whether it is one JSON document or a stream of events."""

import json
from collections.abc import Mapping
from contextlib import suppress

from .blame import ProviderReply
from .wire_formats.base import Json, WireFormat


class ReplyReader:
    """Reads one response. It is fed and does no I/O of its own, so any HTTP client can drive it."""

    def __init__(self, wire_format: WireFormat) -> None:
        #: Why the response did not arrive in full, if the connection failed.
        self.connection_error: str | None = None
        #: Whether ``feed`` has given out a piece of a stream.
        self.relayed = False
        #: What ``feed`` has not given out: a whole body, or the end of a stream.
        self.held = bytearray()
        self.is_stream = False
        #: Whether the stream has had the event that ends the model's reply.
        self.finished = False
        self._wire_format = wire_format
        self._status: int | None = None
        self._headers: Mapping[str, str] = {}
        self._events: list[Json] = []

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self._status, self._headers = status, headers
        self.is_stream = status == 200 and "event-stream" in headers.get("content-type", "")

    def feed(self, lines: bytes) -> bytes:
        """Take some whole lines of the body, and return those that may be passed on now.

        The end of a stream is held until the call is charged, or the reader's next call could overtake this one.
        """
        if not self.is_stream:
            self.held += lines
            return b""
        passed = bytearray()
        for line in lines.splitlines(keepends=True):
            if event := _event_in(line):
                self._events.append(event)
                self.finished = self.finished or self._wire_format.completes(event)
            if self.finished:
                self.held += line
            else:
                passed += line
                self.relayed = True
        return bytes(passed)

    def reply(self) -> ProviderReply:
        """Return all that has arrived, in the form that ``classify`` takes."""
        if self.is_stream:
            return ProviderReply(self._status, self._assembled(), self._headers)
        if self.connection_error:
            return ProviderReply(None, self.connection_error)
        text = self.held.decode(errors="replace")
        try:
            return ProviderReply(self._status, json.loads(text), self._headers)
        except (ValueError, RecursionError):
            return ProviderReply(self._status, text, self._headers)

    def _assembled(self) -> Json:
        """Build the response that the events add up to. If the stream failed, the response holds the error."""
        response = self._wire_format.assemble(self._events)
        errors = [each["error"] for each in (*self._events, response) if each.get("error")]
        errors += [event for event in self._events if event.get("type") == "error"]
        if not self.finished:
            errors.append({"message": self.connection_error or "the stream ended early"})
        return {**response, "error": errors[0]} if errors else response


def _event_in(line: bytes) -> Json | None:
    with suppress(ValueError):
        if line.startswith(b"data:") and isinstance(event := json.loads(line[5:]), dict):
            return event
    return None
