"""The hooks of the process that the user started, which holds the coordinators and the terminal."""

from collections.abc import Generator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import pytest

from ..core.errors import InputError
from ..core.usage import dollars
from ..host.text import count, printable
from ..reports.files import append_step_summary, write_summary
from ..reports.standings import Contender
from ..reports.terminal import ending, ending_of_several
from ..results.store import StoredRun
from ..results.summary_format import Summary
from ..run.coordinator import Coordinator, coordinators_for
from ..run.options import RunOptions
from . import link
from .checks import RunCheck, add_suite_properties, checks_of, keep_missed, log_check, log_cut_short, rerun_command


class Controller:
    def __init__(self, config: pytest.Config, agents: Sequence[RunOptions]) -> None:
        self.coordinators = coordinators_for(agents, self._show)
        # The first agent's serve for whatever concerns the whole command.
        self.options, self._first = agents[0], self.coordinators[0]
        self._agents = agents
        self._config = config
        self._summaries: dict[Coordinator, Summary] | None = None
        #: Why a summary could not be stored.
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

    def summaries(self) -> dict[Coordinator, Summary]:
        """Return each run's figures, and store them on the first call. Call this only once the attempts are over."""
        if self._summaries is None:
            summaries = {}
            for coordinator in self.coordinators:
                if run := coordinator.run:
                    try:
                        summaries[coordinator] = coordinator.summarise(self._ended if self._ran_through else None)
                        write_summary(run.folder, summaries[coordinator])
                    except (OSError, InputError) as error:
                        remedy = f"Mend that, then resume the run in {self._folder(run)}."
                        self._trouble = f"The summary was not stored ({error}). {remedy}"
            self._summaries = summaries
        return self._summaries

    def contenders(self) -> list[Contender]:
        """Return the runs to compare, which are none unless the command has several agents."""
        runs = [(summary, each.run) for each, summary in self.summaries().items() if each.run and self.options.label]
        distinct = len({summary["agent"]["spec"] for summary, _ in runs}) == len(runs)
        return [Contender(each["agent"]["spec"] if distinct else run.folder.name, each, run) for each, run in runs]

    def coordinator_of(self, test: str) -> Coordinator | None:
        """Return the coordinator that stores a test's attempt, or None for an ordinary test."""
        return next((each for each in self.coordinators if test in each.slots), None)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["agentbench"] = [link.serve(each, node.gateway.newchannel()) for each in self.coordinators]

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        if self._mistake:
            raise pytest.UsageError(self._mistake)
        for line in self.pytest_report_collectionfinish():
            self._first.say(line)

    def pytest_report_collectionfinish(self) -> list[str]:
        lines = list(dict.fromkeys(printable(line) for each in self.coordinators for line in each.header))
        for coordinator in self.coordinators:
            run = coordinator.run
            if run and run.resumed:
                finished = count(len(run.kept), "selected attempt")
                lines.append(f"Resuming {self._shown(run.folder)}, which has {finished} finished.")
                if run.errors and not coordinator.refusal():
                    verb = "gets" if run.errors == 1 else "get"
                    until = ", until the gate's verdict is known" if self.options.stop_early else ""
                    lines.append(f"{count(run.errors, 'attempt')} that ended in error {verb} a new try{until}.")
            elif run:
                lines.append(f"Storing the run in {self._shown(run.folder)}")
        return lines

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not (coordinator := self.coordinator_of(report.nodeid)):
            return
        if report.when == "teardown":
            self._open.pop(report.nodeid, None)
            self._ended.add(report.nodeid)
            coordinator.note_ended(coordinator.slots[report.nodeid])
        else:
            self._open[report.nodeid] = report
        if hasattr(report, "wasxfail") and self.options.judged_as_a_whole:
            self._missed.add(report.nodeid)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        if self.options.dry or self._mistake:
            return result
        self._ran_through = True
        self._checks = checks_of(self.summaries().get(self._first), self.coordinators, self.options)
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
            self._ran_through, self._summaries = False, None
        summaries = self.summaries()
        for options, coordinator in zip(self._agents, self.coordinators, strict=True):
            if summary := summaries.get(coordinator):
                add_suite_properties(self._config, summary, options.label)
                with suppress(OSError):
                    append_step_summary(summary)
        if summaries and not self._ran_through:
            self._checks.pop("gate", None)
            self._checks = checks_of(summaries.get(self._first), self.coordinators, self.options) | self._checks
        if self._mistake:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        if self._writes_reports and any(each.run for each in self.coordinators):
            for last in list(self._open.values()):
                log_cut_short(self._config, last)
            if session.exitstatus and not session.testsfailed:
                log_check(session, "run", RunCheck(False, [self._mistake or "The run was interrupted."]))
        yield
        keep_missed(self._config, self._missed)

    # This is the outermost wrapper, so that it comes after the list of failures, which may be a thousand lines long.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> Generator[None]:
        yield
        summary, lines = self.summaries().get(self._first), self._results()
        fault = None if self.options.dry or exitstatus == pytest.ExitCode.USAGE_ERROR else self._fault()
        lines += filter(None, [self._budget_remark(), fault, self._mistake])
        lines += [line for check in self._checks.values() for line in check.lines]
        if summary and self._checks and summary["gate"]:
            lines += rerun_command(summary["gate"], self._first.slots, self._config)
        if lines:
            terminalreporter.write_sep("=", "agentbench")
            for line in lines:
                terminalreporter.write_line(printable(line))

    def pytest_unconfigure(self) -> None:
        for coordinator in self.coordinators:
            coordinator.close()

    @property
    def _mistake(self) -> str | None:
        return next((each.mistake for each in self.coordinators if each.mistake), None)

    def _results(self) -> list[str]:
        """Give one agent's figures, or the table that compares several."""
        runs = [(each.run, summary) for each, summary in self.summaries().items() if each.run]
        if not runs:
            return []
        folder = self._shown(self._folder(runs[0][0]))
        if self.options.label:
            return ending_of_several(self.contenders(), [summary for _, summary in runs], folder)
        return ending(runs[0][1], folder)

    def _folder(self, run: StoredRun) -> Path:
        """Return the folder that resumes the whole command."""
        return run.folder.parent if self.options.subfolder else run.folder

    def _fault(self) -> str | None:
        """Say why the run fails even if no test did."""
        if self._trouble:
            return self._trouble
        if halted := self._first.budget.halted:
            return f"The run was stopped. {halted}"
        started = [each for each in self.coordinators if each.run]
        if not any(each.graded_any() for each in started):
            return "No attempt was graded, so this run fails."
        idle = [each.run.manifest.agent["spec"] for each in started if each.run and not each.graded_any()]
        return f"No attempt of {idle[0]} was graded, so this run fails." if idle else None

    def _budget_remark(self) -> str | None:
        budget = self._first.budget
        if budget.refusal() and budget.cap and not budget.halted:
            return f"The budget of {dollars(budget.cap)} is spent. To go on, resume with a higher one."
        for options, coordinator in zip(self._agents, self.coordinators, strict=True):
            summary = self.summaries().get(coordinator)
            unseen = summary and summary["usage"] and not summary["usage"]["calls"]
            if unseen and options.capped and options.choice and options.choice.kind == "python":
                agent = options.label or "the agent"
                return f"No model call of {agent} was seen, so its budget capped nothing. See workspace.record()."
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
