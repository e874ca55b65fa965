"""This module records how each test of pytest and unittest ends. PYTEST_DONT_REWRITE

A ``.pth`` file calls ``start`` in every Python process of a grading, so the task's command needs no option. It imports
no runner by itself. Each line of the record is an outcome, a space, and the name of a test.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from io import FileIO

TYPE_CHECKING = False  # Importing `typing` would slow down every process.
if TYPE_CHECKING:
    from typing import Any

# This variable is set while tests run. What they run in turn, even with pytest, is their own affair.
_TESTING = "AGENTBENCH_TESTING"
_PLUGINS = "PYTEST_PLUGINS"
_DOCTEST = "[doctest] "
_UNITTEST_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


class _Record:
    path = ""
    _file: FileIO | None = None

    def open(self) -> None:
        """Open the file before any test runs, since one may mock the file system or give up its permissions."""
        self._file = self._file or FileIO(self.path, "a")

    def add(self, outcome: str, name: str) -> None:
        assert self._file
        self._file.write(f"{outcome} {' '.join(name.splitlines())}\n".encode(errors="backslashreplace"))


_RECORD = _Record()


def start(path: str) -> None:
    if _TESTING not in os.environ and not _RECORD.path:
        _RECORD.path = path
        sys.meta_path.insert(0, _ImportWatcher())


class _ImportWatcher:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name == "_pytest":
            os.environ[_PLUGINS] = ",".join([*_other_plugins(), __name__])
        if name != "unittest.result":
            return None
        spec: Any = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_watch(module: Any) -> None:
            execute(module)
            _UnittestWatcher(module.TestResult)

        spec.loader.exec_module = execute_and_watch
        return spec


class _UnittestWatcher:
    """This wraps the methods of ``unittest.TestResult``, which every runner's own result class calls."""

    def __init__(self, result_class: Any) -> None:
        #: The result to which the outermost running test reports.
        self._running: Any = None
        for method in ("startTest", "stopTest", "addSubTest", *_UNITTEST_OUTCOMES):
            setattr(result_class, method, self._wrap(method, getattr(result_class, method)))

    def _wrap(self, method: str, original: Any) -> Any:
        def watched(result: Any, test: Any, *arguments: Any, **keywords: Any) -> Any:
            if self._running is result or (self._running is None and _TESTING not in os.environ):
                self._note(method, result, test, arguments)
            return original(result, test, *arguments, **keywords)

        return watched

    def _note(self, method: str, result: Any, test: Any, arguments: Any) -> None:
        if method == "startTest":
            _RECORD.open()
            self._running, os.environ[_TESTING] = result, "1"
            result.failfast = False
        elif method == "stopTest":
            self._running = None
            os.environ.pop(_TESTING, None)
        elif method == "addSubTest":
            _RECORD.add("failed" if arguments[-1] else "passed", f"{test.id()} (subtest)")
        else:
            _RECORD.open()
            outcome, kind = _UNITTEST_OUTCOMES[method], type(test).__name__
            if outcome == "failed" and kind in ("_FailedTest", "_ErrorHolder"):
                outcome = "unloaded"
            _RECORD.add(outcome, f"{test.test_case.id()} (subtest)" if kind == "_SubTest" else _name_of(test))


def _name_of(test: Any) -> str:
    file = getattr(getattr(test, "_dt_test", None), "filename", None)
    return _doctest_name(file, test.id()) if isinstance(file, str) else str(test.id())


def _doctest_name(file: str, name: str) -> str:
    """Name a doctest by its file, which shows whether it is part of the reference."""
    return f"{os.path.realpath(file)}::{name}"


def pytest_configure(config: Any) -> None:
    if _TESTING not in os.environ:
        _RECORD.open()
        config.option.maxfail = 0  # A test that does not count must not keep the others from running.
        config.pluginmanager.register(_PytestWatcher(str(getattr(config, "rootpath", None) or config.rootdir)))
        if hasattr(config.hook, "pytest_xdist_setupnodes"):
            config.pluginmanager.register(_WorkerLoader())
    elif hasattr(config, "workerinput"):  # A worker of xdist has read the options anew.
        config.option.maxfail = 0
        os.environ[_PLUGINS] = ",".join(_other_plugins())


class _WorkerLoader:
    """This has the workers of xdist load this module too."""

    def pytest_xdist_setupnodes(self, specs: Any) -> None:
        for spec in specs:
            spec.env[_PLUGINS] = ",".join([*_other_plugins(), __name__])


class _PytestWatcher:
    """Under xdist only the controller has this plugin, and it gets the reports of all workers."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._outcomes: dict[str, str] = {}
        self._plugins = os.environ.get(_PLUGINS, "")
        # A test may start pytest in another environment, which lacks this module.
        os.environ[_TESTING], os.environ[_PLUGINS] = "1", ",".join(_other_plugins())

    def pytest_unconfigure(self) -> None:
        os.environ.pop(_TESTING, None)
        os.environ[_PLUGINS] = self._plugins

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            _RECORD.add("unloaded", report.nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        name = report.nodeid
        file, _, title = report.location
        if str(title).startswith(_DOCTEST):
            name = _doctest_name(os.path.join(self._root, file), title[len(_DOCTEST) :])
        if report.outcome == "rerun":
            self._outcomes.pop(name, None)
        elif hasattr(report, "context"):
            _RECORD.add(report.outcome, f"{name} (subtest)")
        else:
            if report.failed or ((report.skipped or report.when == "call") and name not in self._outcomes):
                self._outcomes[name] = report.outcome
            if report.when not in ("setup", "call") and name in self._outcomes:
                _RECORD.add(self._outcomes.pop(name), name)


def _other_plugins() -> list[str]:
    return [name for name in os.environ.get(_PLUGINS, "").split(",") if name not in ("", __name__)]
