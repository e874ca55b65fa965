"""This module finds out which files and folders of a repository a command has read, and which it has changed.

Reads are told by access times. Where the file system keeps none, everything counts as read.
"""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .inside.files import walk

# This file and this folder tell nothing about the commit. If reading them leaves no mark, then no read does.
_WITNESS_FILE, _WITNESS_FOLDER = ".git/config", ".git"
#: This shell command must run before the command that is traced.
READ_WITNESSES = f"read -r _ < {_WITNESS_FILE} && echo {_WITNESS_FOLDER}/* > /dev/null"
_UNREAD = 1


class Trace(NamedTuple):
    read: list[str]
    #: These files and whole folders are new.
    made: list[str]
    #: These were there before, and have been replaced or deleted.
    changed: list[str]
    #: The names in these folders were read. The root's path is empty.
    listed: list[str]


def mark_unread(copy: Path) -> None:
    paths = [*(path for path, _ in walk(str(copy))), *_git_files(copy)]
    folders = {str(folder) for path in paths for folder in Path(path).parents}
    for path in (*paths, *folders):
        os.utime(copy / path, ns=(_UNREAD, (copy / path).lstat().st_mtime_ns), follow_symlinks=False)


def trace_of(original: Path, copy: Path) -> Trace:
    """Compare a copy that was marked as unread with its original, following no link."""
    marks_files, marks_folders = _is_marked(copy / _WITNESS_FILE), _is_marked(copy / _WITNESS_FOLDER)
    trace = Trace([], [], [], [])
    if _is_marked(copy) or not marks_folders:
        trace.listed.append("")
    for path, old, new in _pairs(original, copy, ""):
        if old is None:
            if os.path.basename(path) != "__pycache__":  # It would be stale at another commit.
                trace.made.append(path)
        elif new and _are_folders(old, new):
            if new.st_atime > _UNREAD or not marks_folders:
                trace.listed.append(path)
        elif new is None or (old.st_mode, old.st_size, old.st_mtime) != (new.st_mode, new.st_size, new.st_mtime):
            trace.changed.append(path)
        elif new.st_atime > _UNREAD or not marks_files:
            trace.read.append(path)
    return trace


def has_read_history(original: Path, copy: Path) -> bool:
    """Tell whether the command may have read anything in ``.git`` that tells one commit from another."""
    paths = [copy / path for path in _git_files(original) if path != _WITNESS_FILE]
    return not _is_marked(copy / _WITNESS_FILE) or any(_is_marked(path) or not _status(path) for path in paths)


def _git_files(repository: Path) -> list[str]:
    return [f".git/{path}" for path, _ in walk(str(repository / ".git"))]


def _is_marked(path: Path) -> bool:
    status = _status(path)
    return status is not None and status.st_atime > _UNREAD


def _are_folders(old: os.stat_result, new: os.stat_result) -> bool:
    return stat.S_ISDIR(old.st_mode) and stat.S_ISDIR(new.st_mode)


def _pairs(
    original: Path, copy: Path, folder: str
) -> Iterator[tuple[str, os.stat_result | None, os.stat_result | None]]:
    """Yield each path with its status on both sides, and go into the folders that both have."""
    for name in sorted({*os.listdir(original / folder), *os.listdir(copy / folder)}):
        path = os.path.join(folder, name)
        old, new = _status(original / path), _status(copy / path)
        if path == ".git":
            continue
        yield path, old, new
        if old and new and _are_folders(old, new):
            yield from _pairs(original, copy, path)


def _status(path: Path) -> os.stat_result | None:
    return path.lstat() if os.path.lexists(path) else None
