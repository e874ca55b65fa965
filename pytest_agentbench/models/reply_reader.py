"""Putting a provider's response together from its bytes, whether it is one JSON document or a stream of events."""

import json
from collections.abc import Mapping
from contextlib import suppress

from .blame import ProviderReply
from .wire_formats.base import Json, WireFormat

_FAILURES = ("error", "response.failed")


class ReplyReader:
    """Reads one response. It is fed and does no I/O of its own, so any HTTP client can drive it."""

    def __init__(self, wire_format: WireFormat, *, asks_for_stream: bool) -> None:
        #: Why the response did not arrive in full, if the connection failed.
        self.connection_error: str | None = None
        #: Whether ``feed`` has given out a piece of a stream.
        self.relayed = False
        #: What ``feed`` has not given out: a whole body, or the end of a stream.
        self.held = bytearray()
        self.body = bytearray()
        self.is_stream = False
        #: Whether the stream has had the event that ends the model's reply.
        self.finished = False
        self._wire_format = wire_format
        self._asks_for_stream = asks_for_stream
        self._partial_line = b""
        self._has_failed = False
        self._status: int | None = None
        self._headers: Mapping[str, str] = {}
        self._events: list[Json] = []

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self._status, self._headers = status, {name.lower(): value for name, value in headers.items()}
        kind = self._headers.get("content-type", "")
        # Some servers send a stream as plain text, or with no type at all.
        self.is_stream = status == 200 and ("event-stream" in kind or (self._asks_for_stream and "json" not in kind))

    def feed(self, data: bytes) -> bytes:
        """Take a piece of the body, and return the whole lines that may be passed on now.

        The end of a stream is held until the call is charged, or the reader's next call could overtake this one.
        """
        self.body += data
        if not self.is_stream:
            self.held += data
            return b""
        lines, newline, self._partial_line = (self._partial_line + data).rpartition(b"\n")
        passed = bytearray()
        for line in (lines + newline).splitlines(keepends=True):
            self._note_event(line)
            if self.finished or self._has_failed:
                self.held += line
            else:
                passed += line
                self.relayed = True
        return bytes(passed)

    def end(self) -> None:
        """Take note that no more will arrive. The last line of a stream may lack its line break."""
        self._note_event(self._partial_line)
        self.held += self._partial_line
        self._partial_line = b""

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

    def _note_event(self, line: bytes) -> None:
        if event := event_in(line):
            self._events.append(event)
            self.finished = self.finished or self._wire_format.completes(event)
            self._has_failed = self._has_failed or bool(event.get("error") or event.get("type") in _FAILURES)
        elif line.startswith(b"data: [DONE]") and self._events and self._events[-1].get("usage"):
            self.finished = True  # Some servers give no reason for the end of a whole reply.

    def _assembled(self) -> Json:
        """Build the response that the events add up to. If the stream failed, the response holds the error."""
        response = self._wire_format.assemble(self._events)
        errors = [each["error"] for each in (*self._events, response) if each.get("error")]
        errors += [event for event in self._events if event.get("type") == "error"]
        if not self.finished:
            errors.append({"message": self.connection_error or "the stream ended early"})
        return {**response, "error": errors[0]} if errors else response


def event_in(line: bytes) -> Json | None:
    with suppress(ValueError):
        if line.startswith(b"data:") and isinstance(event := json.loads(line[5:]), dict):
            return event
    return None
