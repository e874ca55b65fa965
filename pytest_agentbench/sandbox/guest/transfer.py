"""This module sends a writable folder to the host as a tar archive, and fills one from such an archive.

Both ends run inside a sandbox, so no link in the archive is ever followed on the host.
"""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Collection

from . import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Pieces(io.RawIOBase):
    """This presents a series of messages as a file. An empty message ends the series."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._rest = memoryview(b"")
        self._ended = False

    def write(self, data: Any) -> int:
        if data:
            wire.send(self._fd, {}, [data])
        return len(data)

    def readinto(self, buffer: Any) -> int:
        if not self._rest and not self._ended:
            self._rest = wire.receive(self._fd)[1][0]
            self._ended = not self._rest
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def send_folder(folder: str, mounts: Collection[str], fd: int) -> None:
    """Send all that the folder holds, except for the mounts. Unreadable files are made readable on the way."""
    import tarfile  # Most sandboxes never need it, and would start later for it.

    if not os.access(folder, os.R_OK | os.X_OK):
        os.chmod(folder, 0o755)
    with tarfile.open(fileobj=_Pieces(fd), mode="w|", bufsize=wire.PIECE) as archive:
        paths = [entry.path for entry in os.scandir(folder)]
        while paths:
            path = paths.pop()
            # A socket has no place in an archive.
            if path in mounts or not (member := archive.gettarinfo(path, os.path.relpath(path, folder))):
                continue
            needed = stat.S_IRUSR | stat.S_IXUSR if member.isdir() else stat.S_IRUSR
            if member.mode & needed != needed:
                os.chmod(path, member.mode | needed)
            if member.isreg():
                with open(path, "rb") as file:
                    archive.addfile(member, file)
            else:
                archive.addfile(member)
            if member.isdir():
                paths += [entry.path for entry in os.scandir(path)]


def receive_folder(folder: str, fd: int) -> None:
    import tarfile

    pieces = _Pieces(fd)
    with tarfile.open(fileobj=pieces, mode="r|") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(folder)
    pieces.readall()
