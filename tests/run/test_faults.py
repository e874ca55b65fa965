"""Whatever ends a run, nothing stored is lost, nothing is left running, and the same command finishes it."""

import os
import shlex
import signal
import subprocess
import uuid
from pathlib import Path

import psutil
import pytest

from ..support import COUNTING_AGENT, counts, running, wait_until

#: The first attempt ends. While the variable ``STALL`` names a phase, the second stalls there, inside a sandbox.
CONFTEST = """
import os
from pathlib import Path
import pytest

def stalls(phase):
    return Path("calls").exists() and os.environ.get("STALL") == phase

@pytest.fixture
def library_venv(library_venv):
    Path("worker").write_text(str(os.getpid()))
    if stalls("set-up"):
        library_venv.run("sleep {word}")
    return library_venv

@pytest.fixture
def my_agent():
    def agent(problem, workspace):
        if stalls("agent"):
            workspace.run("sleep {word}")
        answer = "import os; os.system('sleep {word}')" if stalls("grading") else "x = 1"
        open("calls", "a").write("called\\n")
        workspace.write("solution.py", answer)
    return agent
"""
VICTIMS = {
    "Ctrl-C": (signal.SIGINT, "group"),
    "TERM controller": (signal.SIGTERM, "controller"),
    "KILL controller": (signal.SIGKILL, "controller"),
    "TERM worker": (signal.SIGTERM, "worker"),
    "KILL worker": (signal.SIGKILL, "worker"),
}


@pytest.mark.parametrize("phase", ["set-up", "agent", "grading"])
@pytest.mark.parametrize(("number", "victim"), VICTIMS.values(), ids=VICTIMS)
def test_a_signal(project, monkeypatch, phase, number, victim):
    word = f"600.{uuid.uuid4().int % 10**9}"
    project.write("conftest.py", CONFTEST.format(word=word))
    monkeypatch.setenv("STALL", phase)
    options = ["--agent=my_agent", "--agentbench-limit=2", "--agentbench-results=out", *project.defaults]
    mounts = Path("/proc/self/mounts").read_text().count(str(project.path))
    # Without workers too, for one phase of each signal that the controller gets.
    workers = "-n0" if victim != "worker" and phase == "agent" else "-n1"
    with (
        (project.path / "log").open("w") as log,
        subprocess.Popen(project.command(*options, workers), stdout=log, stderr=log, start_new_session=True) as run,
    ):
        wait_until(lambda: running(word), "the second attempt stalls")
        children = psutil.Process(run.pid).children(recursive=True)
        target = {"group": -run.pid, "controller": run.pid, "worker": int((project.path / "worker").read_text())}
        os.kill(target[victim], number)
        run.wait(60)
    wait_until(lambda: not any(map(alive, children)), "all that the run started is gone")
    assert Path("/proc/self/mounts").read_text().count(str(project.path)) == mounts
    if (number, victim) != VICTIMS["KILL controller"]:
        assert run.returncode == (1 if victim == "worker" else 2)
        assert " --agentbench-results=out\n" in (project.path / "log").read_text()

    monkeypatch.delenv("STALL")
    if phase == "grading":  # The stored answer would stall again.
        (answer,) = [path for path in project.path.glob("out/*/*/*/answer.json") if word in path.read_text()]
        answer.write_text(answer.read_text().replace(word, "0"))
    project.pytest(*options)
    assert (project.figures()["counts"], len(project.calls())) == (counts(failed=2), 2)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_disk_that_really_fills(project, bwrap):
    project.write("my_agent.py", COUNTING_AGENT)
    (project.path / "small").mkdir()
    pytest_ = shlex.join(project.command("--agent=my_agent", "--agentbench-results=small/out", *project.defaults))
    disk = ["bwrap", "--dev-bind", "/", "/", "--size", "65536", "--tmpfs", project.path / "small"]
    result = project.pytester.run(*disk, "sh", "-c", f"{pytest_} --agentbench-sandbox=local; cp -r small/out out")
    result.stdout.fnmatch_lines(["*No space left on device*resume*"])
    kept, asked = len(list(project.path.glob("out/*/*/*/answer.json"))), len(project.calls())
    assert 0 < kept < 10
    assert asked <= kept + 1

    project.run("--agent=my_agent", "--agentbench-sandbox=local").assert_outcomes(passed=1, failed=9)
    assert len(project.calls()) == asked + 10 - kept


def test_two_runs_build_one_cache_and_a_third_finds_it_deleted(project, empty_cache):
    options = [
        "--agent=oracle",
        "--agentbench=bigcodebench-samples",
        "--agentbench=distdebug-samples",
        "-k",
        "median or 4127",
    ]
    project.write(
        "conftest.py",
        "import pytest\n@pytest.fixture\ndef repo_snapshot(repo_snapshot):\n"
        "    assert repo_snapshot.run('ls').output\n    return repo_snapshot",
    )
    runs = [subprocess.Popen(project.command(*options), stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [run.wait(120) for run in runs] == [0, 0]
    assert len(list(project.path.glob("agentbench-results/*/summary.json"))) == 2

    subprocess.run(["rm", "-rf", empty_cache], check=True)
    project.pytest(*options).assert_outcomes(passed=2)
