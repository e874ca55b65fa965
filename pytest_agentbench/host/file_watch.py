"""Noticing which files a Python agent reads, such as its prompts, through the interpreter's audit events.

The plugin starts this before any conftest is loaded, since a conftest may import the agent. So it imports little.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import source_from_cache
from types import FrameType
from typing import Any

_PACKAGE = f"{__name__.partition('.')[0]}."
_EVENTS = frozenset({"open", "os.rename", "os.listdir", "os.scandir"})


class FileWatch:
    """Collects the absolute paths of what is read and written. A folder that is listed ends in a separator."""

    def __init__(self) -> None:
        self._installed = False
        self.stop()

    def start(self) -> None:
        """Begin with the files that modules read as they are imported."""
        if not self._installed:  # An audit hook cannot be removed again.
            sys.addaudithook(self._audit)
            self._installed = True
        self.running = self.importing = True
        self.started = time.time()

    def stop(self) -> None:
        self.running = self.importing = False
        self.started = 0.0
        #: For each file that was read at import, the modules that were being imported.
        self.at_import: dict[str, set[str]] = {}
        self.read: set[str] = set()
        self.written: set[str] = set()
        self._caller: str | None = None
        #: The files in this folder belong to the task, and not to the agent that reads them.
        self.workspace: str | None = None

    @contextmanager
    def agent_running(self, caller: str) -> Iterator[None]:
        """Count what any thread reads, unless it is the harness. ``caller`` is the module that calls the agent."""
        self._caller = caller
        try:
            yield
        finally:
            self._caller = None

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or not (self.importing or self._caller):
            return
        with suppress(TypeError, ValueError, OSError):  # A file descriptor is no path. The call itself must go on.
            path = os.path.abspath(os.fsdecode(arguments[1] if event == "os.rename" else arguments[0] or "."))
            if self.workspace and (path + os.sep).startswith(self.workspace + os.sep):
                return
            if event in ("os.listdir", "os.scandir"):
                if "importlib" not in sys._getframe(1).f_code.co_filename:
                    self._note_read(path + os.sep, sys._getframe(1))
            elif event == "os.rename" or arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self.written.add(path)
            elif self._caller or not path.endswith((".py", ".pyc")):
                self._note_read(path, sys._getframe(1))

    def _note_read(self, path: str, frame: FrameType | None) -> None:
        if path.endswith((".py", ".pyc")):
            if not (frame and "importlib" in frame.f_code.co_filename):
                return  # Only a traceback is being printed.
            path = source_from_cache(path) if path.endswith(".pyc") else path
        modules = set()
        while frame and not str(frame.f_globals.get("__name__")).startswith(_PACKAGE):
            if frame.f_code.co_name == "<module>":
                modules.add(frame.f_code.co_filename)
            frame = frame.f_back
        if not self._caller:
            self.at_import.setdefault(path, set()).update(modules)
        elif frame is None or frame.f_globals["__name__"] == self._caller:
            self.read.add(path)


WATCH = FileWatch()
