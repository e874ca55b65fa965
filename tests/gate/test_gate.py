import json

import pytest

from pytest_agentbench.gate.saving import unfit
from pytest_agentbench.gate.settings import GateSettings
from pytest_agentbench.gate.verdict import gate
from pytest_agentbench.host.user_files import read_record

from .summaries import GRADING, figures, flipped, judged, summary

DEFAULTS = GateSettings()
HALF = [1, 0] * 50


@pytest.mark.parametrize(
    ("run", "verdict", "lost", "gained", "p"),
    [
        ("qwen", "ok", 0, 0, 1),
        ("checkpoint-200", "inconclusive", 10, 6, 0.227),
        ("checkpoint-400", "regressed", 19, 7, 0.0145),
        ("checkpoint-600", "regressed", 22, 4, 0.00027),
        ("checkpoint-800", "regressed", 23, 3, 0.000044),
    ],
)
def test_the_checkpoints_of_a_training_run_that_gets_worse(real_data, run, verdict, lost, gained, p):
    def published(name):
        file = real_data / "bigcodebench" / "runs" / f"{name}-hard-instruct_eval_results.json.gz"
        results = read_record(file).fields["eval"]
        return figures({task: [float(each["status"] == "pass") for each in rows] for task, rows in results.items()})

    found = judged(published("qwen"), published(run))
    assert (found["verdict"], found["pairs"], len(found["lost"]), len(found["gained"])) == (verdict, 148, lost, gained)
    assert found["p"] == pytest.approx(p, rel=0.02)


def test_the_figures_are_plain_json_over_the_paired_tasks():
    before = figures({"a": [1, 0.5], "b": [0.1, 0.2], "c": 0, "d": 1, "unselected": 1}, interval=[0.2, 0.9])
    after = figures({"a": 0.5, "b": 0.15, "c": 0.25, "d": 0, "e": 1})
    result = gate(summary(b=before, other=[1]), summary(b=after), GateSettings(max_unpaired=0.2))
    assert repr(json.loads(json.dumps(result, allow_nan=False))) == repr(result)
    found = result["benchmarks"]["b"]
    assert (found["baseline_score"], found["candidate_score"], found["difference"]) == (0.475, 0.225, -0.25)
    assert (found["lost"], found["gained"], found["unpaired"]) == (["d", "a"], ["c"], {"new": 1})
    assert found["baseline_interval"] != [0.2, 0.9]
    assert judged(before, before)["baseline_interval"] == [0.2, 0.9]
    assert result["not_run"] == ["other"]
    assert judged([1], ["error"]).keys() == found.keys()


def test_the_margin_and_strict_mode():
    run = summary(b=[1] * 20)
    outcomes = [gate(run, run, each) for each in (DEFAULTS, GateSettings(strict=True), GateSettings(15, True))]
    assert [(each["verdict"], each["passed"]) for each in outcomes] == [
        ("inconclusive", True),
        ("inconclusive", False),
        ("ok", True),
    ]
    assert judged(*flipped(10, 0, 990))["verdict"] == "regressed", "a significant drop, though within the margin"


def test_holm_spans_the_benchmarks_and_the_worst_verdict_wins():
    def verdict(lost, other):
        before, after = flipped(lost, 0, 50)
        return gate(summary(a=before, b=HALF), summary(a=after, b=other), DEFAULTS)["verdict"]

    assert judged(*flipped(5, 0, 50))["verdict"] == "regressed"
    assert verdict(5, HALF) == "inconclusive"
    assert verdict(6, HALF) == verdict(5, ["error"] * 100) == "regressed"
    assert verdict(0, ["error"] * 100) == "invalid"


@pytest.mark.parametrize(
    "good", [[1] * 10, [1] * 5, [1, 1, 1, 0, 0], [1] * 3, [0.4] * 5, [[1, 1, 0]] * 5, [1] * 5 + [0] * 143]
)
def test_an_agent_that_fails_everything_has_regressed(good):
    broken = [0] * len(good)
    assert judged(good, broken)["verdict"] == "regressed"
    for other in ([1] * 10, [0] * 10):
        result = gate(summary(a=good, b=[1] * 10, c=good), summary(a=broken, b=other, c=broken), DEFAULTS)
        assert (result["benchmarks"]["a"]["verdict"], result["passed"]) == ("regressed", False)


