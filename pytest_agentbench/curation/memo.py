"""The results of a step's costly work. A step resumes by starting again, and finding here what it did before."""

import json
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from ..core.errors import InputError, Unrun
from ..core.hashing import digest

T = TypeVar("T")


class JsonLinesFile:
    """A JSON Lines file that only grows. It is safe to share between threads."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        with path.open("a+b") as file:
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)  # A kill may have left half a line.

    def read(self) -> list[dict[str, Any]]:
        rows = []
        for number, line in enumerate(self._path.read_bytes().splitlines(), 1):
            try:
                rows.append(dict(json.loads(line)))
            except (ValueError, TypeError):
                raise InputError(f"{self._path}, line {number} is damaged. Delete that line.") from None
        return rows

    def append(self, **row: object) -> None:
        with self._lock, self._path.open("a") as file:
            file.write(json.dumps(row) + "\n")
            file.flush()
            os.fsync(file.fileno())


class Memo:
    def __init__(self, path: Path) -> None:
        #: Why no new work may start. What is remembered is still given out.
        self.closed: str | None = None
        self._file = JsonLinesFile(path)
        self._values = {row.get("key"): row.get("value") for row in self._file.read()}

    def remember(self, key: object, work: Callable[[], T]) -> T:
        """Return the result stored under ``key``, which is JSON data, or do the work and store it unless it raises."""
        name = digest(key)
        if name not in self._values:
            if self.closed:
                raise Unrun(self.closed)
            value = work()
            self._file.append(key=name, value=value)
            self._values[name] = value
        return cast(T, self._values[name])
