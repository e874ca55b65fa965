"""The hooks of the process that the user started, which holds the coordinator and the terminal."""

from collections.abc import Generator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import pytest

from ..core.errors import InputError
from ..core.usage import dollars
from ..host.text import count, printable
from ..reports.files import append_step_summary, write_summary
from ..reports.terminal import ending
from ..results.summary_format import Summary
from ..run.coordinator import Coordinator
from ..run.options import RunOptions
from . import link
from .checks import RunCheck, add_suite_properties, checks_of, keep_missed, log_check, log_cut_short, rerun_command


class Controller:
    def __init__(self, config: pytest.Config, options: RunOptions) -> None:
        self.options = options
        self.coordinator = Coordinator(options, self._show)
        self._config = config
        self._summary: Summary | None = None
        #: Why the summary could not be stored.
        self._trouble: str | None = None
        self._checks: dict[str, RunCheck] = {}
        #: Whether the session got through its loop of tests, and was not interrupted afterwards.
        self._ran_through = False
        #: The ids of the tests that have ended, and of the attempts that were shown as expected failures.
        self._ended: set[str] = set()
        self._missed: set[str] = set()
        #: The latest report of each attempt that is under way.
        self._open: dict[str, pytest.TestReport] = {}
        self._writes_reports = bool(config.getoption("xmlpath", None) or config.getoption("htmlpath", None))

    def summary(self) -> Summary | None:
        """Return the run's figures, and store them on the first call. Call this only once the attempts are over."""
        run = self.coordinator.run
        if run and not self._summary and not self._trouble:
            try:
                self._summary = self.coordinator.summarise(self._ended if self._ran_through else None)
                write_summary(run.folder, self._summary)
            except (OSError, InputError) as error:
                self._trouble = f"The summary was not stored ({error}). Mend that, then resume the run in {run.folder}."
        return self._summary

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        channel = node.gateway.newchannel()

        def reply(request: str) -> None:
            with suppress(OSError):  # The worker may have died while it waited.
                channel.send(link.respond(self.coordinator, request))

        channel.setcallback(reply)
        node.workerinput["agentbench"] = channel

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        if self.coordinator.mistake:
            raise pytest.UsageError(self.coordinator.mistake)
        for line in self.pytest_report_collectionfinish():
            self.coordinator.say(line)

    def pytest_report_collectionfinish(self) -> list[str]:
        run, lines = self.coordinator.run, [printable(line) for line in self.coordinator.header]
        if run and run.resumed:
            finished = count(len(run.kept), "selected attempt")
            lines.append(f"Resuming {self._shown(run.folder)}, which has {finished} finished.")
            if run.errors and not self.coordinator.refusal():
                verb = "gets" if run.errors == 1 else "get"
                lines.append(f"{count(run.errors, 'attempt')} that ended in error {verb} a new try.")
        elif run:
            lines.append(f"Storing the run in {self._shown(run.folder)}")
        return lines

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.nodeid not in self.coordinator.slots:
            return
        if report.when == "teardown":
            self._open.pop(report.nodeid, None)
            self._ended.add(report.nodeid)
        else:
            self._open[report.nodeid] = report
        if hasattr(report, "wasxfail") and self.options.judged_as_a_whole:
            self._missed.add(report.nodeid)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        if self.options.dry or self.coordinator.mistake:
            return result
        self._ran_through = True
        self._checks = checks_of(self.summary(), self.coordinator, self.options)
        for name, check in self._checks.items():
            log_check(session, name, check)
        if not session.testsfailed and (fault := self._fault()):
            # A line in the terminal is enough, unless a file would show nothing but passes and skips.
            if self._writes_reports:
                log_check(session, "run", RunCheck(False, [fault]))
            else:
                session.testsfailed += 1
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        if session.exitstatus in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR):
            # A summary from before the interruption may say that the gate passes.
            self._ran_through, self._summary = False, None
        if summary := self.summary():
            add_suite_properties(self._config, summary)
            with suppress(OSError):
                append_step_summary(summary)
            if not self._ran_through:
                self._checks.pop("gate", None)
                self._checks = checks_of(summary, self.coordinator, self.options) | self._checks
        if self.coordinator.mistake:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        if self._writes_reports and self.coordinator.run:
            for last in list(self._open.values()):
                log_cut_short(self._config, last)
            if session.exitstatus and not session.testsfailed:
                log_check(session, "run", RunCheck(False, [self.coordinator.mistake or "The run was interrupted."]))
        yield
        keep_missed(self._config, self._missed)

    # This is the outermost wrapper, so that it comes after the list of failures, which may be a thousand lines long.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> Generator[None]:
        yield
        run = self.coordinator.run
        lines = ending(self._summary, self._shown(run.folder)) if run and self._summary else []
        fault = None if self.options.dry or exitstatus == pytest.ExitCode.USAGE_ERROR else self._fault()
        lines += filter(None, [self._budget_remark(), fault, self.coordinator.mistake])
        lines += [line for check in self._checks.values() for line in check.lines]
        if self._summary and self._checks and self._summary["gate"]:
            lines += rerun_command(self._summary["gate"], self.coordinator.slots, self._config)
        if lines:
            terminalreporter.write_sep("=", "agentbench")
            for line in lines:
                terminalreporter.write_line(printable(line))

    def pytest_unconfigure(self) -> None:
        self.coordinator.close()

    def _fault(self) -> str | None:
        """Say why the run fails even if no test did."""
        if self._trouble:
            return self._trouble
        if halted := self.coordinator.budget.halted:
            return f"The run was stopped. {halted}"
        return None if self.coordinator.graded_any() else "No attempt was graded, so this run fails."

    def _budget_remark(self) -> str | None:
        budget, choice = self.coordinator.budget, self.options.choice
        if budget.refusal() and budget.cap and not budget.halted:
            return f"The budget of {dollars(budget.cap)} is spent. To go on, resume with a higher one."
        if self.options.capped and self._summary and not budget.calls and choice and choice.kind == "python":
            return "No model call of the agent was seen, so its budget capped nothing. See workspace.record()."
        return None

    def _show(self, line: str) -> None:
        """Print a line at once. A terminal that is gone must not raise in the agent whose call caused the line."""
        plugins = self._config.pluginmanager
        terminal, capture = plugins.get_plugin("terminalreporter"), plugins.get_plugin("capturemanager")
        if terminal:
            with suppress(OSError), capture.global_and_fixture_disabled() if capture else nullcontext():
                if terminal._tw.width_of_current_line and not terminal.currentfspath:
                    terminal.write("\n")
                terminal.write_line(printable(line))
                terminal.flush()

    def _shown(self, path: Path) -> str:
        here = self._config.invocation_params.dir
        return str(path.relative_to(here) if path.is_relative_to(here) else path)
