"""This module is the host's end of the connections that a command makes to the relay in its sandbox."""

import io
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_MOST_CONNECTIONS = 64
_MOST_UNREAD = 64 << 20


class Connection(io.RawIOBase):
    """This presents one of a command's connections as a file that the host reads and writes."""

    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send = send
        self._chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._rest = b""
        self._received = self._read = 0
        self._ended = False

    def feed(self, data: bytes) -> None:
        """Queue data from the sandbox for reading. Empty data ends the input, and so does too much unread data."""
        self._received += len(data)
        if not self._ended:
            self._ended = not data or self._received - self._read > _MOST_UNREAD
            self._chunks.put(b"" if self._ended else data)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or self._chunks.get()
        if not self._rest:
            self._chunks.put(b"")
        data, self._rest = self._rest[: len(buffer)], self._rest[len(buffer) :]
        buffer[: len(data)] = data
        self._read += len(data)
        return len(data)

    def write(self, data: Any) -> int:
        """Send data to the sandbox. This never fails: data that the other side no longer reads is dropped."""
        if data:
            self._send(bytes(data))
        return len(data)


class Tunnel:
    """A tunnel serves each connection on a thread of its own, for as long as one command runs."""

    def __init__(self, serve: Callable[[Connection], None]) -> None:
        self._serve = serve
        self._send: Callable[[dict[str, Any], bytes], None] | None = None
        self._sending = threading.Lock()
        self._connections: dict[int, Connection] = {}
        self._threads: dict[int, threading.Thread] = {}
        self._served: set[int] = set()

    @property
    def is_open(self) -> bool:
        return self._send is not None

    def open(self, send: Callable[[dict[str, Any], bytes], None]) -> None:
        self._send = send

    def deliver(self, number: int, data: bytes) -> None:
        if number not in self._connections and number not in self._served:
            connection = self._connections[number] = Connection(lambda reply: self._relay(number, reply))
            if len(self._threads) >= _MOST_CONNECTIONS:
                connection.feed(b"")
            thread = self._threads[number] = threading.Thread(target=self._run, args=(number,), daemon=True)
            thread.start()
        if known := self._connections.get(number):
            known.feed(data)

    def stop_command(self) -> None:
        self._tell({"action": "stop"}, b"")

    def close(self) -> None:
        self._send = None
        if self._sending.acquire(timeout=5):  # A message that is half sent must not run into the next request.
            self._sending.release()
        for connection in list(self._connections.values()):
            connection.feed(b"")

    def wait(self, seconds: float) -> None:
        """Wait at most this long for the connections that are still being served."""
        deadline = time.monotonic() + seconds
        for thread in list(self._threads.values()):
            thread.join(max(0, deadline - time.monotonic()))

    def _run(self, number: int) -> None:
        try:
            self._serve(self._connections[number])
        finally:
            self._served.add(number)
            del self._connections[number], self._threads[number]
            self._relay(number, b"")

    def _relay(self, number: int, data: bytes) -> None:
        self._tell({"action": "relay", "connection": number}, data)

    def _tell(self, header: dict[str, Any], data: bytes) -> None:
        with self._sending, suppress(OSError, ValueError):  # The command's own reply will show a dead sandbox.
            if send := self._send:
                send(header, data)
