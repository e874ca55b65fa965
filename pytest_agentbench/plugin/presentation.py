"""Showing an attempt's status in pytest's own terms, so that every reporter agrees with the stored run."""

import traceback
from pathlib import Path
from typing import Any

import pytest

from ..core.attempt import Answer, Attempt
from ..core.errors import AttemptFailed, InfrastructureError, InputError
from ..host.secrets import redact
from ..host.text import printable, shorten

_OURS = str(Path(__file__).parent.parent)
_PLUMBING = ("/_pytest/", "/pluggy/", "/contextlib.py", "/asyncio/")


def describe(error: BaseException) -> str:
    """One line, then the evidence. Never the values of variables, which may be API keys."""
    if isinstance(error, AttemptFailed | InfrastructureError | InputError):
        return redact(str(error))
    trace = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in trace.stack if not any(part in frame.filename for part in _PLUMBING)]
    trace.stack[:] = [frame for frame in frames if not frame.filename.startswith(_OURS)] or frames
    message = redact(str(trace)).strip().partition("\n")[0]
    first_line = f"{type(error).__name__}: {shorten(message, 300)}" if message else type(error).__name__
    return f"{first_line}\n\n{shorten(redact(''.join(trace.format())), 20_000).rstrip()}"


def properties(attempt: Attempt, config: pytest.Config) -> list[tuple[str, object]]:
    """For JUnit, where the schema of its family lets a test case have any."""
    if config.getoption("xmlpath", None) and config.getini("junit_family") == "xunit2":
        return []
    slot = attempt.slot
    values = {
        "benchmark": slot.benchmark,
        "task": printable(slot.task),
        "attempt": slot.number,
        "status": attempt.status,
        "score": attempt.score,
        "cost": attempt.cost,
    }
    return [(f"agentbench_{name}", value) for name, value in values.items() if value is not None]


def present(
    attempt: Attempt, answer: Answer | None, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
) -> None:
    item.user_properties += properties(attempt, item.config)
    report.user_properties = list(item.user_properties)
    if attempt.status == "passed":
        if not (report.failed and call.excinfo is None):  # Unless a strict xfail objects.
            report.outcome, report.longrepr = "passed", None
        if answer:
            report.sections.append(("solution", printable(shorten(answer.solution, 20_000))))
    elif attempt.status in ("excluded", "unrun"):
        report.outcome = "skipped"
        report.longrepr = (item.nodeid, 1, printable(f"{attempt.status}: {attempt.reason}"))
        vars(report).pop("wasxfail", None)
    elif attempt.status == "error" or not hasattr(report, "wasxfail"):
        raised = call.excinfo.value if call.excinfo else None
        plain_assert = isinstance(raised, AssertionError) and not isinstance(raised, AttemptFailed)
        if not (plain_assert and attempt.status == "failed"):  # pytest explains those best itself.
            report.longrepr = _failure(item, printable(redact(attempt.explanation)))
        report.outcome = "failed"
        if attempt.status == "error":
            report.when = "setup"  # The only way to be an error in the terminal, JUnit and HTML alike.
            vars(report).pop("wasxfail", None)


def tolerate(attempt: Attempt, report: pytest.TestReport) -> None:
    """In a run that passes or fails as a whole, a miss or an error is an expected failure."""
    if report.failed and attempt.status in ("failed", "error"):
        report.outcome, report.wasxfail = "skipped", printable(redact(f"{attempt.status}: {attempt.reason}"))


def _failure(item: pytest.Item, text: str) -> Any:
    """A representation that is only this text, with its first line for the short summary."""
    try:
        pytest.fail(text, pytrace=False)
    except pytest.fail.Exception as error:
        error.__suppress_context__ = True
        failure: Any = pytest.ExceptionInfo.from_exception(error).getrepr(style="value", chain=False)
    failure.reprcrash.message = text.partition("\n")[0]
    failure.reprcrash.path = item.nodeid
    return failure
