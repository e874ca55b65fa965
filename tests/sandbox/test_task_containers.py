"""Containers of a task's own image, on podman. The image has busybox and no Python."""

import os
import re
import subprocess
import sys
import threading
import uuid
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_agentbench import InfrastructureError
from pytest_agentbench.core.transcript import Transcript
from pytest_agentbench.sandbox.docker.container_spec import ContainerSpec
from pytest_agentbench.sandbox.docker.engine import connect, find_image
from pytest_agentbench.sandbox.docker.task_engine import ContainerSite, TaskEngine
from pytest_agentbench.sandbox.docker.task_images import TaskImage
from pytest_agentbench.sandbox.tunnel import Tunnel
from pytest_agentbench.sandbox.workspace import SandboxedWorkspace

from ..engine import import_image
from ..support import wait_until
from .test_docker import containers


@pytest.fixture(scope="module")
def spec(podman):
    name = f"localhost/bare-{uuid.uuid4().hex}:latest"
    import_image(name, python=False)
    return ContainerSpec(TaskImage(name), workdir="/tmp", env={"GREETING": "hello"}, preamble="FROM_PREAMBLE=yes")


@pytest.fixture
def said():
    return []


@pytest.fixture
def engine(podman, said):
    with closing(TaskEngine([], said.append)) as engine:
        yield engine


@pytest.fixture
def box(engine, spec):
    with closing(engine.start(spec)) as box:
        yield box


def test_a_command_has_its_status_output_input_and_variables(box):
    command = 'echo "$GREETING $FROM_PREAMBLE $MINE $PWD"; cat; ls /sys/class/net >&2; exit 3'
    result = box.run(command, timeout=60, env={"MINE": "a b"}, stdin=b"\x10\x11typed\n")
    assert (result.status, result.output) == (3, "hello yes a b /tmp\n\x10\x11typed\nlo\n")
    assert box.run(f"echo {'x' * 200_000} | wc -c", timeout=60).output == "200001\n"
    assert box.run("echo \0", timeout=60).status == 126
    assert box.execute("id -u", timeout=60, user="1234").output == "1234\n"


def test_a_server_outlives_its_command_but_not_a_command_that_times_out(box):
    assert box.run("(while :; do echo on; sleep 0.1; done) & sleep 1001 &", timeout=60).status == 0
    late = box.run("sleep 1002 & echo begun; sleep 1003", timeout=1)
    assert (late.exceeded, late.output) == ("time", "begun\n")
    left = box.run("ps -o args", timeout=60).output
    assert set(re.findall(r"^sleep (100\d)", left, re.MULTILINE)) == {"1001"}
    assert "echo on" in left


def test_another_thread_can_stop_a_command(box):
    results = []
    thread = threading.Thread(target=lambda: results.append(box.run("touch begun; sleep 1000", timeout=600)))
    thread.start()
    wait_until(lambda: box._command and box._command._notes, "the command runs")
    box.stop_command()
    thread.join()
    assert results[0].status == 137
    assert "sleep 1000" not in box.run("ps -o args", timeout=60).output


def test_a_command_reaches_the_host_through_the_relay_without_python_in_the_image(box):
    tunnel = Tunnel(lambda connection: connection.write(connection.readline().upper()))
    command = f"(echo ping; sleep 5) | nc 127.0.0.1 {box.listen()} > got & until [ -s got ]; do :; done; cat got"
    assert box.run(command, timeout=60, tunnel=tunnel).output == "PING\n"


def test_a_program_that_times_out_is_killed_but_not_its_servers(box):
    program = "(while :; do echo on; sleep 0.1; done) & (sleep 1001 </bin/sh &); sh -c 'sleep 1002; :'; sleep 1003"
    box.listen()
    assert box.run(program, timeout=2, stdin=b"prompt", tunnel=Tunnel(print)).exceeded == "time"
    left = box.run("sleep 0.5; ps -o args", timeout=60).output
    assert set(re.findall(r"^sleep (100\d)", left, re.MULTILINE)) == {"1001"}
    assert left.count("echo on") == 1


def test_a_system_program_of_the_hosts_runs_in_an_image_that_lacks_its_libraries(engine, spec):
    with closing(engine.start(spec, [Path("/usr/bin/git")])) as box:
        result = box.run("echo text | git hash-object --stdin; git 'no such'", timeout=60)
    assert result.output.startswith("8e27be7d6154a1f68ea9160ef0e18691d20560dc\n")
    assert (result.status, "'no such' is not a git command" in result.output) == (1, True)


