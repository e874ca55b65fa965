"""This program runs one solution with its tests. It is sent into the sandbox, where each run gets a fresh fork."""

from __future__ import annotations

import builtins
import json
import os
import resource
import sys
import tempfile
import traceback
import types
import unittest
from collections.abc import Callable
from typing import Any

# Tests patch freely and do not always undo it, so these are held from before any of them runs.
_write, _getpid, _encode = os.write, os.getpid, json.JSONEncoder().encode

_ADDRESS_SPACE = 30 << 30
_STACK = 10 << 20
_LONGEST_TRACE = 20_000
_MOST_TRACES = 100


class Result(unittest.TestResult):
    """This reports each test as it starts and fails, so that the host knows where a crash happened."""

    def __init__(self, report: Callable[..., None]) -> None:
        super().__init__()
        self._report = report
        self._reported = 0
        self._seen = {"failures": 0, "errors": 0}

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self._report(event="start", case=_name(test))

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        self.flush()

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        method = getattr(test, getattr(test, "_testMethodName", ""), None)
        if not any(getattr(part, "__unittest_skip__", False) for part in (test, method)):
            self.failures.append((test, f"unittest.SkipTest: {reason} (a test that is cut short has not passed)\n"))

    def flush(self) -> None:
        for kind, seen in self._seen.items():
            problems = getattr(self, kind)
            for test, trace in problems[seen:]:
                self._reported += 1
                if self._reported <= _MOST_TRACES:
                    self._report(event="problem", case=_name(test), trace=_shorten(trace))
            self._seen[kind] = len(problems)


def main(payload: bytes, report_fd: int) -> None:
    request = json.loads(payload)
    token, pid = request.pop("token"), _getpid()

    def report(**event: Any) -> None:
        if _getpid() == pid:  # A fork made by the solution would run the remaining tests too.
            data = f"\n{token} {_encode(event)}\n".encode()
            while data:
                data = data[_write(report_fd, data) :]

    _prepare()
    streams = sys.stdout, sys.stderr
    module = types.ModuleType("__test__")
    vars(module).update(__builtins__=builtins, __file__="__test__.py", sys=sys, os=os, environ=os.environ)
    result = Result(report)
    report(event="ready")
    try:
        # Without dont_inherit, this file's own __future__ import would apply to the solution.
        exec(compile(request["source"], "__test__.py", "exec", dont_inherit=True), vars(module))
        sys.modules["__test__"] = module
        unittest.TestLoader().loadTestsFromTestCase(module.TestCases).run(result)
        result.flush()
    except BaseException as error:
        frames = error.__traceback__.tb_next if error.__traceback__ else None
        report(event="problem", case="ALL", trace=_shorten("".join(traceback.format_exception(None, error, frames))))
    report(event="end")
    for stream in streams:
        if not stream.closed:
            stream.flush()


def _prepare() -> None:
    """Set up the conditions under which the official grader runs a solution."""
    guest = sys.modules[f"{__package__}.job"]
    guest.lower_limit(resource.RLIMIT_AS, _ADDRESS_SPACE)
    guest.lower_limit(resource.RLIMIT_DATA, _ADDRESS_SPACE)
    guest.lower_limit(resource.RLIMIT_STACK, _STACK)
    os.chdir(tempfile.mkdtemp())
    vars(builtins).update(exit=None, quit=None)
    sys.stdin = open(os.devnull, "w")  # noqa: SIM115 - Reading it raises.
    sys.stdout = open(1, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed()


def _name(test: unittest.TestCase) -> str:
    return test.id().replace("__test__.TestCases.", "", 1)[:200]


def _shorten(trace: str) -> str:
    half = _LONGEST_TRACE // 2
    return trace if len(trace) <= _LONGEST_TRACE else f"{trace[:half]}\n[...]\n{trace[-half:]}"
