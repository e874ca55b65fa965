"""This module reads and changes the files of a workspace."""

from __future__ import annotations

import base64
import hashlib
import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress


def walk(root: str, skipped: Collection[str] = ()) -> Iterator[tuple[str, str]]:
    """Yield the path and git's mode of every file and link that is outside any ``.git`` and the skipped paths."""
    folders = [""]
    while folders:
        folder = folders.pop()
        for name in os.listdir(os.path.join(root, folder)):
            path = os.path.join(folder, name)
            if name == ".git" or path in skipped:
                continue
            mode = os.lstat(os.path.join(root, path)).st_mode
            if stat.S_ISDIR(mode):
                folders.append(path)
            elif stat.S_ISLNK(mode):
                yield path, "120000"
            elif stat.S_ISREG(mode):
                yield path, "100755" if mode & stat.S_IXUSR else "100644"


def content(path: str) -> bytes:
    """Return what a file holds, or the target of a link."""
    if os.path.islink(path):
        return os.fsencode(os.readlink(path))
    with open(path, "rb") as file:
        return file.read()


def blob_id(path: str) -> str:
    """Return the hash that git would give to the content of this file or link."""
    if os.path.islink(path):
        target = os.fsencode(os.readlink(path))
        return hashlib.sha1(b"blob %d\0%s" % (len(target), target)).hexdigest()
    total = hashlib.sha1(b"blob %d\0" % os.path.getsize(path))
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            total.update(chunk)
    return total.hexdigest()


def compare(start: dict[str, list[str]], skipped: list[str]) -> dict[str, list[str] | None]:
    """Return the files that differ from these modes and blob ids.

    A deleted file maps to None. Any other maps to its mode and its link target, which is empty for a regular file.
    """
    _make_readable(set(skipped))
    changed: dict[str, list[str] | None] = dict.fromkeys(start)
    for path, mode in walk(".", set(skipped)):
        if path in start and start[path] == [mode, blob_id(path)]:
            del changed[path]
        else:
            changed[path] = [mode, os.readlink(path) if mode == "120000" else ""]
    return changed


def change(steps: list[tuple[str, str | None, str]]) -> None:
    """Write or delete each file, replacing whatever is in the way and following no link."""
    for path, mode, data in steps:
        parts = path.split("/")
        for parent in ("/".join(parts[:depth]) for depth in range(1, len(parts))):
            if os.path.islink(parent) or not os.path.isdir(parent):
                _remove(parent)
                os.mkdir(parent)
        _remove(path)
        if mode is None:
            with suppress(OSError):
                os.removedirs(os.path.dirname(path))
        elif mode == "120000":
            os.symlink(base64.b64decode(data), path)
        else:
            with open(path, "wb") as file:
                file.write(base64.b64decode(data))
            os.chmod(path, int(mode[-3:], 8))


def relocate(old_root: str, paths: list[str]) -> None:
    """Put the workspace's own path in place of another, in these links and text files."""
    for path in paths:
        data = content(path).replace(os.fsencode(old_root), os.fsencode(os.getcwd()))
        if os.path.islink(path):
            os.unlink(path)
            os.symlink(data, path)
        elif b"\0" not in data:
            with open(path, "wb") as file:
                file.write(data)


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def _make_readable(skipped: Collection[str]) -> None:
    paths = ["."]
    while paths:
        path = paths.pop()
        mode = os.lstat(path).st_mode
        needed = 0o500 if stat.S_ISDIR(mode) else 0o400
        if mode & needed != needed and not stat.S_ISLNK(mode):
            os.chmod(path, mode | needed)
        if stat.S_ISDIR(mode) and os.path.normpath(path) not in skipped:
            paths += [os.path.join(path, name) for name in os.listdir(path) if name != ".git"]
