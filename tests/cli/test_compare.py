import gzip
import json

import pytest

from pytest_agentbench.cli import main
from pytest_agentbench.core.errors import InputError
from pytest_agentbench.gate.baseline import read_baseline
from pytest_agentbench.gate.settings import GateSettings

from ..gate.summaries import figures, flipped, summary
from ..support import SAMPLES


def test_real_runs_of_an_agent_that_works_and_one_that_crashes(project, capsys):
    project.write("my_agent.py", "def my_agent(problem, workspace): raise KeyError('oops')")
    project.run("--agent=oracle", "--agentbench-limit=4", results="good")
    project.run("--agent=my_agent", "--agentbench-limit=4", results="bad")
    result = project.agentbench("compare", "good/summary.json", "bad")
    assert result.ret == 1
    assert f"(regressed): on {SAMPLES}, the agent answered no task" in result.stdout.str()
    assert not result.errlines
    (project.path / "bad" / "summary.json").unlink()
    assert main(["compare", "good", "bad"]) == main(["compare", ".", "good"]) == main(["compare", "no", "good"]) == 4
    errors = capsys.readouterr().err
    assert all(text in errors for text in ("resume it", "holds no summary.json", "Cannot read no"))


def test_what_a_regression_prints(compare):
    before, after = flipped(12, 1, 87)
    assert compare(summary(b=figures(before, 0.02)), summary(b=figures([*after, 1], 0.03))) == (
        1,
        "The gate fails (regressed): on b, the score fell from 99.0% to 88.0% on 100 tasks, "
        "which is too much to be chance.\n"
        "b: regressed\n"
        "  pass@1 99.0% to 88.0% (-11.0 points) over 100 paired tasks\n"
        "  p = 0.00171; with 95% confidence, the drop is at most 17.7 points\n"
        "  Cost per attempt: $0.02 to $0.03 (+50.0%)\n"
        "  Lost 12: t0, t1, t2, t3, t4, t5, t6, t7, t8, t9, and 2 more\n"
        "  Gained 1: t12\n"
        "  Tasks left out: 1 not in the baseline\n",
    )


@pytest.mark.parametrize(
    ("flags", "status", "text"),
    [
        ("", 0, "A run of this size detects a drop of about"),
        ("--strict", 1, "fails in strict mode"),
        ("--strict --margin=15", 0, "stayed at 50.0% on 20 tasks, which rules out a drop of more than 15 points"),
        ("--min-score=60", 1, "below the minimum of 60%"),
        ("--min-score=0.6", 0, "For 60%, give 60."),
        ("--max-unpaired=0", 1, "cannot be compared"),
        ("--max-cost-growth=0", 1, "the cost of the baseline is unknown"),
        ("--margin=-1", 4, "--margin takes points from 0 to 100, not '-1'"),
        ("--margin=nan", 4, "--margin takes"),
        ("--min-score=50%", 4, "--min-score takes"),
        ("--max-unpaired=10", 4, "0.1 is 10%"),
        ("--max-cost-growth=25", 4, "0.25 is 25% dearer"),
        ("--help", 0, "--max-cost-growth SHARE"),
    ],
)
def test_the_flags(compare, flags, status, text):
    found, output = compare(summary(b=[1, 0] * 10), summary(b=[1, 0] * 10 + ["error"]), *flags.split())
    assert found == status
    assert text in output


def test_settings_made_in_code_are_checked_too():
    with pytest.raises(InputError, match="max_unpaired takes a share"):
        GateSettings(max_unpaired=10)


def test_every_benchmarks_reason_is_shown_and_names_stay_text(compare):
    odd = "a\x1b[2J\x00\ud800\nforged" + "x" * 5000
    before, after = summary(a=figures({odd: 1})), summary(a=figures({odd: 0}), b=[1])
    status, output = compare(before, after, "--min-score=10")
    assert status == 1
    assert "b: invalid\n  The baseline does not have this benchmark.\n" in output
    assert r"Lost 1: a\x1b[2J\x00\ud800 forged" in output
    assert len(output) < 1000
    assert compare(before, summary())[1].startswith("The gate fails, because the runs cannot be compared")


def test_a_summary_with_only_the_promised_keys_will_do(compare):
    run = summary(b=[1] * 60 + ["excluded"] * 20)
    tasks = {name: {**task} for name, task in run["benchmarks"]["b"]["tasks"].items()}
    for task in tasks.values():
        del task["statuses"]
    bare = summary(b={"metric": "pass@1", "counts": {"passed": 60, "error": 0, "excluded": 20}, "tasks": tasks})
    for sides in ((bare, run), (run, bare), (bare, bare)):
        status, output = compare(*sides, "--strict")
        assert status == 0
        assert "20 excluded on both sides\n  A summary does not record its grading" in output


def test_a_summary_is_read_however_it_was_saved(tmp_path):
    run = summary(b=[1, 0.5])
    text = json.dumps(run, indent=1)
    for data in (text.encode("utf-8-sig"), text.encode("utf-16"), gzip.compress(text.encode())):
        (tmp_path / "summary.json").write_bytes(data)
        assert read_baseline(tmp_path) == run


def with_task(**changes):
    return summary(b={"metric": "m", "tasks": {"t": {"scores": [1], "hash": "h", **changes}}})


def test_keys_that_the_gate_does_not_know_are_kept(tmp_path):
    run = {**with_task(note="mine"), "commit": "abc"}
    (tmp_path / "summary.json").write_text(json.dumps(run))
    assert read_baseline(tmp_path) == run


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("", "must hold one JSON object"),
        ("<<<<<<< HEAD\n{}", "not valid JSON"),
        ({"eval": {}}, "is not a summary"),
        ({"format": 1, "benchmarks": []}, "is not a summary"),
        ({"format": 2}, "Upgrade"),
        ({"format": 1, "benchmarks": {"b": 0.5}}, "benchmark 'b': expected a JSON object"),
        (summary(b={"metric": "m", "grading": {}}), "'tasks' must be an object, but is missing"),
        (summary(b=figures([1], score=42)), "'score' must be a number from 0 to 1"),
        (summary(b=figures([1], interval=[0.5])), "'interval' must be"),
        (summary(b=figures([1], counts=[1])), "'counts' must be"),
        (summary(b=figures([1], grading="x")), "'grading' must be"),
        *[(with_task(scores=s), "task 't': 'scores' must be") for s in ([float("nan")], [66], [-1], [True], ["1"], 1)],
        *[(with_task(cost=cost), "'cost' must be") for cost in (-1, float("inf"), 10**400, "1")],
        (with_task(hash=None), "'hash' must be a string"),
        (with_task(statuses=[["passed"]]), "'statuses' must be"),
        (
            with_task(scores=[1, 66]),
            "benchmark 'b', task 't': 'scores' must be a list of numbers from 0 to 1, but holds 66",
        ),
        (summary(b=figures([1], interval=[0.6, 0.4])), "'interval' must be two rising numbers"),
        (
            {**with_task(), "finished": "no"},
            "'finished' must be true or false, but is \"no\". Give a run's summary.json",
        ),
        (summary(b={"metric": "m", "tasks": {"tasks": [1]}}), "task 'tasks': expected a JSON object, found ["),
        (summary(b=figures({"\ud800": 2})), "'scores' must be"),
    ],
)
def test_a_bad_summary_is_a_usage_mistake(compare, bad, message):
    for sides in ((bad, with_task()), (with_task(), bad)):
        status, output = compare(*sides)
        assert status == 4
        assert message in output
