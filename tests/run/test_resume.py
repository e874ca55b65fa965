"""Paid work is kept."""

import json
import os
import signal

import psutil
import pytest

from ..support import COUNTING_AGENT, SAMPLES, counts, record, wait_until

# Its answers take a while to grade, so that a kill finds some stored but not graded.
SLOW_TO_GRADE = COUNTING_AGENT.replace(
    "import statistics", "import statistics, time\\nPAUSE = time.sleep(0.3)"
).replace("def task_func(*x)", "def task_func(*x, _=PAUSE)")


def test_a_finished_run_reports_the_same_without_calling_the_agent(project):
    project.write("my_agent.py", COUNTING_AGENT)
    project.run("--agent=my_agent").assert_outcomes(passed=1, failed=9)
    first = (project.path / "out/summary.json").read_bytes()
    again = project.run("--agent=my_agent", "-n2")
    again.assert_outcomes(passed=1, failed=9)
    again.stdout.fnmatch_lines(["Resuming out, which has 10 selected attempts finished.", "--- solution.py ---"])
    assert again.ret == 1
    assert len(project.calls()) == 10
    assert (project.path / "out/summary.json").read_bytes() == first


def test_selection_and_attempts_may_change(project):
    project.write("my_agent.py", COUNTING_AGENT)
    project.run("--agent=my_agent", "-k", "median or checksum")
    project.run("--agent=my_agent", "-k", "median or flatten", "--agentbench-attempts=2")
    assert len(project.calls()) == 5
    scores = {task: figures["scores"] for task, figures in project.figures()["tasks"].items()}
    assert scores == {"checksum": [0], "flatten": [0, 0], "median": [1, 1]}
    assert project.figures()["score"] == pytest.approx(1 / 3)


def test_only_errors_run_again_and_their_work_is_set_aside(project, monkeypatch):
    outage = """
import os
from pytest_agentbench import InfrastructureError
def agent(problem, workspace):
    answer = my_agent(problem, workspace)
    if "median" in problem.prompt and os.environ["PROVIDER"] == "down":
        workspace.run("echo first try")
        raise InfrastructureError("the provider is down")
    return answer
"""
    project.write("my_agent.py", COUNTING_AGENT + outage)
    monkeypatch.setenv("PROVIDER", "down")
    result = project.run("--agent=my_agent")
    result.assert_outcomes(failed=9, errors=1)
    result.stdout.fnmatch_lines(["To finish this run:", "  pytest * --agentbench-results=out"])
    monkeypatch.setenv("PROVIDER", "up")
    result = project.run("--agent=my_agent")
    result.assert_outcomes(failed=9, passed=1)
    result.stdout.fnmatch_lines(["1 attempt that ended in error gets a new try."])
    assert len(project.calls()) == 11
    assert "first try" in json.dumps(project.stored("median", "tries/01/trajectory.json"))


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_after_kill_9_no_stored_answer_is_asked_for_again(project, workers):
    project.write("my_agent.py", SLOW_TO_GRADE)
    out = project.path / "out"

    def some_graded_and_one_not():
        answers = list(out.glob("*/*/*/answer.json"))
        return len(answers) >= 4 and any(not path.with_name("attempt.json").exists() for path in answers)

    with project.start("--agent=my_agent", workers) as process:
        wait_until(some_graded_and_one_not, "an answer is being graded")
        family = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGKILL)
    stored = len(list(out.glob("*/*/*/answer.json")))
    assert len(list(out.glob("*/*/*/attempt.json"))) < stored < 10
    wait_until(lambda: not any(map(_alive, family)), "the sandboxes are gone")

    (project.path / "calls").unlink()
    project.run("--agent=my_agent", workers).assert_outcomes(passed=1, failed=9)
    assert len(project.calls()) == 10 - stored


def _alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_ctrl_c_leaves_a_summary_that_counts_the_rest_as_unrun(project, workers):
    project.write("my_agent.py", SLOW_TO_GRADE)
    with project.start("--agent=my_agent", workers) as process:
        wait_until(lambda: len(project.calls()) >= 3, "the run is under way")
        os.killpg(process.pid, signal.SIGINT)
    assert process.returncode == 2
    found = project.figures()["counts"]
    graded = found["passed"] + found["failed"]
    assert found == counts(passed=found["passed"], failed=found["failed"], unrun=10 - graded)
    assert 0 < graded < 10


