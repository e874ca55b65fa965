"""The result of running a task's unit tests, and how to explain it."""

import json
import re
import signal
from dataclasses import dataclass
from typing import Any

from ...core.attempt import FailureCause, Grade
from ...core.errors import InfrastructureError
from ...core.exhibits import Check, Checklist, Exhibit, Text
from ...host.text import count, shorten
from ...sandbox.running import JobResult
from ...sandbox.spec import Limits
from .task import CodeTask

#: The official name for a problem that belongs to no single test.
WHOLE = "ALL"
_FRAME = re.compile(r'^( *)File "__test__\.py", line (\d{1,9})(.*)$', re.MULTILINE)
_EXCEPTION = re.compile(r"^(?:\w+\.)*\w*(?:Error|Exception|Exit|Interrupt|SkipTest)\b.*", re.MULTILINE)
_SHOWN_CASES = 8


@dataclass(frozen=True)
class UnitTestResult:
    #: ``pass``, ``fail`` or ``timeout``, as in the official files.
    status: str
    reason: str
    #: The trace of each test that failed.
    cases: dict[str, str]
    output: str
    #: What went wrong, unless it passed.
    cause: FailureCause = "wrong_result"

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    def as_grade(self, task: CodeTask, solution: str) -> Grade:
        details = {"status": self.status, "cases": self.cases, "output": self.output, "calibration": task.calibration}
        # A report quotes the lines that the traces point at, and has no dataset.
        if self.cases:
            details["test"] = task.test
        return Grade(float(self.passed), details, "" if self.passed else self.explain(task, solution), self.cause)

    def explain(self, task: CodeTask, solution: str) -> str:
        sections = [self.reason]
        for case, trace in list(self.cases.items())[:_SHOWN_CASES]:
            if trace != self.reason:
                located = _locate(trace, task.calibration, solution, task.test)
                sections.append(f"--- {case} ---\n{shorten(located, 3000).rstrip()}")
        if len(self.cases) > _SHOWN_CASES:
            sections.append(f"--- and {len(self.cases) - _SHOWN_CASES} more, in attempt.json ---")
        if self.output.strip():
            sections.append(f"--- output ---\n{shorten(self.output, 2000).rstrip()}")
        lines = enumerate(_lines(shorten(solution, 20_000).rstrip()), 1)
        sections.append("\n".join(["--- solution.py ---", *(f"{number:4}  {line}".rstrip() for number, line in lines)]))
        return "\n\n".join(sections)


def exhibits(grade: Grade | None, solution: str) -> list[Exhibit]:
    """Show the solution, and what the stored verdict says of it."""
    details = grade.details if grade else {}
    parts = details.get("calibration", ""), solution, details.get("test", "")
    checks = [
        Check(False, f"{'All tests' if case == WHOLE else case}: {_exception(trace)}", _locate(trace, *parts))
        for case, trace in details.get("cases", {}).items()
    ]
    found: list[Exhibit] = [Text("solution.py", solution, "python")] if solution else []
    if checks:
        found.append(Checklist("Failed cases", checks))
    if details.get("output", "").strip():
        found.append(Text("Output", details["output"]))
    return found


def read_verdict(outcome: JobResult, token: str, limits: Limits, timeout: float) -> UnitTestResult:
    events = _events(outcome.report, token)
    if not events and not outcome.exceeded:
        raise InfrastructureError(f"The grader failed before it ran the solution.\n\n{outcome.output}")
    started = [event["case"] for event in events if event["event"] == "start"]
    cases = {event["case"]: event["trace"] for event in events if event["event"] == "problem"}
    output = shorten(outcome.output, 10_000)

    if not events or events[-1]["event"] != "end":
        what = limits.describe(outcome.exceeded, timeout) if outcome.exceeded else _describe_exit(outcome.status)
        reason = f"the solution {what} {f'in {started[-1]}' if started else 'before the first test'}"
        cases = {**cases, WHOLE: reason}
        if outcome.exceeded == "time":
            return UnitTestResult("timeout", reason, cases, output, "timeout")
        return UnitTestResult("fail", reason, cases, output, "limit" if outcome.exceeded else "wrong_result")
    if WHOLE in cases:
        return UnitTestResult(
            "fail", f"the tests could not run: {_exception(cases[WHOLE])}", cases, output, _cause(cases)
        )
    if cases:
        case, trace = next(iter(cases.items()))
        failed = len({name.partition(" ")[0] for name in cases})  # Subtests count as their test.
        tally = f"{failed} of {count(len(started), 'test')} failed; " if started else ""
        return UnitTestResult("fail", f"{tally}{case}: {_exception(trace)}", cases, output, _cause(cases))
    if not started:
        return UnitTestResult("fail", "no test ran", {WHOLE: "no test ran"}, output)
    return UnitTestResult("pass", "", {}, output)


def _cause(cases: dict[str, str]) -> FailureCause:
    """Tell code that could not run from code that ran and was wrong, by the exceptions in the traces."""
    raised = {case: _exception(trace).partition(":")[0] for case, trace in cases.items()}
    if raised.get(WHOLE) in ("SyntaxError", "IndentationError", "TabError"):
        return "invalid_answer"
    if {"ImportError", "ModuleNotFoundError"}.intersection(raised.values()):
        return "failed_import"
    return "limit" if "MemoryError" in raised.values() else "wrong_result"


def _events(report: bytes, token: str) -> list[dict[str, Any]]:
    """Read the grader's own lines. A solution can write to the same pipe, but is not told the token."""
    events = []
    for line in report.decode(errors="replace").split("\n"):
        mark, _, data = line.partition(" ")
        if mark == token:
            try:
                events.append(json.loads(data))
            except ValueError:
                return events  # The line is cut or garbled, so what follows may be incomplete.
    return events


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"ended the process (exit status {status})"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"


def _exception(trace: str) -> str:
    """Find the line of a trace that names the exception."""
    last = trace.rpartition("Traceback (most recent call last):")[2]
    named = _EXCEPTION.search(last)
    unindented = (line for line in last.split("\n") if line[:1].strip())
    return shorten(named[0] if named else next(unindented, ""), 240)


def _locate(trace: str, calibration: str, solution: str, test: str) -> str:
    """Turn line numbers in the one module that ran into lines of its three parts, and quote them."""
    parts = {
        "<calibration>": _lines(calibration)[:-1],
        "solution.py": _lines(f"{solution}\n")[:-1],
        "<tests>": _lines(test),
    }

    def rewrite(frame: re.Match[str]) -> str:
        indent, number, function = frame[1], int(frame[2]), frame[3]
        for name, lines in parts.items():
            if 0 < number <= len(lines):
                quoted = f"\n{indent}  {lines[number - 1].strip()}" if function else ""
                return f'{indent}File "{name}", line {number}{function}{quoted}'
            number -= len(lines)
        return frame[0]

    return _FRAME.sub(rewrite, trace)


def _lines(source: str) -> list[str]:
    return re.split(r"\r\n?|\n", source)
