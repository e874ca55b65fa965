"""A baseline leads to the runs that it was saved from, and to no other."""

import json

import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.gate.baseline_runs import baseline_runs, keep_baseline, kept_baseline
from pytest_agentbench.gate.combining import combine
from pytest_agentbench.reports.files import write_summary

from ..reports.runs import store, summary_of
from ..support import SAMPLES

SCORES = {"a": [1], "b": [0], "c": [1]}


@pytest.fixture
def found(tmp_path):
    candidate = store(tmp_path / "project/out", SCORES)

    def found(baseline, source="elsewhere/baseline.json"):
        runs = baseline_runs(json.loads(json.dumps(baseline)), tmp_path / source, candidate, tmp_path / "project")
        return {task: run.folder.name for (_, task), run in runs.items()}

    return found


@pytest.mark.parametrize("place", ["project/moved", "project/agentbench-results/x/moved", "elsewhere/artifact/moved"])
def test_a_run_is_found_after_it_moved(tmp_path, found, place):
    baseline = summary_of(store(tmp_path / "far", SCORES))
    assert found(baseline) == {}, "The candidate has the same answers, but is not the baseline's run."
    (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "far").rename(tmp_path / place)
    assert found(baseline) == dict.fromkeys(SCORES, "moved")


def test_no_other_run_is_taken_for_it(tmp_path, found):
    baseline = summary_of(store(tmp_path / "far", SCORES))
    store(tmp_path / "project/other-answers", SCORES, solution="other")
    store(tmp_path / "project/other-agent", SCORES, agent="other")
    store(tmp_path / "project/alike-in-part", SCORES | {"c": [0]})
    store(tmp_path / "project/damaged", SCORES)
    (tmp_path / "project/damaged/run.json").write_text("[")
    assert found(baseline) == {}
    assert found({**baseline, "agent": {"spec": 1, "args": 2, "source": 3}}) == {}


def test_a_baseline_that_was_added_to_has_several_runs(tmp_path, found):
    first = summary_of(store(tmp_path / "project/first", SCORES))
    second = summary_of(store(tmp_path / "project/second", {"c": [1], "d": [1]}, solution="other"))
    assert found(combine(first, second, load_benchmark)) == {"a": "first", "b": "first", "c": "second", "d": "second"}


def test_an_older_baseline_has_only_the_run_that_it_lies_in(tmp_path, found):
    run = store(tmp_path / "project/base", SCORES)
    older = summary_of(run)
    for entry in older["benchmarks"][SAMPLES]["tasks"].values():
        del entry["answers"]
    write_summary(run.folder, older, [])
    assert found(older) == {}
    assert found(older, "project/base") == found(older, "project/base/summary.json") == dict.fromkeys(SCORES, "base")


def test_the_copy_of_a_baseline_has_no_secret_and_goes_with_its_gate(tmp_path):
    baseline = summary_of(store(tmp_path / "base", SCORES))
    baseline["agent"] = {**baseline["agent"], "args": {"api_key": "in-clear"}}
    keep_baseline(tmp_path, baseline)
    assert kept_baseline(tmp_path)["benchmarks"] == baseline["benchmarks"]
    assert "in-clear" not in json.dumps(kept_baseline(tmp_path))
    keep_baseline(tmp_path, None)
    assert kept_baseline(tmp_path) is None
