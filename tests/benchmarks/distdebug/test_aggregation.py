import json

import pytest

from pytest_agentbench.benchmarks.distdebug.aggregation import aggregate, interval
from pytest_agentbench.benchmarks.distdebug.leaderboard import official_summary
from pytest_agentbench.benchmarks.distdebug.metrics import METRICS
from pytest_agentbench.core.attempt import Attempt, Grade, Slot

from .support import ON_SAMPLES, RIGHT, SAMPLES, WRONG, incident, write_slot

INVALID, ERROR = "invalid", "error"


def attempt(slot, outcome):
    if outcome == ERROR:
        return Attempt(slot, "error")
    if outcome == INVALID:
        return Attempt(slot, "failed", 0.0)
    details = {"scores": dict.fromkeys(METRICS, outcome), "on_boundary": False, "doubts": []}
    return Attempt(slot, "passed", outcome, grade=Grade(outcome, details))


def figures(outcomes):
    return aggregate(
        [
            [attempt(Slot("distdebug", name, number), outcome) for number, outcome in enumerate(row, 1)]
            for name, row in outcomes.items()
        ]
    )


def test_the_official_figure_takes_the_first_three_valid_attempts():
    found = figures({"a-1": [INVALID, 1.0, 0.0, 1.0, 1.0], "a-2": [ERROR, 0.5], "a-3": [INVALID], "a-4": [ERROR]})
    assert found.official["block_coverage"] == pytest.approx((2 / 3 + 0.5) / 2)
    assert found.metrics["block_coverage"] == pytest.approx((3 / 5 + 0.5 + 0) / 3)
    assert (len(found.official), len(found.metrics)) == (7, 10)


def test_so_does_the_summary_of_a_results_folder(tmp_path):
    for number, (answer, cost) in {
        1: ({}, 9),
        2: (RIGHT, 1),
        9: (WRONG, None),
        10: (RIGHT, 2),
        100: (RIGHT, 9),
    }.items():
        write_slot(tmp_path, "a-1", number, answer, stats={"cost": cost, "api_calls": None})
    (write_slot(tmp_path, "a-2", 1) / "diagnosis.json").write_bytes(b'{"caf\xe9": 1}')
    write_slot(tmp_path, "a-2", 2, RIGHT)
    summary = official_summary(tmp_path, [incident(name) for name in ("a-1", "a-2", "a-3")], "all")
    assert summary["per_bug"]["a-1"]["block_coverage"] == 2 / 3
    assert summary["metrics"]["block_coverage"] == pytest.approx((2 / 3 + 1) / 2)
    assert (summary["bugs_scored"], summary["incomplete_bugs"]) == (2, {"a-2": 1, "a-3": 0})
    assert summary["metrics"]["cost"] == 1.5
    assert list(summary["metrics"]) == [
        *(f"{level}_coverage" for level in ("file", "function", "line", "block", "strict_block")),
        *("block_precision", "mention_coverage", "cost"),
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0, 1 / 2, 1, 1, 1 / 3], (0.5666666666666667, 0.2333333333333333, 0.9)),
        ([1, 1 / 3, 0, 1 / 2, 1 / 4, 1, 3 / 4, 2 / 3, 0, 1], (0.55, 0.31666666666666665, 0.775)),
    ],
)
def test_intervals(values, expected):
    found = figures({f"a-{index}": [value] for index, value in enumerate(values)})
    assert (found.official["block_coverage"], *found.interval) == pytest.approx(expected, abs=1e-12, rel=0)


@pytest.mark.parametrize("values", [[0.0] * 120, [1.0] * 5, [0.5] * 5, [0.25], [0.0] * 119 + [0.01]])
def test_scores_that_hardly_differ_still_get_an_interval_with_a_width(values):
    found = figures({f"a-{index}": [value] for index, value in enumerate(values)})
    low, high = found.interval
    assert 0 <= low <= found.metrics["block_coverage"] <= high <= 1
    assert high - low == pytest.approx(3.8415 / (len(values) + 3.8415), rel=0.01)


def test_a_run_that_scores_nothing_shows_wilsons_interval_and_keeps_the_papers(project):
    project.write("my_agent.py", f"def my_agent(problem, workspace):\n    return {WRONG!r}")
    result = project.run("--agent=my_agent", ON_SAMPLES)
    result.stdout.fnmatch_lines(["*block_coverage 0.0% (95% interval 0.0% to 43.4%) over 5 tasks*"])
    assert "0.0% to 43.4%" in (project.path / "out/summary.md").read_text()
    assert project.figures(SAMPLES)["details"]["official_interval"] == [0, 0]


def test_one_incident_has_no_official_interval():
    assert interval({"a-1": 1.0}) is None
    assert (figures({"a-1": [ERROR]}).interval, figures({"a-1": [ERROR]}).official) == (None, {})


def test_the_published_mean_and_interval(real_data):
    published = json.loads((real_data / "distdebug/official/aggregate-gpt-5.4-block-coverage.json").read_text())
    found = figures(dict(reversed(published["attempts"].items())))
    expected = pytest.approx([published["expected"][key] for key in ("mean", "low", "high")], abs=1e-12, rel=0)
    assert [found.official["block_coverage"], *found.details["official_interval"]] == expected
    assert [found.metrics["block_coverage"], *found.interval] == expected


def test_flaky_means_more_than_twenty_points_apart():
    found = figures({"a-1": [0.0, 0.2], "a-2": [0.0, 0.25], "a-3": [1.0, INVALID], "a-4": [1.0, 1.0, 1.0, 0.0]})
    assert found.details["flaky"] == ["a-2"]
    assert found.remarks == ["Flaky, with attempts more than 20 points apart: 1 incident (a-2)."]
