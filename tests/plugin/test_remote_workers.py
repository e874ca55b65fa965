"""Workers behind a real sshd and a socket server, each with a folder and a cache of its own."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from ..support import counts, unavailable, wait_until

AGENT = """
import os, time
from pathlib import Path

def agent(problem, workspace):
    workspace.run("true")
    workspace.record("Thinking.", cost=0.1)
    with open("calls", "a") as file:
        file.write(f"{os.getpid()}\\n")
    if Path("stall").exists():
        Path("stall").rename("stalled")
        time.sleep(60)
    time.sleep(0.3)
    return "import statistics\\ndef task_func(*x): return statistics.median(*x)"
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, log, ready):
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True) as server,
    ):
        try:
            wait_until(lambda: ready in log.read_text() or server.poll() is not None, "the server listens")
            assert server.poll() is None, log.read_text()
            yield
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)


@pytest.fixture
def ssh(tmp_path):
    """The part of an xdist spec that reaches this machine through sshd."""
    if not (sshd := shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")):
        unavailable("sshd is not installed")
    port = free_port()
    for key in ("host", "id"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    server = [f"ListenAddress 127.0.0.1:{port}", f"HostKey {tmp_path}/host", f"AuthorizedKeysFile {tmp_path}/id.pub"]
    server += ["PidFile none", "StrictModes no", "UsePAM no", "PasswordAuthentication no"]
    client = ["HostName 127.0.0.1", f"Port {port}", f"IdentityFile {tmp_path}/id", "IdentitiesOnly yes"]
    client += ["IdentityAgent none", f"UserKnownHostsFile {tmp_path}/known", "BatchMode yes"]
    for name, lines in {"sshd_config": server, "config": client}.items():
        (tmp_path / name).write_text("\n".join(lines))
    with serving([sshd, "-D", "-e", "-f", tmp_path / "sshd_config"], tmp_path / "sshd.log", "listening"):
        yield f"ssh=worker//ssh_config={tmp_path}/config//python={sys.executable}"


def host(tmp_path, name, way):
    (tmp_path / name).mkdir()
    (tmp_path / name / "my_agent.py").write_text(AGENT)
    return f"--tx={way}//chdir={tmp_path / name}//env:AGENTBENCH_CACHE={tmp_path / name}-cache"


def calls(tmp_path):
    return [pid for path in tmp_path.glob("*/calls") for pid in path.read_text().split()]


def test_two_hosts_give_the_local_result_though_one_worker_is_killed(project, ssh, tmp_path, bwrap):
    project.write("my_agent.py", AGENT)
    project.run("--agent=my_agent", results="local")
    (project.path / "my_agent.py").unlink()

    hosts = ["--dist=load", host(tmp_path, "one", ssh), host(tmp_path, "two", ssh)]
    (tmp_path / "two/stall").touch()
    run = project.start("--agent=my_agent", *hosts, "--agentbench-budget=0.6")
    wait_until((tmp_path / "two/stalled").exists, "the second host is at work")
    os.kill(int((tmp_path / "two/calls").read_text().split()[0]), signal.SIGKILL)
    assert run.wait(120) == 1
    assert project.figures()["counts"]["error"] == 1
    assert 6 <= project.summary()["usage"]["calls"] <= 8

    project.run("--agent=my_agent", *hosts)
    scores = [
        {name: task["scores"] for name, task in project.figures(results=run)["tasks"].items()}
        for run in ("local", "out")
    ]
    assert scores[0] == scores[1]
    assert len(calls(tmp_path)) == 11
    assert project.stored("median", "trajectory.json")["messages"][-2]["content"] == "Thinking."
    assert [len(list(tmp_path.glob(f"{name}-cache/venvs/python*"))) for name in ("one", "two")] == [1, 1]
    assert list(tmp_path.glob("*/out")) == []


def test_a_socket_worker_beside_one_whose_agent_differs(project, tmp_path, bwrap):
    port = free_port()
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", f"127.0.0.1:{port}"]
    remote = host(tmp_path, "one", f"socket=127.0.0.1:{port}")
    with serving(command, tmp_path / "first.log", "Entering Accept loop"):
        project.run("--agent=my_agent", "--dist=load", remote, "--agentbench-limit=3")
    assert project.figures()["counts"]["error"] == 0
    assert len(calls(tmp_path)) == 3

    project.write("my_agent.py", AGENT + "# Edited.")
    port = free_port()
    remote = host(tmp_path, "two", f"socket=127.0.0.1:{port}")
    with serving([*command[:-1], f"127.0.0.1:{port}"], tmp_path / "second.log", "Entering Accept loop"):
        result = project.run("--agent=my_agent", "--dist=load", remote, "--tx=popen", results="mixed")
    project.refused(result, "*The workers disagree about the agent's source*")
    assert project.figures(results="mixed")["counts"] == counts(unrun=10)


def test_slow_tasks_start_first(project, empty_cache):
    project.write(
        "my_agent.py",
        """
        import time

        def agent(problem, workspace):
            open("calls", "a").write(f"{'median' in problem.prompt}\\n")
            time.sleep(2 * ("median" in problem.prompt))
        """,
    )
    project.run("--agent=my_agent", results="first")
    project.run("--agent=my_agent", "-n1")
    assert (project.calls()[0], project.calls()[10]) == ("False", "True")
