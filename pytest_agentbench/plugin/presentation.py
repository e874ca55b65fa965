"""Showing an attempt's status in pytest's own terms, so that every reporter agrees with the stored run."""

from typing import Any

import pytest

from ..core.attempt import Answer, Attempt
from ..core.errors import AttemptFailed
from ..host.secrets import redact
from ..host.text import printable, shorten

#: A report whose text is an attempt's explanation has this attribute. It holds the failure's cause, or else the status.
LABEL = "agentbench_label"


def properties(attempt: Attempt, config: pytest.Config) -> list[tuple[str, object]]:
    """Return an attempt's properties for JUnit, if the schema of its family lets a test case have any."""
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
    """Rewrite the report of a test's phase so that it shows the attempt's status."""
    item.user_properties += properties(attempt, item.config)
    report.user_properties = list(item.user_properties)
    if attempt.status == "passed":
        if not (report.failed and call.excinfo is None):  # A strict xfail fails a pass without an exception.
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
            setattr(report, LABEL, attempt.cause or attempt.status)
        report.outcome = "failed"
        if attempt.status == "error":
            report.when = "setup"  # Only this makes it an error in the terminal, JUnit and HTML alike.
            vars(report).pop("wasxfail", None)


def tolerate(attempt: Attempt, report: pytest.TestReport) -> None:
    """Show a miss or an error as an expected failure, for a run that passes or fails as a whole."""
    if report.failed and attempt.status in ("failed", "error"):
        report.outcome, report.wasxfail = "skipped", printable(redact(f"{attempt.status}: {attempt.reason}"))


def _failure(item: pytest.Item, text: str) -> Any:
    """Represent a failure as this text alone, with its first line for the short summary."""
    try:
        pytest.fail(text, pytrace=False)
    except pytest.fail.Exception as error:
        error.__suppress_context__ = True
        failure: Any = pytest.ExceptionInfo.from_exception(error).getrepr(style="value", chain=False)
    failure.reprcrash.message = text.partition("\n")[0]
    failure.reprcrash.path = item.nodeid
    return failure
