"""This module gives access to the standard streams of a container, or of a command in one."""

import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

STDOUT = 1
_FRAME = struct.Struct(">BxxxL")


class Streams:
    def __init__(self) -> None:
        self._socket: Any = None

    def attach(self, attachment: Any) -> None:
        """Take over a connection that the Docker SDK has opened."""
        self._attachment = attachment
        self._socket = getattr(attachment, "_sock", attachment)
        self._socket.settimeout(None)

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def output(self) -> Iterator[tuple[int, bytes]]:
        """Yield each piece of output with the number of its stream, until the process or the connection ends."""
        with suppress(OSError, EOFError):
            while True:
                stream, size = _FRAME.unpack(self._receive(_FRAME.size))
                yield stream, self._receive(size)

    def output_within(self, seconds: float, expired: threading.Event) -> Iterator[bytes]:
        """Yield the output for at most this long. If the time runs out, set ``expired`` and hang up."""

        def expire() -> None:
            expired.set()
            self.hang_up()

        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), expire)
        timer.daemon = True
        timer.start()
        try:
            yield from (data for _, data in self.output())
        finally:
            timer.cancel()

    def hang_up(self) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        if self._socket:
            self._attachment._response.close()
            self._socket.close()

    def _receive(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (piece := self._socket.recv(size - len(data))):
                raise EOFError
            data += piece
        return bytes(data)