@pytest.mark.parametrize("before", [[1, 1], [1, 1, 0, 0, 0], [1] * 3 + [0] * 7, [0] * 5])
def test_nothing_after_little_may_be_chance(before):
    assert judged(before, [0] * len(before))["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("candidate", "reason"),
    [
        (["error"] * 100, "no task has a pair (100 ended in error)"),
        (["excluded"] * 100, "100 newly excluded"),
        (HALF[:89] + ["unrun"] * 11, "no pair for 11 of 100 tasks (11 not run)"),
        ([], "none was selected"),
        (figures({"other": 1}), "1 not in the baseline"),
        (figures(HALF, metric="recall"), "the metric differs"),
        (figures(HALF, grading={**GRADING, "grader": 2}), "the grader's version (1, now 2)"),
        (figures(HALF, grading={**GRADING, "unheard_of": "x"}), "unheard_of (None, now 'x')"),
    ],
)
def test_what_cannot_be_compared_is_invalid(candidate, reason):
    result = gate(summary(b=HALF), summary(b=candidate), DEFAULTS)
    assert (result["verdict"], result["passed"]) == ("invalid", False)
    assert reason in result["benchmarks"]["b"]["reasons"][0]


def test_no_pair_never_passes_however_lax_the_settings():
    lax, broken = GateSettings(margin=100, max_unpaired=1), summary(b=["excluded"] * 9)
    for baseline, candidate in [
        (summary(b=HALF), summary()),
        (summary(), summary(b=HALF)),
        (summary(a=HALF), summary(a=HALF, b=HALF)),
        (broken, broken),
    ]:
        assert gate(baseline, candidate, lax)["verdict"] == "invalid"


def test_each_unpaired_task_has_a_cause_and_a_shared_exclusion_is_none():
    before = figures([1, 1, 1, 1, "error", "excluded", *["excluded"] * 40, *[1] * 63])
    after = figures(["error", "error", "excluded", 1, 1, 1, *["excluded"] * 40, *[[1, 1]] * 63, 1])
    after["tasks"]["t3"]["hash"] = "other"
    found = judged(before, after)
    assert found["unpaired"] == {"error": 2, "excluded": 1, "changed": 1, "new": 1, "baseline": 2}
    assert (found["verdict"], found["pairs"], found["excluded"]) == ("inconclusive", 63, 40)
    assert judged(before, after, max_unpaired=0.099)["verdict"] == "invalid"


def test_another_sandbox_is_only_noted():
    found = judged(HALF, figures(HALF, grading={**GRADING, "sandbox": "docker", "judge": None}))
    assert found["verdict"] == "ok"
    assert "the sandbox ('bwrap', now 'docker')" in found["notes"][0]


def test_the_minimum_score():
    run = [1] * 29 + [0] * 71
    assert judged(run, run, min_score=29)["verdict"] == "ok"
    found = judged(run, run, min_score=29.1)
    assert (found["verdict"], found["reasons"]) == ("regressed", ["the score of 29.00% is below the minimum of 29.1%"])


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (0.4, 0.5, "ok"),
        (0.4, 0.501, "regressed"),
        (0, 0, "ok"),
        (0, 0.01, "regressed"),
        (None, 0.1, "invalid"),
        (0.1, None, "invalid"),
    ],
)
def test_the_ceiling_on_cost(before, after, verdict):
    sides = figures(HALF, before), figures(HALF, after)
    assert judged(*sides, max_cost_growth=0.25)["verdict"] == verdict
    assert judged(*sides)["verdict"] == "ok"


def test_cost_is_per_attempt_on_paired_tasks():
    before, after = figures([[1, 1, 1]] * 60, 3), figures([[1, 1]] * 61, 2.2)
    after["tasks"]["t60"]["cost"] = None
    assert judged(before, after)["cost_growth"] == 0.1
    after["tasks"]["t0"]["cost"] = None
    assert judged(before, after, max_cost_growth=1)["verdict"] == "invalid"


def test_a_baseline_needs_scores():
    assert unfit(summary(b=[0] * 18 + ["error", "excluded"]), DEFAULTS) is None
    assert "80.0% of the attempts at b (8 excluded)" in unfit(summary(b=[1] * 2 + ["excluded"] * 8), DEFAULTS)
    poor = summary(a=[1], b=[[1, 1]] * 6 + [[1, "error"]] * 4)
    assert "no score for 20.0% of the attempts at b (4 ended in error)" in unfit(poor, DEFAULTS)
    assert unfit(poor, GateSettings(max_unpaired=0.2)) is None
    assert "no task of b has a score (3 excluded)" in unfit(summary(b=["excluded"] * 3), DEFAULTS)
    assert "unfinished" in unfit(summary(b=[1] * 99 + ["unrun"]), DEFAULTS)
    assert "no benchmark" in unfit(summary(), DEFAULTS)
