"""One line at the foot of a terminal, which stays current while pytest writes above it."""

import os
import sys
import threading
from collections.abc import Callable, Generator
from contextlib import ExitStack, suppress
from typing import Any

import pytest

from ..reports.plain import one_line

_REFRESH_SECONDS = 0.25
_ERASE_BELOW = "\x1b[J"
# Scroll if this is the last row, save the cursor, go down a row, and turn wrapping off. Then undo the last three.
_ENTER, _LEAVE = "\x1bD\x1b[A\x1b7\x1bD\r\x1b[?7l", "\x1b[K\x1b[?7h\x1b8"


class LiveLine:
    """The cursor always goes back to the end of pytest's own text, so pytest needs to know nothing of this."""

    def __init__(self, config: pytest.Config) -> None:
        #: Gives the text. Another thread calls it several times a second.
        self.figures: Callable[[], str] = str
        self._config = config
        #: A copy of the terminal's descriptor, which capturing does not redirect. None means that there is no line.
        self._terminal: int | None = None
        self._step = self._text = ""
        self._drawn = self._debugging = False
        self._lock = threading.RLock()
        self._undo = ExitStack()

    def show_step(self, step: str) -> bool:
        """Show how far a clone or an installation is, until a test moves on. Return False if there is no live line."""
        self._step = one_line(step)
        self._refresh()
        return self.is_on

    @property
    def is_on(self) -> bool:
        return self._terminal is not None

    def pytest_sessionstart(self) -> None:
        if not _is_watched(self._config):
            return
        self._terminal = os.dup(sys.stdout.fileno())
        self._undo.callback(os.close, self._terminal)
        writer = self._config.get_terminal_writer()
        write = writer.write

        def write_above(text: str, **options: Any) -> None:
            with self._lock:
                self._erase()
                write(text, **{**options, "flush": True})
                self._draw()

        self._undo.enter_context(pytest.MonkeyPatch.context()).setattr(writer, "write", write_above)
        stopped = threading.Event()
        self._undo.callback(stopped.set)
        threading.Thread(target=self._keep_current, args=(stopped,), name="agentbench-live-line", daemon=True).start()

    def pytest_runtest_logreport(self) -> None:
        self._step = ""

    def pytest_enter_pdb(self) -> None:
        with self._lock:
            self._debugging = True
            self._erase()

    def pytest_runtest_logstart(self) -> None:
        self._debugging = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        self.pytest_unconfigure()
        return (yield)

    def pytest_unconfigure(self) -> None:
        with self._lock:
            self._erase()
            self._terminal = None
            self._undo.close()

    def _keep_current(self, stopped: threading.Event) -> None:
        while not stopped.wait(_REFRESH_SECONDS):
            self._refresh()

    def _refresh(self) -> None:
        with self._lock:
            if not self.is_on:
                return
            figures = one_line(self.figures())
            # The first of the figures is the number of attempts. The others would push the step off the screen.
            text = " | ".join(filter(None, [figures.partition(", ")[0], self._step])) if self._step else figures
            if text != self._text:
                self._text = text
                self._draw()

    def _draw(self) -> None:
        if not self._text or self._debugging:
            self._erase()
        elif self._terminal is not None and _in_foreground(self._terminal):
            with suppress(OSError):  # The terminal may be gone.
                width = os.get_terminal_size(self._terminal).columns or 80
                # After a full row, the cursor is on pytest's last character, which would be erased with the line.
                if (written := self._config.get_terminal_writer().width_of_current_line) % width or not written:
                    self._drawn = True
                    os.write(self._terminal, f"{_ENTER}{self._text[: width - 1]}{_LEAVE}".encode())

    def _erase(self) -> None:
        if self._drawn and self._terminal is not None:
            with suppress(OSError):
                os.write(self._terminal, _ERASE_BELOW.encode())
            self._drawn = False


def _is_watched(config: pytest.Config) -> bool:
    """Say whether output goes to a person's terminal, and all of it through pytest, which is not so with ``-s``."""
    if os.environ.get("CI", "").lower() not in ("", "0", "false") or os.environ.get("TERM", "dumb") == "dumb":
        return False
    captured = config.getoption("capture", "no") == "fd"
    return captured and config.pluginmanager.hasplugin("terminalreporter") and sys.stdout.isatty()


def _in_foreground(terminal: int) -> bool:
    """Say whether to draw. A job in the background would draw over what its user is typing."""
    try:
        return os.tcgetpgrp(terminal) == os.getpgrp()
    except OSError:  # It is not this process's own terminal, so it has no jobs.
        return True
