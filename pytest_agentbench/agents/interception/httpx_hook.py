"""The hook in httpx and httpx2. It lies between a client and whichever transport that was given, such as aiohttp's.

So authentication, redirects, cookies and event hooks work as ever, also for a reply from the journal.
"""

from typing import Any

from . import awaiting, blocking
from .outgoing import Headers, intercept, may_intercept

_FRAMING = (b"content-length", b"transfer-encoding")


def install(httpx: Any) -> None:
    class Stream(httpx.SyncByteStream):  # type: ignore[misc]
        def __init__(self, delivery: blocking.Delivery) -> None:
            self._delivery = delivery

        def __iter__(self) -> Any:
            return iter(self._delivery)

        def close(self) -> None:
            self._delivery.close()

    class AsyncStream(httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, delivery: awaiting.AsyncDelivery) -> None:
            self._delivery = delivery

        def __aiter__(self) -> Any:
            return aiter(self._delivery)

        async def aclose(self) -> None:
            await self._delivery.aclose()

    def with_content(request: Any, content: bytes | None) -> Any:
        if content is None:
            return request
        headers = [pair for pair in request.headers.raw if pair[0].lower() not in _FRAMING]
        return httpx.Request("POST", request.url, headers=headers, content=content, extensions=request.extensions)

    class Transport:
        def __init__(self, client: Any, inner: Any) -> None:
            self._client, self._inner = client, inner

        def handle_request(self, request: Any) -> Any:
            outgoing = request.method == "POST" and intercept(str(request.url), request.headers, request.read())
            if not outgoing:
                return self._inner.handle_request(request)

            def send(content: bytes | None) -> blocking.Upstream:
                sent = self._inner.handle_request(with_content(request, content))
                return blocking.Upstream(sent.status_code, sent.headers.multi_items(), sent.iter_bytes(), sent.close)

            delivery = blocking.exchange(outgoing, send, self._client)
            return httpx.Response(delivery.status, headers=_encoded(delivery.headers), stream=Stream(delivery))

        async def handle_async_request(self, request: Any) -> Any:
            outgoing = request.method == "POST" and intercept(str(request.url), request.headers, await request.aread())
            if not outgoing:
                return await self._inner.handle_async_request(request)

            async def send(content: bytes | None) -> awaiting.AsyncUpstream:
                sent = await self._inner.handle_async_request(with_content(request, content))
                headers = sent.headers.multi_items()
                return awaiting.AsyncUpstream(sent.status_code, headers, sent.aiter_bytes(), sent.aclose)

            delivery = await awaiting.exchange(outgoing, send, self._client)
            return httpx.Response(delivery.status, headers=_encoded(delivery.headers), stream=AsyncStream(delivery))

    def hook(client_class: Any) -> None:
        original = client_class._transport_for_url

        def _transport_for_url(client: Any, url: Any) -> Any:
            transport = original(client, url)
            return Transport(client, transport) if may_intercept(url) else transport

        client_class._transport_for_url = _transport_for_url

    hook(httpx.Client)
    hook(httpx.AsyncClient)
    for name in ("close", "__exit__"):
        setattr(httpx.Client, name, blocking.closing_later(getattr(httpx.Client, name)))
    for name in ("aclose", "__aexit__"):
        setattr(httpx.AsyncClient, name, awaiting.closing_later(getattr(httpx.AsyncClient, name)))


def _encoded(headers: Headers) -> list[tuple[bytes, bytes]]:
    """Encode headers ourselves, since httpx would refuse a value that is not ASCII."""
    return [(name.encode(), value.encode()) for name, value in headers]
