"""Verdicts on the whole run, as reports and properties, so that the exit status, JUnit and HTML agree."""

from typing import Any

import pytest

from ..host.text import printable

PREFIX = "agentbench::"


def log_check(session: pytest.Session, name: str, passed: bool, lines: list[str]) -> None:
    node_id, text = f"{PREFIX}{name}", printable("\n".join(lines))
    location = ("agentbench", None, name)
    call = pytest.TestReport(node_id, location, {}, "passed", None, "call", sections=[(name, text)])
    if not passed:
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


def add_suite_properties(config: pytest.Config, summary: dict[str, Any]) -> None:
    values = {"agent": summary["agent"]["spec"], "cost": summary["usage"]["cost"]}
    values["verdict"] = summary["gate"] and summary["gate"]["verdict"]
    for name, figures in summary["benchmarks"].items():
        low, high = figures["interval"] or (None, None)
        own = {"metric": figures["metric"], "score": figures["score"], "low": low, "high": high, **figures["counts"]}
        values |= {f"{name}.{key}": value for key, value in own.items()}
    # ``record_testsuite_property`` does the same, but is a fixture, and loses its values under xdist.
    for plugin in config.pluginmanager.get_plugins():
        if hasattr(type(plugin), "add_global_property"):
            for key, value in values.items():
                if value is not None:
                    plugin.add_global_property(f"agentbench.{key}", value)


def keep_missed(config: pytest.Config, missed: set[str]) -> None:
    """``--lf`` would forget an expected failure, and look for the checks as if they were tests."""
    if cache := getattr(config, "cache", None):
        failed = cache.get("cache/lastfailed", {})
        kept = {node_id: True for node_id in (*failed, *sorted(missed)) if not node_id.startswith(PREFIX)}
        if kept != failed:
            cache.set("cache/lastfailed", kept)
