"""This module finds out which files of a repository a command has read, and which it has changed.

Reads are told by the files' access times. Where the file system keeps none, every file counts as read.
"""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .inside.files import walk

#: The command must read this file too. If that leaves no mark, then no read does.
WITNESS = ".git/HEAD"
_UNREAD = 1


class Trace(NamedTuple):
    read: list[str]
    #: These files and whole folders are new.
    made: list[str]
    #: These were there before, and have been replaced or deleted.
    changed: list[str]


def mark_unread(copy: Path) -> None:
    for path in [WITNESS, *(path for path, _ in walk(str(copy)))]:
        os.utime(copy / path, ns=(_UNREAD, (copy / path).lstat().st_mtime_ns), follow_symlinks=False)


def trace_of(original: Path, copy: Path) -> Trace:
    """Compare a copy that was marked as unread with its original, following no link."""
    witness = _status(copy / WITNESS)
    keeps_times = witness and witness.st_atime > _UNREAD
    trace = Trace([], [], [])
    for path, old, new in _pairs(original, copy, ""):
        if old is None:
            if os.path.basename(path) != "__pycache__":  # It would be stale at another commit.
                trace.made.append(path)
        elif new is None or (old.st_mode, old.st_size, old.st_mtime) != (new.st_mode, new.st_size, new.st_mtime):
            trace.changed.append(path)
        elif new.st_atime > _UNREAD or not keeps_times:
            trace.read.append(path)
    return trace


def _pairs(
    original: Path, copy: Path, folder: str
) -> Iterator[tuple[str, os.stat_result | None, os.stat_result | None]]:
    """Yield each path with its status on both sides, and go into the folders that both have."""
    for name in sorted({*os.listdir(original / folder), *os.listdir(copy / folder)}):
        path = os.path.join(folder, name)
        old, new = _status(original / path), _status(copy / path)
        if path == ".git":
            continue
        if old and new and stat.S_ISDIR(old.st_mode) and stat.S_ISDIR(new.st_mode):
            yield from _pairs(original, copy, path)
        else:
            yield path, old, new


def _status(path: Path) -> os.stat_result | None:
    return path.lstat() if os.path.lexists(path) else None
