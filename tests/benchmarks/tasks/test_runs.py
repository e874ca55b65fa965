import json

import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.benchmarks.tasks.grader import try_patch
from pytest_agentbench.benchmarks.tasks.task import UNWRITTEN
from pytest_agentbench.core.attempt import Answer
from pytest_agentbench.results.formats import attempt_from_json
from tests.engine import IMAGE
from tests.support import counts

from .support import BUGGY, COMMAND, FIX, write_task

OWN = "--agentbench=tasks:own"
AGENT = """
def my_agent(problem, workspace):
    with open("calls", "a") as file:
        file.write(problem.kind + "\\n")
    assert workspace.run("ls").output == "calc.py\\n"
    workspace.run("sed -i 's/+ 2/* 2/' calc.py")
"""


@pytest.fixture
def own(project):
    project.write("my_agent.py", AGENT)
    project.write("own/conftest.py", "collect_ignore_glob = ['*']")
    return project.path / "own"


def statuses(project, results="out"):
    return {name: task["statuses"][0] for name, task in project.figures("tasks", results)["tasks"].items()}


@pytest.mark.parametrize("task", load_benchmark("tasks-samples").tasks(), ids=lambda task: task.id)
def test_a_sample_needs_its_fix(task, runtime):
    assert "FAILED" in try_patch(task, "", runtime).output
    assert try_patch(task, task.reference, runtime).failure is None


def test_oracle_and_null_tell_which_tasks_are_sound(project, own):
    write_task(own / "sound")
    write_task(own / "easy", {"files/calc.py": BUGGY.replace("+", "*")})
    write_task(own / "broken", {"reference.patch": FIX.replace("* 2", "* 3")})
    remarks = ["*hidden tests pass without a fix in 1 task: easy.*", "*reference patch fails in 1 task: broken.*"]

    result = project.run("--agent=oracle", OWN)
    assert statuses(project) == {"sound": "passed", "easy": "error", "broken": "excluded"}
    result.stdout.fnmatch_lines(remarks)

    result = project.run("--agent=null", OWN, results="null")
    assert statuses(project, "null") == {"sound": "failed", "easy": "error", "broken": "excluded"}
    result.stdout.fnmatch_lines(["*easy is unsound*", "Without a fix, the hidden tests failed*", "*5 != 6", *remarks])


def test_an_agent_is_paid_only_for_tasks_that_can_be_graded_and_its_patch_is_kept(project, own):
    write_task(own / "sound")
    write_task(own / "easy", {"files/calc.py": BUGGY.replace("+", "*")})
    write_task(own / "draft", {"prompt.md": UNWRITTEN})
    write_task(own / "boxed", settings='image = "example.invalid/own"')
    result = project.run("--agent=my_agent", OWN)
    assert project.figures("tasks")["counts"] == counts(passed=1, error=3)
    assert project.calls() == ["patch"]
    result.stdout.fnmatch_lines(["*boxed needs the image*--agentbench-sandbox=docker*", "*draft is a draft*"])

    stored = project.path / "out/tasks/sound/run-01"
    patch = (stored / "solution.patch").read_text()
    assert patch.endswith(FIX)
    attempt = attempt_from_json(json.loads((stored / "attempt.json").read_text()))
    shown, tests = load_benchmark("tasks").exhibits(attempt, Answer(solution=patch))
    assert (shown.text, shown.language) == (patch, "diff")
    assert "Ran 1 test" in tests.text

    project.write(
        "test_own.py",
        """
        import pytest
        from pytest_agentbench import assert_patch_passes

        @pytest.mark.agentbench("tasks")
        def test_small_fix(bench_task, bench_agent, repo_snapshot):
            answer = bench_agent.solve(bench_task, repo_snapshot)
            assert_patch_passes(answer, bench_task)
            assert len(answer.solution) < 10
        """,
    )
    project.run("--agent=replay:out", OWN, "-k", "sound", results="again").assert_outcomes(failed=1)
    assert project.figures("tasks", "again")["score"] == 0


def test_a_task_runs_in_its_own_image(podman, project, own):
    command = 'command = "test ! -e /usr/bin/git -a $(which python3) = /usr/bin/python3 && sh tests/run"'
    write_task(own / "boxed", {"task.toml": f'{command}\nimage = "{IMAGE}"', "hidden/tests/run": COMMAND})
    project.run("--agent=my_agent", OWN, "--agentbench-sandbox=docker").assert_outcomes(passed=1)