def test_files_are_read_and_written_whole(box):
    data = os.urandom(3 << 20)
    box.write("-new/it's here", data)
    assert box.read("/tmp/-new/it's here") == data
    box.run("ln -s /bin/busybox link; mkfifo pipe", timeout=60)
    for path, words in [("none", "No such file"), ("pipe", "not a regular file"), ("link", "symbolic link")]:
        with pytest.raises(OSError, match=words):
            box.read(path, follow_links=False)


@pytest.mark.parametrize("how", ["killed", "stopped", "hung up"])
def test_a_container_that_is_stopped_from_outside_is_an_outage(box, how):
    with connect() as api:
        stops = {
            "killed": lambda: api.kill(box.id),
            "stopped": lambda: api.stop(box.id, timeout=0),
            "hung up": box._container.hang_up,
        }
        threading.Timer(0.5, stops[how]).start()
        with pytest.raises(InfrastructureError) as raised:
            box.run("sleep 1000", timeout=600)
        assert box.damage(raised.value) is None


def test_a_container_ends_with_a_worker_that_is_killed(spec):
    script = f"""
from pytest_agentbench.sandbox.docker import container_spec, task_engine, task_images
box = task_engine.TaskEngine([], print).start(container_spec.ContainerSpec(task_images.TaskImage({spec.image.name!r})))
print("started", flush=True)
box.run("sleep 1000", timeout=600)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as worker, connect() as api:
        assert worker.stdout.readline() == b"started\n"
        assert containers(api, worker.pid)
        worker.kill()
        wait_until(lambda: all(each["State"] != "running" for each in containers(api, worker.pid)), "it ends")


@pytest.mark.usefixtures("empty_cache")  # In the shared one, a run that starts would take the folder for a leftover.
def test_the_working_directory_moves_to_the_host_with_what_was_done(engine, spec):
    image = replace(spec.image, setup="mkdir /app; echo first > /app/a")
    workspace = SandboxedWorkspace(ContainerSite(engine, replace(spec, image=image, workdir="/app", on_host=True)))
    with closing(workspace._handle) as handle:
        handle.hand_over(Transcript(), ())
        workspace.run("echo second >> a; echo installed > /elsewhere")
        folder = workspace.path
        assert (folder / "a").read_text() == "first\nsecond\n"
        (folder / "b").write_text("from the host\n")
        assert workspace.run("cat b /elsewhere").output == "from the host\ninstalled\n"
    assert not folder.exists()


def test_images_are_made_once_and_only_those_are_pruned(engine, spec, said, project, monkeypatch, tmp_path):
    monkeypatch.setenv("AGENTBENCH_CACHE", str(tmp_path / "cache"))
    project.write("context/Dockerfile", f"FROM {spec.image.name}\nCOPY Dockerfile /built\nWORKDIR /app")
    image = TaskImage(context=project.path / "context", setup="echo once >> /built")
    assert "lacks 1 of the selected tasks' 2 images" in engine.prepare([image, spec.image])[0]
    engine.image(spec.image)
    ready = engine.image(image)
    with closing(TaskEngine([], said.append)) as later, closing(later.start(ContainerSpec(image))) as box:
        assert box.run("pwd; grep -o once /built", timeout=60).output == "/app\nonce\n"
    assert [line.split()[0] for line in said] == ["Building", "Preparing"]
    assert engine.prepare([image, spec.image]) == []
    with pytest.raises(InfrastructureError, match=r"exited with status 4.\s+no good"):
        engine.image(replace(image, setup="echo no good; exit 4"))

    listed = [
        f"images*MB*setup-*, from {image.context} *",
        f"images*MB*task-*, from {image.context} *",
        "2 images in *",
    ]
    project.agentbench("cache").stdout.fnmatch_lines(listed)
    project.agentbench("cache", "prune").stdout.no_fnmatch_line("*Docker engine*")
    project.agentbench("cache", "prune", "--only=images", "--unused-for=1").stdout.fnmatch_lines(["0 images removed*"])
    project.agentbench("cache", "prune", "--only=images").stdout.fnmatch_lines(["2 images removed*"])
    with connect() as api:
        assert not find_image(api, ready.id)
        assert not find_image(api, ready.source_id)
        assert find_image(api, spec.image.name)
