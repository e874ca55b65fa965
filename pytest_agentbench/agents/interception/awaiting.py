"""Taking a call along the path for an async client. It mirrors ``blocking.py``."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from ...models.call import LAST_CALL_SECONDS
from ...models.traffic import HEARTBEAT_SECONDS
from .outgoing import Headers, Outgoing, delivered_headers, is_being_stopped


@dataclass(frozen=True)
class AsyncUpstream:
    status: int
    headers: Headers
    chunks: AsyncIterator[bytes]
    close: Callable[[], Awaitable[object]] | None = None


Send = Callable[[bytes | None], Awaitable[AsyncUpstream]]


class _Errand(asyncio.Task[None]):
    """A task that is given time to finish when the agent no longer wants it.

    The provider bills a request whether or not the agent waits for it, and only its reply says how much.
    """

    def __init__(self, work: Coroutine[Any, Any, None]) -> None:
        super().__init__(work)
        _errands.add(self)
        self.add_done_callback(_errands.discard)

    def cancel(self, msg: object = None) -> bool:
        """Cancel at once for a client's timeout, but not at the end of ``asyncio.run``, when the loop is stopped."""
        if self.get_loop().is_running():
            return super().cancel(msg)
        self.wind_down()
        return not self.done()

    def wind_down(self) -> None:
        self.get_loop().call_later(0 if is_being_stopped() else LAST_CALL_SECONDS, self.cancel)


# A loop keeps only weak references to its tasks.
_errands: set[_Errand] = set()
_unfinished: WeakKeyDictionary[object, set["AsyncDelivery"]] = WeakKeyDictionary()


class AsyncDelivery:
    """A response as the agent gets it."""

    def __init__(self, outgoing: Outgoing) -> None:
        self.status = 0
        self.headers: Headers = []
        self.errand: _Errand | None = None
        self._outgoing = outgoing
        self._is_sent = False
        # The first piece is empty, and says that the headers have come. None marks the end.
        self._pieces: asyncio.Queue[bytes | BaseException | None] = asyncio.Queue()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (piece := await self.next_piece()) is not None:
            yield piece

    async def next_piece(self) -> bytes | None:
        asked = time.monotonic()
        try:
            piece = await self._pieces.get()
        except asyncio.CancelledError:
            self._outgoing.call.give_up(time.monotonic() - asked)
            self.leave()
            raise
        if isinstance(piece, BaseException):
            raise piece
        return piece

    def leave(self) -> None:
        """Note that the agent wants no more of it."""
        self._outgoing.is_left = True
        if self.errand and not self.errand.done():
            (self.errand.wind_down if self._is_sent else self.errand.cancel)()

    async def aclose(self) -> None:
        """Let a stream that the agent has left run to its end, where its usage is."""
        was_cancelled = self._outgoing.is_left
        self.leave()
        if self.errand and not self.errand.done() and not was_cancelled:
            await asyncio.wait([self.errand])

    async def fetch(self, send: Send) -> None:
        outgoing = self._outgoing
        try:
            upstream = await self._open(send)
            outgoing.begin(upstream.status, upstream.headers)
            self.status, self.headers = upstream.status, delivered_headers(upstream.headers)
            await self._read(upstream)
        except GeneratorExit:
            raise
        except BaseException as error:
            self._pieces.put_nowait(error)
        finally:
            outgoing.call.close()

    def beat(self) -> None:
        """Keep showing that the loop runs. Other requests do not wait for a call whose loop they may be blocking."""
        if self.errand and not self.errand.done():
            self._outgoing.call.beat()
            self.errand.get_loop().call_later(HEARTBEAT_SECONDS, self.beat)

    async def _open(self, send: Send) -> AsyncUpstream:
        import anyio

        outgoing = self._outgoing
        if stored := outgoing.call.recall():
            return AsyncUpstream(stored.status, list(stored.headers.items()), _each(stored.lines))
        while (seconds := outgoing.call.wait()) is not None:
            await anyio.sleep(seconds)
        self._is_sent = True
        with outgoing.sending():
            upstream = await send(outgoing.content)
            if outgoing.content and upstream.status >= 400:
                body = b"".join([chunk async for chunk in upstream.chunks])
                if outgoing.rejects_our_change(upstream.status, body):
                    return await send(None)
                return AsyncUpstream(upstream.status, upstream.headers, _each([body]), upstream.close)
            return upstream

    async def _read(self, upstream: AsyncUpstream) -> None:
        ending: Exception | None = None
        # A fault is classified before the agent learns of it, since the agent may leave on seeing the status.
        if not (is_fault := upstream.status >= 400):
            self._pieces.put_nowait(b"")
        try:
            async for chunk in upstream.chunks:
                if piece := self._outgoing.feed(chunk):
                    self._pieces.put_nowait(piece)
        except Exception as error:
            ending = error
        finally:
            if upstream.close:
                await upstream.close()
        if is_fault:
            self._pieces.put_nowait(b"")
        self._pieces.put_nowait(self._outgoing.finish(ending))
        self._pieces.put_nowait(ending)


async def exchange(outgoing: Outgoing, send: Send, client: object) -> AsyncDelivery:
    """Answer a request from the journal or the provider, and return as soon as the headers have come."""
    delivery = AsyncDelivery(outgoing)
    if _is_on_asyncio():
        delivery.errand = _Errand(delivery.fetch(send))
        of_client = _unfinished.setdefault(client, set())
        of_client.add(delivery)
        delivery.errand.add_done_callback(lambda errand: of_client.discard(delivery))
        delivery.errand.add_done_callback(lambda errand: outgoing.call.close())  # It may be cancelled before it starts.
        delivery.beat()
    else:
        await delivery.fetch(send)
    await delivery.next_piece()
    return delivery


def closing_later(close: Callable[..., Awaitable[object]]) -> Callable[..., Awaitable[object]]:
    """Wrap a method that closes a client, so that the client's connections stay open until its calls have ended."""

    async def close_when_idle(client: object, *arguments: object) -> object:
        deliveries = list(_unfinished.get(client, ()))
        if not (errands := [each.errand for each in deliveries if each.errand and not each.errand.done()]):
            return await close(client, *arguments)

        async def later() -> None:
            await asyncio.wait(errands)
            await close(client, *arguments)

        for each in deliveries:
            each.leave()
        _Errand(later())
        return None

    return close_when_idle


async def _each(chunks: Iterable[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk


def _is_on_asyncio() -> bool:
    """Say whether a task can be started. Under trio none can, so there a stream is passed on only when whole."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
