"""One HTTP request from a program in a sandbox, and the reply to it."""

import io
import json
from http.server import BaseHTTPRequestHandler
from typing import Any

from ...sandbox.tunnel import Connection

_LARGEST_BODY = 48 << 20


class Exchange(BaseHTTPRequestHandler):
    """The standard library's parser and writer, without its server. Each connection carries one request."""

    protocol_version = "HTTP/1.1"

    def __init__(self, connection: Connection) -> None:
        self.rfile, self.wfile = io.BufferedReader(connection), connection  # type: ignore[assignment]
        self.raw_requestline = self.rfile.readline(1 << 16)
        self.arrived = bool(self.raw_requestline.strip()) and self.parse_request()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def body(self) -> bytes:
        """Raises ValueError if it is malformed or too large."""
        chunked, data = "chunked" in self.headers.get("Transfer-Encoding", "").lower(), bytearray()
        while True:
            size = int(self.rfile.readline(100), 16) if chunked else int(self.headers.get("Content-Length", 0))
            if not 0 <= size <= _LARGEST_BODY - len(data):
                raise ValueError(f"it is larger than {_LARGEST_BODY >> 20} MiB")
            data += self.rfile.read(size)
            if chunked:
                self.rfile.readline(100)
            if not (chunked and size):
                return bytes(data)

    def reply(self, status: int, body: bytes) -> None:
        self._begin(status, {"Content-Type": "application/json", "Content-Length": str(len(body))})
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def refuse(self, status: int, kind: str, message: str) -> None:
        """In a shape that both SDKs read."""
        self.reply(status, json.dumps({"type": "error", "error": {"type": kind, "message": message}}).encode())

    def begin_stream(self) -> None:
        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})

    def stream(self, data: bytes) -> None:
        """No data ends the stream. Without that, the program sees that it broke off."""
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
