import pytest

from pytest_agentbench.gate.forecast import doomed, forecast
from pytest_agentbench.gate.settings import GateSettings

from .summaries import GRADING, figures, summary

DEFAULTS = GateSettings()


def plan(tasks, attempts=1, digest="h"):
    return {f"t{number}": (digest, attempts) for number in range(tasks)}


def test_the_cost_comes_from_the_baseline_per_attempt():
    baseline = summary(b=figures([[1, 0]] * 148 + ["error"], cost=0.2))
    baseline["benchmarks"]["b"]["tasks"]["t148"]["cost"] = 0
    assert forecast(baseline, {"b": plan(150, 3)}, DEFAULTS) == [
        "b: 450 attempts at 150 tasks; about $45.00 at the baseline's costs, taking their mean for 2 tasks.",
        "  This run can detect a drop of about 8.0 points (80% of the time, if 15% of tasks flip by chance).",
    ]


def test_an_unknown_cost_is_not_given_as_a_number():
    for baseline in (None, summary(b=[1] * 148), summary(other=figures([1], cost=1))):
        first, _ = forecast(baseline, {"b": plan(148)}, DEFAULTS)
        assert first.startswith("b: 148 attempts at 148 tasks; the cost is unknown")


def test_a_small_run_is_told_how_little_it_sees():
    for baseline, tasks in [([1] * 4, 4), ([1] + [0] * 19, 20)]:
        _, sensitivity, warning = forecast(summary(b=baseline), {"b": plan(tasks)}, GateSettings(strict=True))
        assert "Too few tasks" in sensitivity
        assert "inconclusive, which fails in strict mode" in warning


@pytest.mark.parametrize(
    ("planned", "grading", "settings", "reason"),
    [
        ({}, GRADING, {}, "no benchmark"),
        ({"other": plan(5)}, GRADING, {}, "on other, the baseline does not have this benchmark"),
        ({"b": plan(9, digest="new")}, GRADING, {}, "9 changed since the baseline"),
        ({"b": plan(16)}, GRADING, {}, "2 of 11 tasks (1 not in the baseline, 1 without a score in the baseline)"),
        ({"b": plan(9)}, {**GRADING, "grader": 2}, {}, "the grader's version"),
        ({"b": plan(9)}, GRADING, {"max_cost_growth": 0}, "the cost of the baseline is unknown"),
        ({"b": plan(15)}, {**GRADING, "sandbox": "local"}, {}, None),
    ],
)
def test_a_gate_that_cannot_be_valid_is_known_beforehand(planned, grading, settings, reason):
    baseline = summary(b=[1] * 9 + ["error"] + ["excluded"] * 5)
    found = doomed(baseline, planned, dict.fromkeys(planned, grading), GateSettings(**settings))
    assert (reason in found) if reason else (found is None)
