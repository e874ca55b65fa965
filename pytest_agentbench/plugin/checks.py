"""Verdicts on the whole run, as reports and properties, so that the exit status, JUnit and HTML agree."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pytest

from ..core.attempt import Slot
from ..host.text import printable
from ..reports.unfinished import Notice
from ..reports.verdict import early_stop, lines, not_covered, sentence
from ..results.command import for_shell, without_secrets
from ..results.manifest import FORMAT
from ..results.summary_format import GateVerdict, Summary
from ..run.coordinator import Coordinator
from ..run.options import RunOptions
from .options import repeatable

PREFIX = "agentbench::"

_RECOUNTED = "These attempts were shown as excluded. They count as failed, since a later attempt at the task counts:"
_MOST_IDS = 100
#: Stands for the summary of a command that selected no attempt, or could not store its summary.
_NO_RUN = Summary(
    format=FORMAT, agent={"spec": "", "args": {}, "source": None}, platform={}, benchmarks={}, usage=None, gate=None
)


class RunCheck(NamedTuple):
    passed: bool
    lines: list[str]


def checks_of(summary: Summary | None, coordinators: Sequence[Coordinator], options: RunOptions) -> dict[str, RunCheck]:
    """Judge the run as a whole, and save it as a baseline if that is asked for."""
    checks, keeper = {}, coordinators[0].gate  # A command with a baseline has one agent.
    summary = summary or _NO_RUN
    if verdict := summary["gate"] or keeper.judge(summary):
        checks["gate"] = RunCheck(verdict["passed"], [sentence(verdict), *lines(verdict)])
    if saved := keeper.save(summary):
        checks["baseline"] = RunCheck(*saved)
    recounted = [f"  {test}" for each in coordinators for test, slot in each.slots.items() if slot in each.recounted]
    if recounted and not options.judged_as_a_whole:
        checks["excluded"] = RunCheck(False, [_RECOUNTED, *recounted])
    return checks


def log_check(session: pytest.Session, name: str, check: RunCheck) -> None:
    """Report a check as one further test."""
    node_id, text = f"{PREFIX}{name}", printable("\n".join(check.lines))
    location = ("agentbench", None, name)
    if check.passed:
        call = pytest.TestReport(node_id, location, {}, "passed", None, "call", sections=[(name, text)])
    else:
        call = pytest.TestReport(node_id, location, {}, "failed", text, "call")
    session.testscollected += 1
    # JUnit and the HTML report wait for the teardown.
    for report in (call, pytest.TestReport(node_id, location, {}, "passed", None, "teardown")):
        session.config.hook.pytest_runtest_logreport(report=report)


def log_cut_short(config: pytest.Config, last: pytest.TestReport) -> None:
    """End an attempt that an interruption left open, for which JUnit would write a case without a name."""
    node_id, location = last.nodeid, last.location
    reports = [pytest.TestReport(node_id, location, {}, "passed", None, "teardown")]
    if last.when == "setup" and last.passed:
        reason = (node_id, 1, "unrun: the run was interrupted")
        reports.insert(0, pytest.TestReport(node_id, location, {}, "skipped", reason, "call"))
    for report in reports:
        if hasattr(last, "node"):  # JUnit tells xdist's workers apart.
            report.node = last.node  # type: ignore[attr-defined]
        config.hook.pytest_runtest_logreport(report=report)


def add_suite_properties(config: pytest.Config, summary: Summary, agent: str | None, unfinished: Notice | None) -> None:
    """Give JUnit a run's figures. ``agent`` is its label among several."""
    usage = summary["usage"]
    values: dict[str, object] = {}
    if unfinished:
        values["unfinished"] = printable(" ".join([unfinished.heading, *unfinished.details]))
        values["finish_with"] = unfinished.command
    values |= {"agent": summary["agent"]["spec"], "cost": usage["cost"] if usage else None}
    if verdict := summary["gate"]:
        values["verdict"] = verdict["verdict"]
        values["improved"] = "true" if verdict.get("improved") else "false"
        values["stopped_early"] = early_stop(verdict) or None
        # A case that passes has no text in JUnit, so the suite says what the gate does not cover.
        values["left_out"] = printable(not_covered(verdict) or "") or None
    for name, figures in summary["benchmarks"].items():
        low, high = figures["interval"] or (None, None)
        own = {"metric": figures["metric"], "score": figures["score"], "low": low, "high": high, **figures["counts"]}
        own |= {f"causes.{cause}": number for cause, number in figures.get("causes", {}).items()}
        before = verdict["benchmarks"][name].get("baseline_causes", {}) if verdict else {}
        own |= {f"baseline_causes.{cause}": number for cause, number in before.items()}
        values |= {f"{name}.{key}": value for key, value in own.items()}
    # ``record_testsuite_property`` does the same, but is a fixture, and loses its values under xdist.
    for plugin in config.pluginmanager.get_plugins():
        if hasattr(type(plugin), "add_global_property"):
            for key, value in values.items():
                if value is not None:
                    plugin.add_global_property(".".join(filter(None, ["agentbench", agent, key])), value)


def keep_missed(config: pytest.Config, missed: set[str]) -> None:
    """Correct what ``--lf`` remembers. It would forget an expected failure, and look for the checks as tests."""
    if cache := getattr(config, "cache", None):
        failed = cache.get("cache/lastfailed", {})
        kept = {node_id: True for node_id in (*failed, *sorted(missed)) if not node_id.startswith(PREFIX)}
        if kept != failed:
            cache.set("cache/lastfailed", kept)


def rerun_command(verdict: GateVerdict, slots: Mapping[str, Slot], config: pytest.Config) -> list[str]:
    """Give the command that runs the attempts at lost tasks again."""
    lost = {(name, task) for name, figures in verdict["benchmarks"].items() for task in figures["lost"]}
    ids = [node_id for node_id, slot in slots.items() if slot[:2] in lost]
    if not ids:
        return []
    which = "the lost tasks" if len(ids) <= _MOST_IDS else f"the first {_MOST_IDS} attempts at lost tasks"
    return [f"To rerun {which}:", f"  {for_shell(['pytest', *without_secrets(repeatable(config)), *ids[:_MOST_IDS]])}"]
