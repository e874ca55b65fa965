"""The hook in aiohttp, which Google's SDK uses for async calls wherever it is installed."""

import asyncio
from http.client import responses
from typing import Any

from . import awaiting
from .outgoing import intercept, may_intercept

_BUFFER = 1 << 18


def install(aiohttp: Any) -> None:
    from multidict import CIMultiDict, CIMultiDictProxy

    class Response(aiohttp.ClientResponse):  # type: ignore[misc]
        """A response that has no connection. The base class's constructor needs one, so it is not called."""

        def __init__(self, url: Any, delivery: awaiting.AsyncDelivery) -> None:
            self.method, self.status, self.reason = "POST", delivery.status, responses.get(delivery.status, "")
            self._url = self._real_url = url
            self._headers, self._raw_headers = CIMultiDictProxy(CIMultiDict(delivery.headers)), ()
            self._request_info = aiohttp.RequestInfo(url, "POST", CIMultiDictProxy(CIMultiDict()), url)
            self._loop = asyncio.get_running_loop()
            self._cache: dict[str, object] = {}
            self._traces: list[object] = []
            self.content = aiohttp.StreamReader(_NoConnection(), _BUFFER)
            self._delivery, self._filling = delivery, asyncio.create_task(self._fill())

        def release(self) -> Any:
            self._delivery.leave()
            return super().release()

        async def _fill(self) -> None:
            try:
                async for piece in self._delivery:
                    self.content.feed_data(piece)
            except Exception as error:
                self.content.set_exception(error)
            else:
                self.content.feed_eof()

    original = aiohttp.ClientSession._request

    async def _request(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        outgoing = None
        if method.upper() == "POST" and may_intercept(url := session._build_url(str_or_url)):
            body = options.get("data") if options.get("json") is None else session.json_serialize(options["json"])
            if isinstance(body, bytes | str):
                url = url.update_query(options.get("params") or {})
                headers = CIMultiDict(options.get("headers") or {})
                outgoing = intercept(str(url), headers, body)
        if not outgoing:
            return await original(session, method, str_or_url, **options)

        async def send(content: bytes | None) -> awaiting.AsyncUpstream:
            changes: dict[str, object] = {"raise_for_status": False}
            if content:
                headers.popall("content-length", None)
                headers["content-type"] = "application/json"
                changes |= {"data": content, "json": None, "headers": headers}
            sent = await original(session, method, str_or_url, **{**options, **changes})
            return awaiting.AsyncUpstream(
                sent.status, list(sent.headers.items()), sent.content.iter_any(), sent.wait_for_close
            )

        response = Response(url, await awaiting.exchange(outgoing, send, session))
        check = session.raise_for_status if options.get("raise_for_status") is None else options["raise_for_status"]
        if callable(check):
            await check(response)
        elif check:
            response.raise_for_status()
        return response

    aiohttp.ClientSession._request = _request
    aiohttp.ClientSession.close = awaiting.closing_later(aiohttp.ClientSession.close)


class _NoConnection:
    """Has the parts of a connection that aiohttp's reader uses."""

    connected = True
    _reading_paused = False

    def pause_reading(self) -> None:
        pass

    def resume_reading(self, **options: object) -> None:
        pass
