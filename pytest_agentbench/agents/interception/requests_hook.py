"""The hook in requests, at the adapter that sends every session's requests."""

from collections.abc import Iterator
from http.client import responses
from typing import Any

from . import blocking
from .outgoing import intercept, may_intercept

# requests fills each chunk of a stream that is not sent in chunks, so a larger size would hold back its events.
_SMALL_CHUNK = 32
_LARGE_CHUNK = 1 << 20


def install(requests: Any) -> None:
    adapter_class = requests.adapters.HTTPAdapter
    original = adapter_class.send

    def send(adapter: Any, request: Any, *arguments: Any, **options: Any) -> Any:
        is_candidate = request.method == "POST" and isinstance(request.body, bytes | str) and may_intercept(request.url)
        if not (is_candidate and (outgoing := intercept(request.url, request.headers, request.body))):
            return original(adapter, request, *arguments, **options)

        opened = []

        def send_once(content: bytes | None) -> blocking.Upstream:
            changed = request.copy()
            if content:
                changed.prepare_body(content, None)
            sent = original(adapter, changed, *arguments, **options)
            opened.append(getattr(sent.raw, "_original_response", None))
            is_unframed = "event-stream" in sent.headers.get("content-type", "") and not sent.raw.chunked
            chunks = sent.iter_content(_SMALL_CHUNK if is_unframed else None)
            return blocking.Upstream(sent.status_code, list(sent.headers.items()), chunks, sent.close)

        delivery = blocking.exchange(outgoing, send_once, adapter)
        return adapter.build_response(request, _Body(delivery, opened[-1] if opened else None))

    adapter_class.send = send


class _Body:
    """Has the parts of urllib3's response that requests uses."""

    def __init__(self, delivery: blocking.Delivery, original: object) -> None:
        self.status, self.headers = delivery.status, delivery.headers
        self.reason = responses.get(delivery.status, "")
        self._original_response = original  # The cookies are taken from this.
        self.close = delivery.close
        self._pieces = filter(None, delivery)
        self._rest = b""

    def read(self, size: int | None = None, **options: object) -> bytes:
        if size is None:
            return b"".join(self.stream(None))
        data = self._rest or next(self._pieces, b"")
        self._rest = data[size:]
        return data[:size]

    def stream(self, size: int | None, **options: object) -> Iterator[bytes]:
        return iter(lambda: self.read(size or _LARGE_CHUNK), b"")
