"""Taking a call along the path for a client that blocks."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from queue import SimpleQueue

from ...models.call import LAST_CALL_SECONDS
from .outgoing import Outgoing


@dataclass(frozen=True)
class Upstream:
    """A response as a library has opened it. The chunks are decompressed."""

    status: int
    headers: Mapping[str, str]
    chunks: Iterable[bytes]
    close: Callable[[], None] = lambda: None
    #: Says whether the agent has closed its client, and so has broken the connection itself.
    hung_up: Callable[[], bool] = lambda: False


@dataclass
class Delivery:
    """A response as the agent gets it."""

    status: int
    headers: dict[str, str]
    #: None marks the end, and an exception is raised in the reader.
    pieces: "SimpleQueue[bytes | BaseException | None]" = field(default_factory=SimpleQueue)
    reading: threading.Thread | None = None

    def __iter__(self) -> Iterator[bytes]:
        while (piece := self.pieces.get()) is not None:
            if isinstance(piece, BaseException):
                raise piece
            yield piece

    def close(self) -> None:
        """Let a stream that the agent has left run to its end, where its usage is, before the client can be closed."""
        if self.reading and self.reading is not threading.current_thread() and not is_being_stopped():
            self.reading.join(LAST_CALL_SECONDS)


def is_being_stopped() -> bool:
    """Say whether Ctrl-C, a limit or a cancellation is unwinding the caller."""
    return not isinstance(sys.exc_info()[1], Exception | GeneratorExit | None)


def delivered_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Drop the headers that describe the bytes on the wire, since the agent gets them decompressed."""
    stale = ("content-encoding", "content-length", "transfer-encoding")
    return {name: value for name, value in headers.items() if name.lower() not in stale}


def exchange(outgoing: Outgoing, send: Callable[[bytes | None], Upstream]) -> Delivery:
    """Answer a request from the journal or the provider. ``send`` takes a body, or None to send the agent's own."""
    with ExitStack() as unless_streaming:
        unless_streaming.callback(outgoing.call.close)
        upstream = _open(outgoing, send)
        outgoing.reader.begin(upstream.status, upstream.headers)
        delivery = Delivery(upstream.status, delivered_headers(upstream.headers))
        if not outgoing.reader.is_stream:
            _read(outgoing, upstream, delivery)
            return delivery
        # A stream is read on another thread, so that it is charged and gives up its turn however the agent reads it.
        delivery.reading = threading.Thread(target=_read_stream, args=(outgoing, upstream, delivery), daemon=True)
        delivery.reading.start()
        unless_streaming.pop_all()
    return delivery


def _open(outgoing: Outgoing, send: Callable[[bytes | None], Upstream]) -> Upstream:
    if stored := outgoing.call.recall():
        return Upstream(stored.status, stored.headers, stored.lines)
    while (seconds := outgoing.call.wait()) is not None:
        time.sleep(seconds)
    try:
        with outgoing.sending():
            upstream = send(outgoing.content)
            if outgoing.content and upstream.status >= 400:
                body = b"".join(upstream.chunks)
                if outgoing.rejects_our_change(upstream.status, body):
                    return send(None)
                return Upstream(upstream.status, upstream.headers, [body], upstream.close)
            return upstream
    except Exception as error:
        outgoing.fail(error)
        raise


def _read(outgoing: Outgoing, upstream: Upstream, delivery: Delivery) -> None:
    try:
        for chunk in upstream.chunks:
            if piece := outgoing.feed(chunk):
                delivery.pieces.put(piece)
    except Exception as error:
        if not upstream.hung_up():
            delivery.pieces.put(outgoing.fail(error))
        delivery.pieces.put(error)
    else:
        delivery.pieces.put(outgoing.finish())
    finally:
        upstream.close()
    delivery.pieces.put(None)


def _read_stream(outgoing: Outgoing, upstream: Upstream, delivery: Delivery) -> None:
    try:
        _read(outgoing, upstream, delivery)
    except BaseException as error:
        delivery.pieces.put(error)
    finally:
        outgoing.call.close()
