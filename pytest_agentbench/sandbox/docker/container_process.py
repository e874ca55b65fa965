"""This module connects a container's standard streams to the two pipes over which the host talks to the guest."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from ...host.files import remove_tree
from ..guest.wire import write_all
from ..spec import Layout
from .streams import STDOUT, Streams


class ContainerProcess:
    def __init__(self, container: Streams, layout: Layout) -> None:
        """Start copying between the pipes and the container, which must already be running."""
        self.layout = layout
        self._container = container
        self._stderr = b""
        (requests, stdin), (stdout, replies) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(stdin, "wb", 0), os.fdopen(stdout, "rb", 0)
        threading.Thread(target=self._carry_in, args=(requests,), daemon=True).start()
        threading.Thread(target=self._carry_out, args=(replies,), daemon=True).start()

    def hang_up(self) -> None:
        self._container.hang_up()

    def stop(self) -> bytes:
        self._container.close()
        if self.layout.remove:
            remove_tree(Path(self.layout.remove))
        return self._stderr

    def _carry_in(self, requests: int) -> None:
        with os.fdopen(requests, "rb", 0) as pipe:
            while data := pipe.read(1 << 16):
                with suppress(OSError):  # If the container has ended, the reader finds that out after its last output.
                    self._container.send(data)

    def _carry_out(self, replies: int) -> None:
        with os.fdopen(replies, "wb", 0), suppress(OSError):
            for stream, data in self._container.output():
                if stream == STDOUT:
                    write_all(replies, data)
                else:
                    self._stderr = (self._stderr + data)[-4096:]
