"""Noting what stopped a session or failed it, so that the stored summary can say so."""

import math
from collections.abc import Sequence
from statistics import fmean

import pytest

from ..core.usage import dollars
from ..host.secrets import redact
from ..host.text import count, shorten
from ..reports.plain import one_line
from ..results.summary_format import OtherFailure, Stop
from ..run.coordinator import Coordinator
from ..run.options import RunOptions
from .checks import PREFIX

_INTERRUPTED = "The run was interrupted."
# The attempts that are left may be dearer than those that are done.
_RESERVE = 1.25


class Mishaps:
    def __init__(self, config: pytest.Config, coordinators: Sequence[Coordinator], options: RunOptions) -> None:
        self._config = config
        self._coordinators = coordinators
        self._shards = options.shard[1] if options.shard else 1
        self._reasons: dict[tuple[str, str], str] = {}
        self._stop: str | None = None
        self._lost_worker = False

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._reasons[report.nodeid or "collection", "collect"] = f"error in collection: {_reason(report)}"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            phase = f"error in {report.when}: " if report.when in ("setup", "teardown") else ""
            self._reasons.setdefault((report.nodeid, report.when), phase + _reason(report))

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        why = one_line(str(excinfo.value))
        self._stop = f"pytest was stopped: {why}" if why else _INTERRUPTED

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._stop = f"pytest stopped with an internal error: {one_line(excinfo.exconly())}"

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        self._lost_worker |= bool(error)

    def stop(self, mistake: str | None, ran_through: bool) -> Stop | None:
        """Say why the command left its run unfinished, if it is the command's doing."""
        budget, maxfail = self._coordinators[0].budget, self._config.getoption("maxfail")
        reasons, higher = [], None
        if mistake or budget.halted:
            reasons.append(f"The run was stopped. {mistake or budget.halted}")
        elif maxfail and len(self._reasons) >= maxfail:
            reasons.append(f"pytest stopped after {count(maxfail, 'failure')}, as -x or --maxfail asks.")
        elif self._stop or not ran_through:
            reasons.append(shorten(self._stop or _INTERRUPTED, 500))
        elif self._lost_worker:
            reasons.append("A worker of xdist crashed.")
        if budget.cap is not None and budget.spent >= budget.cap:
            higher = self._budget_to_finish()
            reasons.append(self._spent(budget.cap, higher))
        return Stop(reason=redact("\n".join(reasons)), budget=higher) if reasons else None

    def other_failures(self, fault: str | None, exit_status: int) -> list[OtherFailure]:
        """List the failures that neither a stored attempt nor the gate's verdict accounts for."""
        found = [(test, why) for (test, phase), why in self._reasons.items() if not self._is_told(test, phase)]
        if fault:
            found.append((f"{PREFIX}run", fault))
        elif exit_status and not (self._reasons or self._stop or self._coordinators[0].refusal()):
            found.append(("pytest", f"It exited with status {exit_status}, although no test failed. See its output."))
        return [OtherFailure(test=redact(test), reason=shorten(one_line(redact(why)), 400)) for test, why in found]

    def _is_told(self, test: str, phase: str) -> bool:
        for each in self._coordinators:
            if test in each.slots:
                return phase != "teardown" and each.status_of(each.slots[test]) != "passed"
        return test in (f"{PREFIX}gate", f"{PREFIX}run")

    def _spent(self, cap: float, higher: float) -> str:
        spent, scope = f"The budget of {dollars(cap)} is spent.", "in all"
        if self._shards > 1:
            spent, scope = f"This shard's part of the budget, {dollars(cap)}, is spent.", "for all the shards"
        return f"{spent} About {dollars(higher)} {scope} should be enough." if higher else spent

    def _budget_to_finish(self) -> float:
        """Estimate the whole cost from the finished attempts, rounded up to two digits. It is 0 if they were free."""
        agents = [each.costs_and_attempts_left() for each in self._coordinators]
        of_all = [cost for costs, _ in agents for cost in costs]
        if not any(of_all):
            return 0
        rest = sum(left * fmean(costs if any(costs) else of_all) for costs, left in agents)
        needed = self._shards * (self._coordinators[0].budget.spent + _RESERVE * rest)
        unit = 10.0 ** (math.floor(math.log10(needed)) - 1)
        return round((math.floor(needed / unit) + 1) * unit, 10)


def _reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    if crash := getattr(report.longrepr, "reprcrash", None):
        return str(crash.message).partition("\n")[0]
    lines = str(report.longrepr).splitlines() or ["it failed"]
    return next((line[1:].strip() for line in reversed(lines) if line.startswith("E  ")), lines[0])
