"""The hooks of the process that the user started: it owns the stored run and the terminal."""

from collections.abc import Generator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import pytest

from ..benchmarks import reader_of
from ..core.attempt import Attempt, Slot
from ..core.errors import InputError
from ..core.usage import dollars
from ..gate.completion import only_skipped, skipped_in
from ..host.text import count, printable
from ..reports.files import append_step_summary, write_summary
from ..reports.terminal import ending
from ..results import durations
from ..results.store import StoredRun
from ..results.summary import summarise
from . import link
from .checks import add_suite_properties, keep_missed, log_check, log_cut_short
from .desk import Desk
from .gating import Gate, add_gate_properties, rerun_command
from .options import repeatable
from .presentation import properties, tolerate
from .settings import Settings

_RECOUNTED = "These attempts were shown as excluded. They count as failed, since a later attempt at the task counts:"


class Controller:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config = config
        self._settings = settings
        self._gate = Gate(settings)
        self._checks: dict[str, tuple[bool, list[str]]] = {}
        self._missed: set[str] = set()
        self._desk = Desk(settings, self._gate, config.rootpath, self._show)
        self._summary: dict[str, Any] | None = None
        self._trouble: str | None = None
        #: Whether the session got through all of its tests, and was not interrupted afterwards.
        self._ran_through = False
        #: The tests that have ended in this command.
        self._ended: set[str] = set()
        self._skipped_before = skipped_in(settings.results) if settings.results else set()
        self._crashed: dict[str, Attempt] = {}
        #: The latest report of each attempt that is under way.
        self._open: dict[str, pytest.TestReport] = {}
        self._writes_reports = bool(config.getoption("xmlpath", None) or config.getoption("htmlpath", None))

    def respond(self, request: str) -> str:
        return link.respond(self._desk, request)

    def summary(self) -> dict[str, Any] | None:
        """The run's figures, stored when they are first asked for. Ask only once the attempts are over."""
        run = self._desk.run
        if run and not self._summary and not self._trouble:
            try:
                summary = summarise(run, reader_of)
                summary["finished"] = self._finished(summary)
                summary["gate"] = self._gate.judge(summary)
                self._summary = summary
                write_summary(run.folder, summary)
                durations.remember(self._desk.seconds)
            except (OSError, InputError) as error:
                self._trouble = f"The summary was not stored ({error}). Mend that, then resume the run in {run.folder}."
        return self._summary

    def stored_run(self) -> StoredRun | None:
        return self._desk.run

    def slot_of(self, node_id: str) -> Slot | None:
        return self._desk.slots.get(node_id)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        channel = node.gateway.newchannel()

        def reply(request: str) -> None:
            with suppress(OSError):  # The worker may have died while it waited.
                channel.send(self.respond(request))

        channel.setcallback(reply)
        node.workerinput["agentbench"] = channel

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        if self._desk.refusal:
            raise pytest.UsageError(self._desk.refusal)
        for line in self.pytest_report_collectionfinish():
            self._desk.say(line)

    def pytest_report_collectionfinish(self) -> list[str]:
        run, lines = self._desk.run, [printable(line) for line in self._desk.header]
        if run and run.resumed:
            lines.append(
                f"Resuming {self._shown(run.folder)}, which has {count(len(run.kept), 'selected attempt')} finished."
            )
            if errors := self._desk.errors_to_retry:
                lines.append(
                    f"{count(errors, 'attempt')} that ended in error {'gets' if errors == 1 else 'get'} a new try."
                )
        elif run:
            lines.append(f"Storing the run in {self._shown(run.folder)}")
        return lines

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        run, slot = self._desk.run, self._desk.slots.get(crashitem)
        if run and slot:
            attempt = self._crashed[crashitem] = Attempt(slot, "error", explanation=str(report.longrepr))
            with suppress(OSError, InputError):  # If it is not stored, it counts as unrun.
                stored = run.attempt(slot)
                if not (stored and stored.final):
                    run.save_attempt(attempt)
            report.when = "setup"
            if self._settings.tolerant:
                tolerate(attempt, report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        yield
        if report.when == "teardown":
            self._open.pop(report.nodeid, None)
            self._ended.add(report.nodeid)
        elif report.nodeid in self._desk.slots:
            self._open[report.nodeid] = report
        if hasattr(report, "wasxfail") and self._settings.tolerant and report.nodeid in self._desk.slots:
            self._missed.add(report.nodeid)
        # JUnit and the HTML report wait for a teardown, which a dead worker never sends.
        if attempt := self._crashed.pop(report.nodeid, None):
            teardown = pytest.TestReport(
                report.nodeid,
                report.location,
                {},
                "passed",
                None,
                "teardown",
                user_properties=properties(attempt, self._config),
            )
            teardown.node = report.node  # type: ignore[attr-defined]
            self._config.hook.pytest_runtest_logreport(report=teardown)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        if self._settings.dry or self._desk.refusal:
            return result
        self._ran_through = True
        self._checks = self._gate.conclude(self.summary() or {"benchmarks": {}})
        if self._desk.recounted and not self._settings.tolerant:
            self._checks["excluded"] = (
                False,
                [_RECOUNTED, *(f"  {self._desk.name_of(each)}" for each in self._desk.recounted)],
            )
        for name, (passed, lines) in self._checks.items():
            log_check(session, name, passed, lines)
        if not session.testsfailed and (fault := self._fault()):
            # A line in the terminal is enough, unless a file would show nothing but passes and skips.
            if self._writes_reports:
                log_check(session, "run", False, [fault])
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
            add_gate_properties(self._config, summary)
            with suppress(OSError):
                append_step_summary(summary)
            if not self._ran_through:
                self._checks.pop("gate", None)
                self._checks = self._gate.conclude(summary) | self._checks
        if self._desk.refusal:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        if self._writes_reports and self._desk.run:
            for last in list(self._open.values()):
                log_cut_short(self._config, last)
            if session.exitstatus and not session.testsfailed:
                log_check(session, "run", False, [self._desk.refusal or "The run was interrupted."])
        yield
        keep_missed(self._config, self._missed)

    # Outermost, to come after the list of failures, which may be a thousand lines long.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> Generator[None]:
        yield
        run = self._desk.run
        lines = ending(self._summary, self._shown(run.folder)) if run and self._summary else []
        fault = None if self._settings.dry or exitstatus == pytest.ExitCode.USAGE_ERROR else self._fault()
        lines += filter(None, [self._budget_remark(), fault, self._desk.refusal])
        lines += [line for _, said in self._checks.values() for line in said]
        if self._summary and self._checks and self._summary["gate"]:
            lines += rerun_command(self._summary["gate"], self._desk.slots, repeatable(self._config))
        if lines:
            terminalreporter.write_sep("=", "agentbench")
            for line in lines:
                terminalreporter.write_line(printable(line))

    def pytest_unconfigure(self) -> None:
        if self._desk.run:
            self._desk.run.close()

    def _finished(self, summary: dict[str, Any]) -> bool:
        """Whether nothing stopped the run, and every attempt that is still unrun was skipped on purpose."""
        budget, slots = self._desk.budget, self._desk.slots
        if not self._ran_through or budget.halted or not self._ended.issuperset(slots):
            return False
        # Once the budget is spent, an unrun attempt may be its doing.
        selected = set() if budget.refusal() else {slot[:2] for slot in slots.values()}
        return only_skipped(summary, self._skipped_before | selected)

    def _fault(self) -> str | None:
        """Why the run fails even if no test did."""
        if self._trouble:
            return self._trouble
        if self._desk.budget.halted:
            return f"The run was stopped. {self._desk.budget.halted}"
        return None if self._graded_any() else "No attempt was graded, so this run fails."

    def _budget_remark(self) -> str | None:
        budget = self._desk.budget
        if budget.refusal() and budget.cap and not budget.halted:
            return f"The budget of {dollars(budget.cap)} is spent. To go on, resume with a higher one."
        if self._settings.capped and self._summary and not budget.calls and self._settings.choice:
            own_client = self._settings.choice.kind == "python"
            return "The agent never called workspace.record(), so its budget capped nothing." if own_client else None
        return None

    def _graded_any(self) -> bool:
        run = self._desk.run
        attempts = map(run.attempt, self._desk.slots.values()) if run else ()
        return any(attempt and attempt.score is not None for attempt in attempts)

    def _show(self, line: str) -> None:
        plugins = self._config.pluginmanager
        terminal, capture = plugins.get_plugin("terminalreporter"), plugins.get_plugin("capturemanager")
        if terminal:
            with capture.global_and_fixture_disabled() if capture else nullcontext():
                if terminal._tw.width_of_current_line and not terminal.currentfspath:
                    terminal.write("\n")
                terminal.write_line(printable(line))
                terminal.flush()

    def _shown(self, path: Path) -> str:
        here = self._config.invocation_params.dir
        return str(path.relative_to(here) if path.is_relative_to(here) else path)
