"""The programs that we start on the host end with us."""

import os
import subprocess
import sys
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import psutil
import pytest

from pytest_agentbench.host import processes

from ..benchmarks.tasks.support import write_task
from ..support import running, wait_until

BACKEND = """
import pathlib, time
pathlib.Path({marker!r}).touch()
time.sleep(300)
"""


def alive(children):
    found = []
    for child in children:
        with suppress(psutil.NoSuchProcess):
            if child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
                found.append(child)
    return found


def check_that_nothing_outlives_a_kill(pytest_process, busy, programs):
    children = []
    try:
        wait_until(busy, "the child is at work")
        children = psutil.Process(pytest_process.pid).children(recursive=True)
        assert programs <= {child.name() for child in children}
        pytest_process.kill()
        wait_until(lambda: not alive(children), "every child has ended")
    finally:
        pytest_process.kill()
        pytest_process.wait()
        for child in alive(children):
            child.kill()


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_a_clone_ends_when_pytest_is_killed(project, serve, workers):
    asked, done = threading.Event(), threading.Event()

    class Stalled(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.set()
            done.wait()

    start = f'repository = "{serve(Stalled)}/calc"\ncommit = "{uuid.uuid4().hex}00000000"\n'
    write_task(project.path / "tasks/double", {"files/calc.py": None}, start)
    try:
        process = project.start("--agent=oracle", "--agentbench=tasks:tasks", workers)
        check_that_nothing_outlives_a_kill(process, asked.is_set, {"git", "git-remote-http"})
    finally:
        done.set()


def test_uv_and_its_build_backend_end_when_pytest_is_killed(project, monkeypatch):
    marker, library = project.path / "building", project.path / "library"
    project.write("library/backend.py", BACKEND.format(marker=str(marker)))
    project.write(
        "library/pyproject.toml", '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    )
    write_task(project.path / "tasks/double", settings=f'requirements = ["slow @ {library.as_uri()}"]\n')
    monkeypatch.setenv("UV_OFFLINE", "1")
    process = project.start("--agent=oracle", "--agentbench=tasks:tasks")
    check_that_nothing_outlives_a_kill(process, marker.exists, {"uv"})


def test_a_program_gets_its_input_and_gives_its_own_status():
    script = "import os, sys; print(sys.stdin.read(), sys.argv[1:], flush=True); os.kill(os.getpid(), 15)"
    before = psutil.Process().children(), psutil.Process().num_fds()
    done = processes.run([sys.executable, "-c", script, "$HOME *", ""], stdin=b"given")
    assert (done.returncode, done.stdout) == (-15, b"given ['$HOME *', '']\n")
    assert (psutil.Process().children(), psutil.Process().num_fds()) == before


def test_a_missing_program_is_named():
    with pytest.raises(FileNotFoundError, match="sleep"):
        processes.run(["sleep", "1"], env={"PATH": os.devnull})


def test_neither_a_timeout_nor_an_exit_leaves_a_grandchild():
    sleep = f"sleep 300.{uuid.uuid4().int % 10**9}"
    with pytest.raises(subprocess.TimeoutExpired):
        processes.run(["sh", "-c", f"{sleep} & wait"], timeout=0.2)
    assert processes.run(["sh", "-c", f"{sleep} >&- 2>&- &"]).returncode == 0
    wait_until(lambda: not running(sleep), "both are gone")
