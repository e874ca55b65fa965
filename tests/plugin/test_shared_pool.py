"""The workers on one machine grade in one pool of warm sandboxes."""

import os
import signal
import uuid
from contextlib import ExitStack

import psutil
import pytest

from pytest_agentbench.plugin import shared_pool

from ..support import WITHOUT_LIBRARIES, counts, record, running, wait_until

#: Gives the pool a single core, and so three turns.
ONE_CORE = "import os\nos.sched_getaffinity = lambda pid: {0}\n"
#: A failure that shows when the solution ran, and in which sandbox.
TELLING = """
def my_agent(problem, workspace):
    return '''import os, time
def task_func(x):
    started = time.time()
    time.sleep(0.5)
    raise ValueError(f"seen {started} {time.time()} {os.readlink('/proc/self/ns/pid')} seen")'''
"""


@pytest.fixture
def tasks(project, bwrap):
    def make(number, conftest=""):
        project.defaults = [project.dataset(*(record(f"Own/{each}") for each in range(number)))]
        project.write("conftest.py", WITHOUT_LIBRARIES + ONE_CORE + conftest)

    return make


def gradings(project):
    said = [path.read_text().split("seen ")[1].split() for path in project.path.glob("out/*/*/*/attempt.json")]
    return [(float(start), float(end), sandbox) for start, end, sandbox, *_ in said]


def most_at_once(spans):
    return max(sum(start <= moment < end for start, end, _ in spans) for moment, *_ in spans)


def test_the_cores_and_not_the_workers_decide_how_many_graders_there_are(project, tasks):
    tasks(12)
    project.write("my_agent.py", TELLING)
    project.run("--agent=my_agent", "-n6").assert_outcomes(failed=12)
    spans = gradings(project)
    assert 2 <= most_at_once(spans) <= 3
    assert len({sandbox for *_, sandbox in spans}) <= 3


def test_long_gradings_do_not_hold_up_the_others(project, tasks):
    tasks(4, "from pytest_agentbench.plugin import shared_pool\nshared_pool._LONGEST_TURN = 0.1")
    word = f"600.{uuid.uuid4().int % 10**9}"
    project.write(
        "my_agent.py", f"def my_agent(p, w): return \"import os\\ndef task_func(x): os.system('exec sleep {word}')\""
    )
    with project.start("--agent=my_agent", "-n4") as run:
        try:
            wait_until(lambda: len(running(word)) == 4, "all four are being graded")
        finally:
            os.killpg(run.pid, signal.SIGINT)
    wait_until(lambda: not running(word), "the gradings have ended")


def test_a_call_that_tires_of_waiting_runs_without_a_turn(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0}, raising=False)
    pool = shared_pool._SharedPool(workers=4)
    with ExitStack() as calls:
        for _ in range(4):
            calls.enter_context(pool._turn(0.01))
    assert [pool._turns.acquire(blocking=False) for _ in range(4)] == [True, True, True, False]


def test_the_grading_of_a_worker_that_dies_is_stopped_and_harms_no_other(project, tasks):
    tasks(4)
    word = f"600.{uuid.uuid4().int % 10**9}"
    agent = f"""
import os, time

def my_agent(problem, workspace):
    try:
        with open("victim", "x") as file:
            file.write(str(os.getpid()))
        return "import os\\ndef task_func(x): os.system('exec sleep {word}')"
    except FileExistsError:
        while not os.path.exists("go"):
            time.sleep(0.05)
        return "def task_func(x): return 2 * x"
"""
    project.write("my_agent.py", agent)
    with project.start("--agent=my_agent", "-n2") as run:
        try:
            wait_until(lambda: running(word), "the first answer is being graded")
            psutil.Process(int((project.path / "victim").read_text())).kill()
            wait_until(lambda: not running(word), "its grading has ended")
            assert run.poll() is None
        finally:
            (project.path / "go").touch()
    assert project.figures("bigcodebench")["counts"] == counts(passed=3, error=1)


def test_a_grading_that_the_controller_stops_is_not_taken_for_a_wrong_answer(project, tasks):
    closing_early = """
import threading, time

def pytest_xdist_setupnodes(config):
    def close():
        while not os.path.exists("close"):
            time.sleep(0.05)
        config.pluginmanager.getplugin("agentbench-pool").pytest_unconfigure()

    threading.Thread(target=close, daemon=True).start()
"""
    tasks(2, closing_early)
    word = f"2.000{uuid.uuid4().int % 10**9}"
    answer = f"import os\ndef task_func(x):\n    os.system('exec sleep {word}')\n    return 2 * x"
    project.write("my_agent.py", f"def my_agent(p, w): return {answer!r}")
    with project.start("--agent=my_agent", "-n2") as run:
        try:
            wait_until(lambda: running(word), "an answer is being graded")
        finally:
            (project.path / "close").touch()
    assert (run.returncode, project.figures("bigcodebench")["counts"]) == (0, counts(passed=2))


def test_workers_grade_by_themselves_when_the_controller_may_open_few_files(project, tasks):
    tasks(8, "import resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (36, 36))")
    project.write("my_agent.py", TELLING)
    project.run("--agent=my_agent", "-n4").assert_outcomes(failed=8)
