"""This program reads and changes a workspace from inside its sandbox, where there may be nothing but Python.

The host sends this file as source. It takes a request on standard input, and prints the reply.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import pkgutil
import shutil
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any


def walk(root: str) -> Iterator[tuple[str, str]]:
    """Yield the path and git's mode of every file and link that is outside any ``.git``."""
    folders = [""]
    while folders:
        folder = folders.pop()
        for name in os.listdir(os.path.join(root, folder)):
            if name == ".git":
                continue
            path = os.path.join(folder, name)
            mode = os.lstat(os.path.join(root, path)).st_mode
            if stat.S_ISDIR(mode):
                folders.append(path)
            elif stat.S_ISLNK(mode):
                yield path, "120000"
            elif stat.S_ISREG(mode):
                yield path, "100755" if mode & stat.S_IXUSR else "100644"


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


def compare(start: dict[str, list[str]]) -> dict[str, list[str] | None]:
    """Return the files that differ from these modes and blob ids.

    A deleted file maps to None. Any other maps to its mode and its link target, which is empty for a regular file.
    """
    _make_readable()
    changed: dict[str, list[str] | None] = dict.fromkeys(start)
    for path, mode in walk("."):
        if path in start and start[path] == [mode, blob_id(path)]:
            del changed[path]
        else:
            changed[path] = [mode, os.readlink(path) if mode == "120000" else ""]
    return changed


def change(steps: list[tuple[str, str | None, str]]) -> None:
    """Write or delete each file, replacing whatever is in the way and following no link."""
    for path, mode, content in steps:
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
            os.symlink(base64.b64decode(content), path)
        else:
            with open(path, "wb") as file:
                file.write(base64.b64decode(content))
            os.chmod(path, int(mode[-3:], 8))


def modules(_: None) -> list[str]:
    """List the modules that can be imported without the workspace."""
    return [module.name for module in pkgutil.iter_modules()]


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def _make_readable() -> None:
    paths = ["."]
    while paths:
        path = paths.pop()
        mode = os.lstat(path).st_mode
        needed = 0o500 if stat.S_ISDIR(mode) else 0o400
        if mode & needed != needed and not stat.S_ISLNK(mode):
            os.chmod(path, mode | needed)
        if stat.S_ISDIR(mode):
            paths += [os.path.join(path, name) for name in os.listdir(path) if name != ".git"]


def _answer(action: str, argument: object) -> dict[str, Any]:
    try:
        return {"result": globals()[action](argument)}
    except OSError as error:
        return {"errno": error.errno, "strerror": error.strerror, "path": str(error.filename)[:200]}


if __name__ == "__main__":
    print(base64.b64encode(zlib.compress(json.dumps(_answer(*json.load(sys.stdin))).encode())).decode())
