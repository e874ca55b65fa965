"""Shortening the failures in the terminal. JUnit and the HTML report have been written by then, and keep them whole."""

import copy
import re
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import pytest

from ..host.text import count, printable, shorten
from ..reports.brief import LONGEST_LINE, brief, show_command
from ..reports.scorecard import cause_in_words
from .checks import PREFIX
from .controller import Controller
from .presentation import LABEL

# An error's remedy may come after a program's output, and is what the user must act on.
_FAILURE_LINES, _ERROR_LINES, _CAPTURED_LINES = 6, 12, 8
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class _Crash:
    test: str
    message: str

    def __str__(self) -> str:
        return f"{self.test}: {self.message}"


@dataclass(frozen=True)
class _ShortFailure:
    """What pytest's terminal needs of a report's ``longrepr``."""

    lines: list[str]
    reprcrash: _Crash

    def toterminal(self, writer: Any) -> None:
        for line in self.lines:
            writer.line(line)

    def __str__(self) -> str:
        return "\n".join(self.lines)


class ShortFailures:
    def __init__(self, config: pytest.Config, controller: Controller) -> None:
        self._config = config
        self._controller = controller

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None]:
        option = self._config.option
        by_default = option.tbstyle == "auto" and option.verbose <= 0 and not option.fulltrace
        is_short = by_default or option.tbstyle in ("short", "line")
        for outcome, reports in terminalreporter.stats.items():
            for report in reports:
                if isinstance(report, pytest.TestReport) and self._controller.coordinator_of(report.nodeid):
                    # An agent may print what its model wrote.
                    report.sections = [(title, printable(_COLOUR.sub("", text))) for title, text in report.sections]
            if is_short and outcome in ("failed", "error", "xfailed"):
                reports[:] = map(self._shortened, reports)
        return (yield)

    def _shortened(self, report: pytest.TestReport) -> pytest.TestReport:
        if report.nodeid == f"{PREFIX}gate":  # The ending gives the whole verdict.
            sentence = str(report.longrepr).partition("\n")[0]
            return self._with_lines(report, [sentence], sentence)
        label, coordinator = getattr(report, LABEL, None), self._controller.coordinator_of(report.nodeid)
        if not (label and coordinator and coordinator.run):
            return report
        most = _ERROR_LINES if label == "error" else _FAILURE_LINES
        reason, *rest = brief(str(report.longrepr), most, self._config.invocation_params.dir) or [""]
        folder = self._controller.shown(coordinator.run.folder)
        command = show_command(folder, coordinator.run.manifest, coordinator.slots[report.nodeid])
        return self._with_lines(report, [f"{cause_in_words(label)}: {reason}", *rest, f"More: {command}"], reason)

    def _with_lines(self, report: pytest.TestReport, lines: list[str], reason: str) -> pytest.TestReport:
        if self._config.option.tbstyle == "line":  # pytest adds a failure's line itself, but not an error's.
            lines = lines[:1] if report.failed and report.when != "call" else []
        short = copy.copy(report)
        short.longrepr = _ShortFailure(lines, _Crash(report.nodeid, reason))  # type: ignore[assignment]
        vars(short).pop("node", None)  # xdist would add a line about the worker's Python.
        short.sections = [(title, _tail(text)) for title, text in report.sections] if lines else []
        return short


def _tail(captured: str) -> str:
    lines = captured.splitlines()
    if (left_out := len(lines) - _CAPTURED_LINES) > 1:
        lines[:left_out] = [f"[{count(left_out, 'earlier line')} left out; --tb=long shows all]"]
    return "\n".join(shorten(line, LONGEST_LINE) for line in lines)
