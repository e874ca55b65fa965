"""What a run prints while it is going: plain lines for a log, and fewer of them above a terminal's live line."""

import threading
from contextlib import nullcontext, suppress

import pytest

from ..host.text import printable
from .live_line import LiveLine


class TerminalScreen:
    """Under xdist, each worker's lines arrive on a thread of their own."""

    def __init__(self, config: pytest.Config) -> None:
        self.live_line = LiveLine(config)
        self._config = config
        self._said: set[str] = set()
        self._lock = threading.RLock()

    def say(self, line: str) -> None:
        if not line.startswith("  "):
            self.print_once(line)
        elif not self.live_line.show_step(line):
            self._print(line)

    def log_progress(self, line: str) -> None:
        if not self.live_line.is_on:
            self._print(line)

    def print_once(self, line: str) -> None:
        """Print a line that every worker may send."""
        with self._lock:
            if line not in self._said:
                self._said.add(line)
                self._print(line)

    def _print(self, line: str) -> None:
        """Print a line at once. A terminal that is gone must not raise in the agent whose call caused the line."""
        plugins = self._config.pluginmanager
        terminal, capture = plugins.get_plugin("terminalreporter"), plugins.get_plugin("capturemanager")
        if terminal:
            with self._lock, suppress(OSError), capture.global_and_fixture_disabled() if capture else nullcontext():
                if terminal._tw.width_of_current_line and not terminal.currentfspath:
                    terminal.write("\n")
                terminal.write_line(printable(line))
                terminal.flush()
