"""Taking a call along the path for an async client of httpx. It mirrors ``blocking.py``."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field

from ...models.call import LAST_CALL_SECONDS
from .blocking import delivered_headers, is_being_stopped
from .outgoing import Outgoing

# A loop keeps only weak references to its tasks.
_reading: set["asyncio.Task[None]"] = set()


async def _nothing() -> None:
    pass


@dataclass(frozen=True)
class AsyncUpstream:
    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]
    close: Callable[[], Awaitable[None]] = _nothing
    hung_up: Callable[[], bool] = lambda: False


Send = Callable[[bytes | None], Awaitable[AsyncUpstream]]


@dataclass
class AsyncDelivery:
    status: int
    headers: dict[str, str]
    pieces: "asyncio.Queue[bytes | BaseException | None]" = field(default_factory=asyncio.Queue)
    reading: "asyncio.Task[None] | None" = None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (piece := await self.pieces.get()) is not None:
            if isinstance(piece, BaseException):
                raise piece
            yield piece

    async def aclose(self) -> None:
        if self.reading and not self.reading.done() and not is_being_stopped():
            await asyncio.wait([self.reading], timeout=LAST_CALL_SECONDS)


async def exchange(outgoing: Outgoing, send: Send) -> AsyncDelivery:
    with ExitStack() as unless_streaming:
        unless_streaming.callback(outgoing.call.close)
        upstream = await _open(outgoing, send)
        outgoing.reader.begin(upstream.status, upstream.headers)
        delivery = AsyncDelivery(upstream.status, delivered_headers(upstream.headers))
        if not (outgoing.reader.is_stream and _is_on_asyncio()):
            await _read(outgoing, upstream, delivery)
            return delivery
        delivery.reading = task = asyncio.create_task(_read_stream(outgoing, upstream, delivery))
        _reading.add(task)
        task.add_done_callback(_reading.discard)
        task.add_done_callback(lambda task: outgoing.call.close())  # This runs even if the task never starts.
        unless_streaming.pop_all()
    return delivery


async def _open(outgoing: Outgoing, send: Send) -> AsyncUpstream:
    import anyio

    if stored := outgoing.call.recall():
        return AsyncUpstream(stored.status, stored.headers, _each(stored.lines))
    while (seconds := outgoing.call.wait()) is not None:
        await anyio.sleep(seconds)
    try:
        with outgoing.sending():
            upstream = await send(outgoing.content)
            if outgoing.content and upstream.status >= 400:
                body = b"".join([chunk async for chunk in upstream.chunks])
                if outgoing.rejects_our_change(upstream.status, body):
                    return await send(None)
                return AsyncUpstream(upstream.status, upstream.headers, _each([body]), upstream.close)
            return upstream
    except Exception as error:
        outgoing.fail(error)
        raise


async def _read(outgoing: Outgoing, upstream: AsyncUpstream, delivery: AsyncDelivery) -> None:
    try:
        async for chunk in upstream.chunks:
            if piece := outgoing.feed(chunk):
                delivery.pieces.put_nowait(piece)
    except Exception as error:
        if not upstream.hung_up():
            delivery.pieces.put_nowait(outgoing.fail(error))
        delivery.pieces.put_nowait(error)
    else:
        delivery.pieces.put_nowait(outgoing.finish())
    finally:
        await upstream.close()
    delivery.pieces.put_nowait(None)


async def _read_stream(outgoing: Outgoing, upstream: AsyncUpstream, delivery: AsyncDelivery) -> None:
    try:
        await _read(outgoing, upstream, delivery)
    except BaseException as error:
        delivery.pieces.put_nowait(error)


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
