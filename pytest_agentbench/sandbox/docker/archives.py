"""This module packs the host's files for a container. Unlike a bind mount, that works wherever the engine runs."""

import os
import tarfile
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ...core.errors import InfrastructureError


@contextmanager
def packed(files: Mapping[str, Path], owner: int = 0, programs: Collection[str] = ()) -> Iterator[IO[bytes]]:
    """Yield a tar archive of these files and folders, each named by its key. Links inside a folder stay links.

    Any user may read them, and run those whose names are among the ``programs``.
    """

    def adopt(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = owner
        member.uname = member.gname = ""
        member.mode |= 0o555 if member.isdir() or member.name in programs else 0o444
        member.mtime = int(member.mtime)  # A fraction of a second would need a further tar header.
        return member

    with tempfile.TemporaryFile() as file:
        try:
            with tarfile.open(fileobj=file, mode="w") as archive:
                for name, path in files.items():
                    archive.add(os.path.realpath(path), name.lstrip("/"), filter=adopt)
        except OSError as error:
            raise InfrastructureError(f"Cannot pack files for a container ({error}).") from None
        file.seek(0)
        yield file
