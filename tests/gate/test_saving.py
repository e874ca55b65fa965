"""Saving a baseline never damages the one that is there."""

import json
import shutil

import pytest

from pytest_agentbench.benchmarks.catalogue import reader_of
from pytest_agentbench.gate.baseline import is_whole_summary
from pytest_agentbench.gate.combining import combine
from pytest_agentbench.results.store import StoredRun
from pytest_agentbench.results.summary import summarise

from ..support import INCIDENTS, ROOT, SAMPLES, counts
from .quiz import GATE, SAVE


def test_the_same_agent_adds_to_its_baseline(project, quiz):
    both = ["--agentbench=quiz", "--agentbench=exam"]
    quiz.run(SAVE, "--agentbench=exam", wrong=[3], crash=[4, 15])
    quiz.run(SAVE, "--agentbench-limit=3", wrong=[3, 10], crash=[4, 5])
    quiz.run(SAVE, "-k", "q0 or q10", wrong=[3, 10], crash=[4, 5])
    added = quiz.run(SAVE, "-k", "q05 or q1", crash=[15])
    quiz.run(*both, wrong=[3], crash=[4, 15], results="whole")
    assert quiz.baseline() == project.summary("whole")
    assert added.ret == 0


@pytest.mark.parametrize("name", [SAMPLES, INCIDENTS])
def test_a_benchmarks_own_figures_cover_all_of_the_tasks(project, name):
    # Right about some tasks and silent on the others, so that the figures of the parts differ.
    options = [f"--agentbench={name}", "--agentbench-attempts=2"]
    project.run("--agent=oracle", *options, results="answers")
    first = sorted((project.path / "answers" / name).iterdir())[0]
    for file in first.glob("*/answer.json"):
        file.write_text(json.dumps({**json.loads(file.read_text()), "failure": "it gave up"}))
    options += ["--agent=replay:answers", SAVE]
    project.run(*options, results="whole")
    project.run(*options, "--agentbench-limit=2", results="part")
    saved = json.loads((project.path / "base.json").read_text())["benchmarks"][name]
    whole = project.figures(name, "whole")
    assert 0 < whole["score"] < 1
    for key in ("score", "interval", "metrics", "official", "counts", "unanswered", "retries"):
        assert saved[key] == pytest.approx(whole[key])
    assert (saved["tasks"], saved["usage"]) == (whole["tasks"], whole["usage"])


def test_a_task_takes_its_new_result_unless_that_is_an_error(quiz):
    quiz.run(SAVE, "-k", "q00 or q01", "--agentbench-attempts=2")
    quiz.run(SAVE, "-k", "q02")
    assert quiz.run(SAVE, wrong=[0], outage=[2]).ret == 0
    figures = quiz.baseline()["benchmarks"]["quiz"]
    assert (figures["score"], figures["counts"], figures["usage"]["cost"]) == (0.95, counts(passed=19, failed=1), 20)


def test_an_older_baseline_is_added_to_without_a_wrong_figure(quiz):
    quiz.run(SAVE)
    older = quiz.baseline()
    tasks = older["benchmarks"]["quiz"]["tasks"]
    for name, task in tasks.items():
        tasks[name] = {key: task[key] for key in ("scores", "statuses", "hash", "cost")}
    tasks["q01"]["statuses"].append("excluded")
    quiz.file.write_text(json.dumps(older))
    assert quiz.run(SAVE, "-k", "q00", wrong=[0]).ret == 0
    figures = quiz.baseline()["benchmarks"]["quiz"]
    assert (figures["score"], figures["counts"]) == (18.5 / 20, counts(passed=19, failed=2))
    assert (figures["usage"], quiz.baseline()["usage"]) == (None, None)


def test_figures_that_an_older_baseline_does_not_determine_are_left_out():
    older = json.loads((ROOT / "tests/frozen/format-1/baseline.json").read_text())
    later = summarise(StoredRun(ROOT / "tests/frozen/format-1/run"), reader_of)
    for figures in later["benchmarks"].values():
        figures["tasks"] = {"another": figures["tasks"].popitem()[1]}
    assert is_whole_summary(older)
    combined = combine(older, later, reader_of)
    assert combined["usage"]["calls"] == 2 * older["usage"]["calls"]
    assert combined["benchmarks"][SAMPLES]["metrics"] == {"pass@1": 1}
    for name, figures in combined["benchmarks"].items():
        before = older["benchmarks"][name]
        assert (len(figures["tasks"]), figures["score"]) == (2, before["score"])
        assert all(figures[kind].items() <= before[kind].items() for kind in ("metrics", "official"))
    assert combined["benchmarks"][INCIDENTS]["metrics"] == {}


