"""One HTTP request from a program in a sandbox, and the reply to it."""

import io
import json
from http.server import BaseHTTPRequestHandler
from typing import Any

from ...sandbox.tunnel import Connection

_LARGEST_BODY = 48 << 20


class Exchange(BaseHTTPRequestHandler):
    """Uses the standard library's HTTP parser and writer without its server. Each connection carries one request."""

    protocol_version = "HTTP/1.1"

    def __init__(self, connection: Connection) -> None:
        self.rfile, self.wfile = io.BufferedReader(connection), connection  # type: ignore[assignment]
        self._streaming = False
        self.raw_requestline = self.rfile.readline(1 << 16)
        self.arrived = bool(self.raw_requestline.strip()) and self.parse_request()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def body(self) -> bytes:
        """Read the request's body. Raise ``ValueError`` if it is malformed or too large."""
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
        """Reply with an error, in a shape that both SDKs can read."""
        self.reply(status, json.dumps({"type": "error", "error": {"type": kind, "message": message}}).encode())

    def stream(self, data: bytes) -> None:
        """Send a piece of an event stream. The first piece begins the response."""
        if not self._streaming:
            self._streaming = True
            self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        if data:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def end_stream(self, data: bytes) -> None:
        """Send the last piece. If this is never called, the program sees that the stream broke off."""
        self.stream(data)
        self.wfile.write(b"0\r\n\r\n")

    def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
