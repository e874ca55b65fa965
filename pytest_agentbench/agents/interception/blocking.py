"""Taking a call along the path for a client that blocks."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from queue import SimpleQueue
from weakref import WeakKeyDictionary

from ...models.call import LAST_CALL_SECONDS
from .outgoing import Headers, Outgoing, delivered_headers, is_being_stopped


@dataclass(frozen=True)
class Upstream:
    """A response as a library has opened it. The chunks are decompressed."""

    status: int
    headers: Headers
    chunks: Iterable[bytes]
    close: Callable[[], None] = lambda: None


#: Sends a body, or the agent's own if it is given None.
Send = Callable[[bytes | None], Upstream]

_unfinished: WeakKeyDictionary[object, set["Delivery"]] = WeakKeyDictionary()


class Delivery:
    """A response as the agent gets it."""

    def __init__(self, outgoing: Outgoing, upstream: Upstream) -> None:
        self.status, self.headers = upstream.status, delivered_headers(upstream.headers)
        self._outgoing, self._upstream = outgoing, upstream
        # None marks the end, and an exception is raised in the agent.
        self._pieces: SimpleQueue[bytes | BaseException | None] = SimpleQueue()
        self._reader: threading.Thread | None = None

    def __iter__(self) -> Iterator[bytes]:
        while (piece := self._pieces.get()) is not None:
            if isinstance(piece, BaseException):
                raise piece
            yield piece

    def close(self) -> None:
        """Let a stream that the agent has left run to its end, where its usage is."""
        was_left, self._outgoing.is_left = self._outgoing.is_left, True
        if self._reader and self._reader is not threading.current_thread() and not (was_left or is_being_stopped()):
            self._reader.join(LAST_CALL_SECONDS)

    def read(self) -> None:
        ending: Exception | None = None
        try:
            for chunk in self._upstream.chunks:
                if piece := self._outgoing.feed(chunk):
                    self._pieces.put(piece)
        except Exception as error:
            ending = error
        finally:
            self._upstream.close()
        self._pieces.put(self._outgoing.finish(ending))
        self._pieces.put(ending)

    def read_in_background(self, of_client: set["Delivery"]) -> None:
        """Read on another thread, so that a stream is charged and gives up its turn however the agent reads it."""

        def read() -> None:
            try:
                self.read()
            except BaseException as error:
                self._pieces.put(error)
                self._outgoing.call.close()
            of_client.discard(self)

        of_client.add(self)
        self._reader = threading.Thread(target=read, daemon=True)
        self._reader.start()


def exchange(outgoing: Outgoing, send: Send, client: object) -> Delivery:
    """Answer a request from the journal or the provider."""
    with ExitStack() as unless_streaming:
        unless_streaming.callback(outgoing.call.close)
        upstream = _open(outgoing, send)
        outgoing.begin(upstream.status, upstream.headers)
        delivery = Delivery(outgoing, upstream)
        if outgoing.is_stream:
            delivery.read_in_background(_unfinished.setdefault(client, set()))
            unless_streaming.pop_all()
        else:
            delivery.read()
    return delivery


def closing_later(close: Callable[..., object]) -> Callable[..., object]:
    """Wrap a method that closes a client, so that the client's streams end first."""

    def close_when_idle(client: object, *arguments: object) -> object:
        for delivery in list(_unfinished.get(client, ())):
            delivery.close()
        return close(client, *arguments)

    return close_when_idle


def _open(outgoing: Outgoing, send: Send) -> Upstream:
    if stored := outgoing.call.recall():
        return Upstream(stored.status, list(stored.headers.items()), stored.lines)
    while (seconds := outgoing.call.wait()) is not None:
        time.sleep(seconds)
    with outgoing.sending():
        upstream = send(outgoing.content)
        if outgoing.content and upstream.status >= 400:
            body = b"".join(upstream.chunks)
            if outgoing.rejects_our_change(upstream.status, body):
                return send(None)
            return Upstream(upstream.status, upstream.headers, [body], upstream.close)
        return upstream
