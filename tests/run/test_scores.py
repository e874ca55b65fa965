"""Whether an attempt counts never depends on whether it passed, and a test that fails scores nothing."""

import json
import textwrap

import pytest

from ..support import ROOT, counts, record

BROKEN_REFERENCE = "Reverse.reference = lambda self, task: 'wrong'"
#: It is right on one of its calls only.
ONCE_RIGHT = """
import os
def agent(problem, workspace):
    open("calls", "a").write("x")
    return problem.prompt[::-1] if os.path.getsize("calls") == int(os.environ["RIGHT"]) else "no"
"""


@pytest.mark.parametrize("right", [1, 4])
def test_if_one_attempt_passes_all_attempts_at_the_task_count(project, monkeypatch, right):
    monkeypatch.setenv("RIGHT", str(right))
    project.reverse(BROKEN_REFERENCE)
    project.write("my_agent.py", ONCE_RIGHT)
    options = ["--agent=my_agent", "--agentbench-attempts=4", "--junitxml=junit.xml"]
    result = project.run(*options)
    figures = project.figures("reverse")
    assert (figures["score"], figures["counts"]) == (0.25, counts(passed=1, failed=3, excluded=4))
    stored = [json.loads(path.read_text()) for path in project.path.glob("out/reverse/stressed/*/attempt.json")]
    assert sorted((each["status"], each["score"]) for each in stored) == [("failed", 0)] * 3 + [("passed", 1)]
    assert result.ret == 1
    assert "<failure" in (project.path / "junit.xml").read_text()
    project.run(*options).assert_outcomes(passed=1, failed=3, skipped=4)


def test_a_stored_run_that_excluded_some_attempts_at_a_solved_task_reads_right(project, monkeypatch):
    monkeypatch.setenv("RIGHT", "1")
    project.reverse()
    project.write("my_agent.py", ONCE_RIGHT)
    project.run("--agent=my_agent", "--agentbench-attempts=2", "-k", "stressed")
    path = project.path / "out/reverse/stressed/run-02/attempt.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "status": "excluded", "score": None}))
    assert project.agentbench("merge", "out", "--output=merged").ret == 0
    assert project.figures("reverse", "merged")["score"] == 0.5


def test_a_wrong_answer_stays_wrong_if_the_reference_cannot_be_graded(project):
    project.reverse("Reverse.reference = lambda self, task: 1 / 0")
    result = project.run("--agent=null")
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["*reference solution could not be checked*ZeroDivisionError*"])


def test_a_cache_that_cannot_keep_the_references_verdicts_changes_none(project, empty_cache):
    empty_cache.mkdir()
    (empty_cache / "references").write_text("Not a folder, so nothing can be written there.")
    broken = record("Own/broken", canonical_solution="    raise OSError\n")
    options = [project.dataset(record(), broken), f"--agentbench=tasks:{ROOT}/fixtures/tasks/duration-units"]
    project.run("--agent=null", *options).assert_outcomes(failed=2, skipped=1)


SOLVE = "answer = bench_agent.solve(bench_task, bench_workspace)"
OWN_TESTS = {
    "idle": ("pass", "error", []),
    "unfit": ("assert False", "error", []),
    "strict": (f"{SOLVE}\nassert_score(answer, bench_task, 0.5)\nassert not answer.solution", "failed", [0]),
    "fails": (f"{SOLVE}\nassert_score(answer, bench_task, 0.5)\npytest.fail('no')", "failed", [0]),
    "lenient": (f"{SOLVE}\nassert_score(answer, bench_task, 0.5)", "passed", [0.75]),
    "demanding": (f"{SOLVE}\nassert_score(answer, bench_task, 0.9)", "failed", [0.75]),
    "teardown": (f"request.getfixturevalue('house_rules')\n{SOLVE}\nassert_score(answer, bench_task)", "failed", [0]),
    "subtests": (
        f"{SOLVE}\nfor number in (1, 0, 1):\n    with request.getfixturevalue('subtests').test(): assert number",
        "failed",
        [0],
    ),
}


def test_how_a_users_own_test_is_scored(project, monkeypatch):
    cases = {name: case for name, case in OWN_TESTS.items() if name != "subtests" or hasattr(pytest, "Subtests")}
    monkeypatch.setenv("WORDS", " ".join(cases))
    project.reverse("Reverse.grade = lambda *arguments: 0.75\nReverse.passing_score = 0.5")
    source = "import pytest\nfrom pytest_agentbench import assert_score\n"
    source += "@pytest.fixture\ndef house_rules():\n    yield\n    assert False\n"
    source += "@pytest.mark.agentbench('reverse')\n"
    source += "def test_own(bench_task, bench_agent, bench_workspace, request):\n"
    for name, (body, _, _) in cases.items():
        source += f"    if bench_task.id == {name!r}:\n{textwrap.indent(body, ' ' * 8)}\n"
    project.write("test_own.py", source)
    project.run("--agent=oracle").stdout.fnmatch_lines(["*never called bench_agent.solve*"])
    found = {name: (*task["statuses"], task["scores"]) for name, task in project.figures("reverse")["tasks"].items()}
    assert found == {name: (status, scores) for name, (_, status, scores) in cases.items()}


def test_an_attempt_that_its_test_fails_scores_nothing_in_any_metric(project):
    project.write(
        "test_own.py",
        """
        import pytest
        from pytest_agentbench import assert_diagnosis
        @pytest.mark.agentbench("distdebug-samples")
        def test_own(bench_task, bench_agent, repo_snapshot):
            assert_diagnosis(bench_agent.solve(bench_task, repo_snapshot), bench_task)
            assert False
        """,
    )
    project.run("--agent=oracle", "--agentbench=distdebug-samples", "-k", "4127").assert_outcomes(failed=1)
    figures = project.figures("distdebug-samples")
    assert {figures["score"], *figures["metrics"].values(), *figures["official"].values()} == {0}


@pytest.mark.parametrize("method", ["prepare", "extract", "grade"])
def test_a_skip_inside_a_benchmark_is_an_error(project, method):
    project.reverse(f"Reverse.{method} = lambda *arguments: pytest.importorskip('no_such_module')")
    project.write("my_agent.py", "def agent(p, w): return 'wrong' if p.prompt == 'drawer' else None")
    result = project.run("--agent=my_agent")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*no_such_module*"])
    assert project.figures("reverse")["tasks"]["drawer"]["statuses"] == ["error"]


@pytest.mark.parametrize("place", ["tasks", "agent"])
def test_a_skip_before_the_run_is_a_usage_error(project, place):
    project.reverse("Reverse.tasks = lambda self: pytest.importorskip('no_such_module')" if place == "tasks" else "")
    project.write("my_agent.py", "import pytest\npytest.importorskip('no_such_module')")
    project.refused(project.run("--agent=my_agent"), "*no_such_module*")
