"""This module creates one labelled container, and gives access to its standard streams."""

import socket
import struct
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any

from ...core.errors import InfrastructureError
from .engine import engine_faults
from .leftovers import labels, remove_container

if TYPE_CHECKING:
    from docker import APIClient

STDOUT = 1
_FRAME = struct.Struct(">BxxxL")
# Detach keys are off, because podman's default is two bytes that may occur in any file and would end the connection.
_ATTACH = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1, "detachKeys": ""}


class Container:
    def __init__(
        self, api: "APIClient", image: str, argv: Sequence[str], purpose: str, host: Mapping[str, Any], **options: Any
    ) -> None:
        """Create a container that runs ``argv``, whatever the image's entry point is.

        ``host`` goes to the Docker SDK's ``create_host_config``, and ``options`` to its ``create_container``.
        """
        from docker.types import LogConfig

        self._api = api
        self._socket: Any = None
        with engine_faults():
            # The engine's log would keep a copy of every task and answer.
            no_log = LogConfig(type="none")
            config = api.create_host_config(log_config=no_log, security_opt=["no-new-privileges"], **host)
            self.id: str = api.create_container(
                image,
                entrypoint=list(argv[:1]),
                command=list(argv[1:]),
                labels=labels(purpose),
                host_config=config,
                stdin_open=True,
                healthcheck={"test": ["NONE"]},
                use_config_proxy=False,
                **options,
            )["Id"]

    def put(self, folder: str, archive: IO[bytes]) -> None:
        with engine_faults():
            self._api.put_archive(self.id, folder, archive)

    def start(self) -> None:
        """Attach to the container and start it. Its standard input ends when our process does."""
        with engine_faults():
            self._attachment = self._api.attach_socket(self.id, dict(_ATTACH))
            self._socket = getattr(self._attachment, "_sock", self._attachment)
            self._socket.settimeout(None)
            self._api.start(self.id)

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def output(self) -> Iterator[tuple[int, bytes]]:
        """Yield each piece of output with the number of its stream, until the container or the connection ends."""
        with suppress(OSError, EOFError):
            while True:
                stream, size = _FRAME.unpack(self._receive(_FRAME.size))
                yield stream, self._receive(size)

    def output_within(self, seconds: float, expired: threading.Event) -> Iterator[bytes]:
        """Yield the output for at most this long. If the time runs out, set ``expired`` and hang up."""

        def expire() -> None:
            expired.set()
            self.hang_up()

        timer = threading.Timer(seconds, expire)
        timer.daemon = True
        timer.start()
        try:
            yield from (data for _, data in self.output())
        finally:
            timer.cancel()

    def wait(self) -> int:
        with engine_faults():
            return int(self._api.wait(self.id, timeout=self._api.timeout)["StatusCode"])

    def hang_up(self) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Remove the container. If the engine cannot be reached, a later run removes it."""
        self.hang_up()
        with suppress(InfrastructureError), engine_faults():
            remove_container(self._api, self.id)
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
