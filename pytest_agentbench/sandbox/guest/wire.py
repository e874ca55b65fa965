"""The host and the guest exchange messages, each of which is a JSON header followed by any number of binary parts.

The guest keeps parts in mappings of their own, never on Python's heap. Once they are closed, a later
fork inherits nothing of an earlier task.
"""

from __future__ import annotations

import json
import mmap
import os
import select
import struct
import time
from collections.abc import Sequence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: An archive travels in pieces of this size.
PIECE = 1 << 20
_LENGTH = struct.Struct("!I")
_LARGEST = 1 << 28


def private_buffer(size: int) -> memoryview:
    return memoryview(mmap.mmap(-1, size + 1, flags=mmap.MAP_PRIVATE))[:size]


def send(fd: int, header: dict[str, Any], parts: Sequence[bytes | memoryview] = ()) -> None:
    encoded = json.dumps([header, [len(part) for part in parts]]).encode()
    write_all(fd, _LENGTH.pack(len(encoded)) + encoded)
    for part in parts:
        write_all(fd, part)


def receive(fd: int, deadline: float | None = None) -> tuple[dict[str, Any], list[memoryview]]:
    """Read the next message. Raise EOFError if the other side is gone, and TimeoutError at the deadline."""
    (length,) = _LENGTH.unpack(_read(fd, _LENGTH.size, deadline))
    header, sizes = json.loads(bytes(_read(fd, length, deadline)))
    return header, [_read(fd, size, deadline) for size in sizes]


def write_all(fd: int, data: bytes | memoryview) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def _read(fd: int, size: int, deadline: float | None) -> memoryview:
    if size > _LARGEST:
        raise ValueError(f"a message of {size:,} bytes is too large")
    buffer = private_buffer(size)
    readable = select.poll()
    readable.register(fd, select.POLLIN)
    filled = 0
    while filled < size:
        while deadline is not None and not readable.poll(1000):
            if time.monotonic() > deadline:
                raise TimeoutError("it stopped answering")
        read = os.readv(fd, [buffer[filled:]])
        if not read:
            raise EOFError("it exited")
        filled += read
    return buffer