def test_another_agent_or_grading_needs_all_of_the_tasks(project, quiz):
    quiz.run(SAVE)
    before = quiz.file.read_text()
    for agent, *options in [
        ("two", "--agentbench-limit=19"),
        ("two", "--agentbench=exam", "-n2"),
        ("two", "-k", "q00", GATE),
        ("one", "-k", "q00", "--agentbench-retries=1"),
    ]:
        project.refused(quiz.run(SAVE, *options, agent=agent), "*base.json would lose * of quiz*")
    assert quiz.file.read_text() == before
    quiz.run("-k", "q0", agent="two", results="out")
    assert quiz.run(SAVE, "-k", "q1", agent="two", results="out").ret == 0
    assert quiz.baseline() == project.summary()


def test_a_file_that_is_no_baseline_is_not_overwritten(project, quiz):
    quiz.file.write_text('{"name": "my settings"}')
    project.refused(quiz.run(SAVE), "*base.json is not overwritten*")
    project.refused(quiz.run("--agentbench-save-baseline=out/summary.json", results="out"), "*run's own summary*")
    quiz.file.write_text("")
    assert quiz.run(SAVE).ret == 0


def test_a_baseline_of_format_1_is_protected(project, quiz):
    shutil.copy(ROOT / "tests/frozen/format-1/baseline.json", quiz.file)
    project.refused(quiz.run(SAVE), "*base.json would lose 1 task of bigcodebench-samples*")


def test_a_baseline_that_was_edited_is_not_added_to(project, quiz):
    quiz.run(SAVE)
    saved = quiz.file.read_text()
    for edit in ({"statuses": ["passed", "passed"]}, {"usage": {"agent": {"calls": "1"}}}):
        edited = json.loads(saved)
        edited["benchmarks"]["quiz"]["tasks"]["q01"].update(edit)
        quiz.file.write_text(json.dumps(edited))
        project.refused(quiz.run(SAVE, "-k", "q00"), "*would lose 19 tasks of quiz*not as a run wrote it*")


def test_an_agent_that_always_crashes_is_not_saved(quiz):
    result = quiz.run(SAVE, crash=range(20))
    assert (result.ret, quiz.file.exists()) == (1, False)
    result.stdout.fnmatch_lines(["*the agent answered no task of quiz*"])
    assert quiz.run(SAVE, wrong=range(20)).ret == quiz.run(SAVE, agent="null").ret == 0


def test_one_file_is_replaced_only_by_a_significant_improvement(project, quiz):
    quiz.run(SAVE, wrong=range(8))
    before = quiz.file.read_text()
    (project.path / "link.json").symlink_to("base.json")
    linked = [GATE, "--agentbench-save-baseline=link.json"]
    for options, behaviour in [
        ([GATE, SAVE], {"wrong": range(9)}),
        (linked, {"wrong": range(4)}),
        (linked, {"outage": [19]}),
    ]:
        result = quiz.run(*options, agent="two", **behaviour)
        assert (result.ret, quiz.file.read_text()) == (0, before)
        result.stdout.fnmatch_lines(["*.json was kept, because *"])
    assert quiz.run(*linked, agent="two", wrong=range(3)).ret == 0
    assert (quiz.baseline()["benchmarks"]["quiz"]["score"], (project.path / "link.json").is_symlink()) == (0.85, True)


def test_a_gain_on_one_benchmark_does_not_let_another_sink(project, quiz):
    both = ["--agentbench=quiz", "--agentbench=exam"]
    quiz.run("--agentbench-save-baseline=base/summary.json", wrong=range(12))
    quiz.run("--agentbench-save-baseline=base/summary.json", "--agentbench=exam")
    before = project.summary("base")
    result = quiz.run(*both, "--agentbench-baseline=base", "--agentbench-save-baseline=base/summary.json", wrong=[0])
    assert (result.ret, project.summary("base")) == (0, before)
    result.stdout.fnmatch_lines(["summary.json was kept, because the score on exam fell*"])