def test_workers_stop_asking_when_the_controller_dies(project):
    project.write("my_agent.py", SLOW_TO_GRADE)
    with project.start("--agent=my_agent", "-n2", "--dist=worksteal") as process:
        wait_until(lambda: len(project.calls()) >= 2, "the run is under way")
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    asked = len(project.calls())
    wait_until(lambda: not any(map(_alive, family)), "the workers are gone")
    assert len(project.calls()) <= asked + 2


def test_exitfirst_counts_the_rest_as_unrun(project):
    project.run("--agent=null", "-x").assert_outcomes(failed=1)
    assert project.figures()["counts"] == counts(failed=1, unrun=9)


def test_two_commands_cannot_share_a_folder(project):
    project.write("my_agent.py", "import time\ndef agent(p, w): time.sleep(100)")
    with project.start("--agent=my_agent") as process:
        try:
            wait_until((project.path / "out/run.json").exists, "the first has started")
            project.refused(project.run("--agent=my_agent"), "*Another run is writing to*")
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("file", "option", "difference"),
    [
        (None, "--agent=null", "*the agent ('pkg.main', now 'null')*"),
        (None, "--agentbench-arg=heat=1", "*the agent's arguments*heat*"),
        (None, "--agentbench-grade-timeout=5", "*the grading timeout (240.0, now 5.0)*"),
        ("pkg/helper.py", "-n2", "*the agent's source*"),
        ("tasks.jsonl", "-n0", "*the data of bigcodebench*"),
    ],
)
def test_a_different_run_is_refused_and_nothing_is_touched(project, file, option, difference):
    project.write("pkg/main.py", "def agent(problem, workspace, heat=0): ...")
    project.write("pkg/helper.py", "ADVICE = 'Double it.'")
    arguments = ["--agent=pkg.main", project.dataset(record())]
    project.run(*arguments).assert_outcomes(failed=1)
    before = {path: path.read_bytes() for path in (project.path / "out").rglob("*.json")}
    if file:
        project.write(file, (project.path / file).read_text().replace("Double", "Triple"))
    kept = arguments[1:] if option.startswith("--agent=") else arguments
    project.refused(project.run(*kept, option), "*cannot be resumed*", difference)
    assert {path: path.read_bytes() for path in (project.path / "out").rglob("*.json")} == before


def test_a_fixture_agents_source_includes_what_the_conftest_imports(project):
    project.write("brain.py", "def think(problem, workspace): ...")
    project.write(
        "conftest.py", "import pytest\n@pytest.fixture\ndef mine():\n    import brain\n    return brain.think"
    )
    project.run("--agent=mine", "-k", "median").assert_outcomes(failed=1)
    project.write("brain.py", "def think(problem, workspace): return 'pass'")
    project.refused(project.run("--agent=mine"), "*the agent's source*")


def test_the_source_leaves_out_stored_runs_and_environments(project):
    project.write("pkg/main.py", "def agent(problem, workspace): return 'def task_func(x): ...'")
    project.run("--agent=pkg.main", "-k", "median", results="pkg/out").assert_outcomes(failed=1)
    assert list(project.path.glob("pkg/out/**/solution.py"))
    project.write("pkg/env/pyvenv.cfg", "")
    project.write("pkg/env/lib/library.py", "VERSION = 2")
    result = project.run("--agent=pkg.main", "-k", "median", results="pkg/out")
    result.stdout.fnmatch_lines(["Resuming pkg/out*"])


def test_the_source_follows_local_imports_through_one_another(project):
    project.write("my_agent.py", "import planner\ndef agent(problem, workspace): ...")
    project.write("planner.py", "def plan():\n    import my_agent\n    from advice import TEXT")
    project.write("advice.py", "TEXT = 'Think.'")
    project.run("--agent=my_agent", "-k", "median").assert_outcomes(failed=1)
    project.write("unrelated.py", "TEXT = 'Not imported.'")
    project.run("--agent=my_agent", "-k", "median").assert_outcomes(failed=1)
    project.write("advice.py", "TEXT = 'Think twice.'")
    project.refused(project.run("--agent=my_agent"), "*the agent's source*")


def test_a_folder_of_something_else_is_not_overwritten(project):
    project.write("out/summary.json", "precious")
    project.refused(project.run("--agent=null"), "*would overwrite*summary.json*")


def test_damage_and_newer_formats_are_named(project):
    project.run("--agent=null", "-k", "median")
    project.write(f"out/{SAMPLES}/median/run-01/attempt.json", "{")
    project.refused(project.run("--agent=null"), "*median/run-01/attempt.json is damaged*Delete it*")
    project.write("out/run.json", '{"format": 2}')
    project.refused(project.run("--agent=null"), "*has format 2*Upgrade*")
