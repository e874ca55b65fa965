"""Reporting the attempt of an xdist worker that died as an error."""

from collections.abc import Generator

import pytest

from ..core.attempt import Attempt
from .controller import Controller
from .presentation import properties, tolerate


class CrashedWorkers:
    def __init__(self, config: pytest.Config, controller: Controller) -> None:
        self._config = config
        self._controller = controller
        self._crashed: dict[str, Attempt] = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        if coordinator := self._controller.coordinator_of(crashitem):
            slot = coordinator.slots[crashitem]
            attempt = self._crashed[crashitem] = coordinator.note_crash(slot, str(report.longrepr))
            report.when = "setup"
            if self._controller.options.judged_as_a_whole:
                tolerate(attempt, report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        """Add the teardown that a dead worker never sends, since JUnit and the HTML report wait for one."""
        yield
        if attempt := self._crashed.pop(report.nodeid, None):
            teardown = pytest.TestReport(report.nodeid, report.location, {}, "passed", None, "teardown")
            teardown.user_properties = properties(attempt, self._config)
            teardown.node = report.node  # type: ignore[attr-defined]
            self._config.hook.pytest_runtest_logreport(report=teardown)
