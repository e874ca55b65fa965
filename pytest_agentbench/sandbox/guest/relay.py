"""The relay listens on the sandbox's loopback, and carries each connection to the host over the guest's pipes."""

from __future__ import annotations

import select
from contextlib import suppress

from . import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from typing import Any

_MOST_CONNECTIONS = 64


class Relay:
    def __init__(self, host: tuple[int, int]) -> None:
        import socket  # The import takes milliseconds, and most sandboxes need no relay.

        self._host = host
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        self.port: int = self._listener.getsockname()[1]
        self._accepted = 0
        self._sockets: dict[int, socket.socket] = {}
        self._unsent: dict[int, bytearray] = {}
        self._read_to_end: set[int] = set()
        self._closing: set[int] = set()

    def waits_for(self) -> tuple[list[int], list[int]]:
        """Return the descriptors that the relay wants to read from, and those that it wants to write to."""
        readers = [each.fileno() for number, each in self._sockets.items() if number not in self._read_to_end]
        writers = [self._sockets[n].fileno() for n, data in self._unsent.items() if data or n in self._closing]
        if len(self._sockets) < _MOST_CONNECTIONS:
            readers.append(self._listener.fileno())
        return readers, writers

    def pump(self, readable: list[int], writable: list[int]) -> None:
        for number, connection in list(self._sockets.items()):
            if connection.fileno() in readable:
                self._read(number, connection)
            if connection.fileno() in writable:
                self._write(number, connection)
        if self._listener.fileno() in readable:
            with suppress(OSError):
                connection = self._listener.accept()[0]
                connection.setblocking(False)
                self._accepted += 1
                self._sockets[self._accepted], self._unsent[self._accepted] = connection, bytearray()

    def deliver(self, number: int, data: memoryview) -> None:
        """Queue data from the host for a connection. Empty data means that the host has closed it."""
        if number in self._sockets:
            self._unsent[number] += data
            if not data:
                self._closing.add(number)

    def close(self) -> None:
        for each in (self._listener, *self._sockets.values()):
            each.close()

    def _read(self, number: int, connection: socket.socket) -> None:
        try:
            data = connection.recv(1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._read_to_end.add(number)
        wire.send(self._host[1], {"connection": number}, [data])

    def _write(self, number: int, connection: socket.socket) -> None:
        unsent = self._unsent[number]
        try:
            del unsent[: connection.send(unsent)]
        except BlockingIOError:
            return
        except OSError:
            unsent.clear()
        if not unsent and number in self._closing:
            self._sockets.pop(number).close()
            del self._unsent[number]


def serve(settings: dict[str, Any]) -> None:
    """Only relay, until the host hangs up. A task's own container runs no other part of the guest."""
    relay = Relay((0, 1))
    wire.send(1, {"port": relay.port})
    with suppress(EOFError, BrokenPipeError):
        while True:
            readers, writers = relay.waits_for()
            readable, writable, _ = select.select([0, *readers], writers, [])
            relay.pump(readable, writable)
            if 0 in readable:
                message, (data,) = wire.receive(0)
                relay.deliver(message["connection"], data)
