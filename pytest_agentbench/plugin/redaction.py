"""Cleaning all that pytest reports during a run: secrets are hidden, and text is made fit to cross xdist."""

import logging
import warnings
from collections.abc import Generator
from typing import Any

import pytest

from ..host.secrets import redact
from ..host.text import encodable, map_strings


class Redaction:
    # Before pytest-html copies the table of the environment, in which CI systems give addresses with tokens.
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        plugins = session.config.pluginmanager
        if metadata := plugins.get_plugin("metadata"):
            table: dict[str, object] = session.config.stash.get(metadata.metadata_key, {})
            table.update(redact(table))
        for name in ("log_cli_handler", "log_file_handler"):
            handler = getattr(plugins.get_plugin("logging-plugin"), name, None)
            if handler and handler.formatter:
                handler.setFormatter(_RedactingFormatter(handler.formatter))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        _hide_secrets(report)
        report.user_properties = _clean(report.user_properties)
        if hasattr(report, "wasxfail"):
            report.wasxfail = _clean(report.wasxfail)
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collectreport(self, report: pytest.CollectReport) -> Generator[None]:
        _hide_secrets(report)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        text = str(warning_message.message)
        if (cleaned := _clean(text)) != text:
            warning_message.message = cleaned


class _RedactingFormatter(logging.Formatter):
    def __init__(self, inner: logging.Formatter) -> None:
        self._inner = inner

    def format(self, record: logging.LogRecord) -> str:
        return encodable(redact(self._inner.format(record)))


def _hide_secrets(report: pytest.TestReport | pytest.CollectReport) -> None:
    report.sections = _clean(report.sections)
    if isinstance(report.longrepr, tuple):
        report.longrepr = _clean(report.longrepr)
    elif report.longrepr:
        text = report.longreprtext  # Each reading renders the whole traceback.
        if (cleaned := _clean(text)) != text:
            report.longrepr = cleaned
    # The short summary and JUnit show this message, also where the trace itself is turned off.
    if crash := getattr(report.longrepr, "reprcrash", None):
        crash.message = _clean(crash.message)


def _clean(data: Any) -> Any:
    return map_strings(redact(data), encodable) if data else data
