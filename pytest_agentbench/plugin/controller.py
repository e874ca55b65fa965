"""The hooks of the process that the user started, which holds the coordinators and the terminal."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from ..core.errors import InputError
from ..gate.baseline_runs import baseline_runs, keep_baseline
from ..gate.completion import is_open, stopped_early
from ..host.garbage import rarely_collected
from ..host.secrets import redact
from ..host.text import count, printable
from ..reports.brief import show_command
from ..reports.files import append_step_summary, write_summary
from ..reports.standings import Contender
from ..reports.terminal import ending, ending_of_several, opening
from ..reports.unfinished import Notice, how_to_finish, notices, other_failures, unfinished
from ..results.store import StoredRun
from ..results.summary_format import GateVerdict, Summary
from ..run.coordinator import Coordinator, coordinators_for
from ..run.options import RunOptions
from . import link
from .checks import (
    PREFIX,
    RunCheck,
    add_suite_properties,
    checks_of,
    keep_missed,
    log_check,
    log_cut_short,
    rerun_command,
)
from .mishaps import Mishaps
from .screen import TerminalScreen


class Controller:
    def __init__(self, config: pytest.Config, agents: Sequence[RunOptions]) -> None:
        self.screen = TerminalScreen(config)
        self.coordinators = coordinators_for(agents, self.screen)
        # The first agent's serve for whatever concerns the whole command.
        self.options, self._first = agents[0], self.coordinators[0]
        self.screen.live_line.figures = self._first.progress.text
        self.mishaps = Mishaps(config, self.coordinators, self.options)
        self._agents = agents
        self._config = config
        self._here = config.invocation_params.dir
        self._session: pytest.Session | None = None
        self._summaries: dict[Coordinator, Summary] | None = None
        #: Why a summary could not be stored.
        self._trouble: str | None = None
        self._checks: dict[str, RunCheck] = {}
        #: Whether the session got through its loop of tests, and was not interrupted afterwards.
        self._ran_through = False
        #: The ids of the tests that have ended, and of the skipped attempts that --lf must remember.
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
                    with self._storing(run), rarely_collected():
                        summary = coordinator.summarise(self._ended if self._ran_through else None)
                        summaries[coordinator] = summary
                        if is_open(summary) and (stop := self.mishaps.stop(self._mistake, self._ran_through)):
                            summary["stopped"] = stop
                        keep_baseline(run.folder, coordinator.gate.baseline)
                        write_summary(run.folder, summary, notices(run, summary, self._here))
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
            self.screen.print_once(redact(line))

    def pytest_report_collectionfinish(self) -> list[str]:
        lines = list(dict.fromkeys(printable(line) for each in self.coordinators for line in each.header))
        for coordinator in self.coordinators:
            run = coordinator.run
            if run and run.resumed:
                finished = count(len(run.kept), "selected attempt")
                lines.append(f"Resuming {self.shown(run.folder)}, which has {finished} finished.")
                if run.errors and not coordinator.refusal():
                    verb = "gets" if run.errors == 1 else "get"
                    until = ", until the gate's verdict is known" if self.options.stop_early else ""
                    lines.append(f"{count(run.errors, 'attempt')} that ended in error {verb} a new try{until}.")
            elif run:
                lines.append(f"Storing the run in {self.shown(run.folder)}")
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
        tolerated = hasattr(report, "wasxfail") and self.options.judged_as_a_whole
        unrun = report.skipped and coordinator.status_of(coordinator.slots[report.nodeid]) == "unrun"
        if tolerated or (unrun and self._config.getoption("lf", False)):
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
                log_check(session, "run", RunCheck(False, self._why_it_fails(fault)))
            else:
                session.testsfailed += 1
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        if session.exitstatus in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR):
            # A summary from before the interruption may say that the gate passes.
            self._ran_through, self._summaries = False, None
        self._session, summaries = session, self.summaries()
        for options, coordinator in zip(self._agents, self.coordinators, strict=True):
            if coordinator.run and (summary := summaries.get(coordinator)):
                notice = unfinished(coordinator.run, summary, self._here)
                add_suite_properties(self._config, summary, options.label, notice)
        if summaries and not self._ran_through:
            self._checks.pop("gate", None)
            self._checks = checks_of(summaries.get(self._first), self.coordinators, self.options) | self._checks
        if self._mistake:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        if self._writes_reports and any(each.run for each in self.coordinators):
            for last in list(self._open.values()):
                log_cut_short(self._config, last)
            if session.exitstatus and not session.testsfailed:
                log_check(
                    session, "run", RunCheck(False, self._why_it_fails(self._mistake or "The run was interrupted."))
                )
        self._store_other_failures(session)
        yield
        keep_missed(self._config, self._missed)

    # This is the outermost wrapper, so that it comes after the list of failures, which may be a thousand lines long.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> Generator[None]:
        yield
        summary, first = self.summaries().get(self._first), opening(self._notices())
        fault = None if self.options.dry or exitstatus == pytest.ExitCode.USAGE_ERROR else self._fault()
        remarks = [each for each in (self._budget_remark(), fault, self._mistake) if each]
        lines = first + self._results() + [each for each in remarks if each not in "\n".join(first)]
        lines += [line for check in self._checks.values() for line in check.lines]
        if summary and self._checks and summary["gate"]:
            lines += self._how_to_read_a_loss(summary["gate"])
            lines += rerun_command(summary["gate"], self._first.slots, self._config)
        if summary and self._first.run and stopped_early(summary):
            how, command = how_to_finish(self._first.run, self._here, whole=True)
            lines += [how, f"  {command}"]
        if lines:
            terminalreporter.write_sep("=", "agentbench")
            for line in lines:
                terminalreporter.write_line(printable(line))

    def pytest_unconfigure(self) -> None:
        if self._session:
            self._store_other_failures(self._session)  # Another plugin may have changed the exit status since.
            for coordinator, summary in self.summaries().items():
                assert coordinator.run
                with suppress(OSError):
                    append_step_summary(summary, notices(coordinator.run, summary, self._here))
        for coordinator in self.coordinators:
            coordinator.close()

    def _store_other_failures(self, session: pytest.Session) -> None:
        """Add them to each summary. This comes after a baseline is saved, which has no use for them."""
        fault = self._fault() if self._ran_through and not self._first.refusal() else None
        failures = self.mishaps.other_failures(fault, int(session.exitstatus))
        for coordinator, summary in self.summaries().items():
            if (run := coordinator.run) and failures != summary.get("other_failures", []):
                summary["other_failures"] = failures
                with self._storing(run):
                    write_summary(run.folder, summary, notices(run, summary, self._here))

    @contextmanager
    def _storing(self, run: StoredRun) -> Iterator[None]:
        try:
            yield
        except (OSError, InputError) as error:
            self._trouble = (
                f"The summary was not stored ({error}). Mend that, then resume the run in {self._folder(run)}."
            )

    def _notices(self) -> list[Notice]:
        """Give one notice for all the unfinished runs, and one for the failures that no later line explains."""
        runs = [(each.run, summary) for each, summary in self.summaries().items() if each.run]
        found = [(run, notice) for run, summary in runs if (notice := unfinished(run, summary, self._here))]
        first = [notice for _, notice in found[:1]]
        if found and self.options.label:
            headings = [f"{run.manifest.agent['spec']}: {notice.heading}" for run, notice in found]
            first = [replace(first[0], heading="\n".join(headings))]
        failures = runs[0][1].get("other_failures", []) if runs else []
        others = other_failures([each for each in failures if not each["test"].startswith(PREFIX)])
        return [*first, others] if others else first

    def _how_to_read_a_loss(self, verdict: GateVerdict) -> list[str]:
        run, gate = self._first.run, self._first.gate
        lost = {(name, task) for name, figures in verdict["benchmarks"].items() for task in figures["lost"]}
        slots = sorted(slot for slot in self._first.slots.values() if slot[:2] in lost)
        slot = next((slot for slot in slots if self._first.status_of(slot) == "failed"), None)
        if not (run and slot and gate.baseline):
            return []
        earlier = baseline_runs(gate.baseline, gate.baseline_path, run, self._config.rootpath).get(slot[:2])
        against = self.shown(earlier.folder) if earlier else None
        return ["To read a lost task:", f"  {show_command(self.shown(run.folder), run.manifest, slot, against)}"]

    def _why_it_fails(self, fault: str) -> list[str]:
        lines = opening(self._notices())[:-1]
        return lines if fault in "\n".join(lines) else [*lines, fault]

    @property
    def _mistake(self) -> str | None:
        return next((each.mistake for each in self.coordinators if each.mistake), None)

    def _results(self) -> list[str]:
        """Give one agent's figures, or the table that compares several."""
        runs = [(each.run, summary) for each, summary in self.summaries().items() if each.run]
        if not runs:
            return []
        folder = self.shown(self._folder(runs[0][0]))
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
        for options, coordinator in zip(self._agents, self.coordinators, strict=True):
            summary = self.summaries().get(coordinator)
            unseen = coordinator.graded_any() and summary and summary["usage"] and not summary["usage"]["calls"]
            if unseen and options.capped and options.choice and options.choice.kind == "python":
                agent = options.label or "the agent"
                return f"No model call of {agent} was seen, so its budget capped nothing. See workspace.record()."
        return None

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self._here) if path.is_relative_to(self._here) else path)
