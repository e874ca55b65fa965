"""Building Dockerfiles and running commands in them, on a real engine."""

import subprocess
import sys
import threading
import uuid

import pytest
from docker import APIClient

from pytest_agentbench import CommandResult, InfrastructureError
from pytest_agentbench.sandbox.docker.engine import connect
from pytest_agentbench.sandbox.docker.images import built_image, engine_problem

from ..engine import IMAGE, import_image, private_engine
from ..support import running, wait_until

FROM = f"FROM {IMAGE}\n"


@pytest.fixture
def api(podman):
    with connect() as api:
        yield api


def tags(api):
    return {tag.removeprefix("docker.io/library/") for image in api.images() for tag in image["RepoTags"] or []}


def unique_sleep():
    return f"sleep 300.{uuid.uuid4().int % 10**9}"


def test_a_build_and_its_commands(api):
    dockerfile = f'{FROM}WORKDIR /app\nCOPY . .\nRUN echo built | tee made\nENV WHO=me\nENTRYPOINT ["false"]\nCMD ["x"]'
    with built_image(dockerfile, {"./src/ä b.txt": "héllo\n", "Dockerfile": "ignored"}) as build:
        assert build.ok, build.log
        assert "built\n" in build.log
        result = build.run("find . -type f | sort; cat src/* - made; echo $WHO >&2; touch left; exit 3")
        assert result == CommandResult("./Dockerfile\n./made\n./src/ä b.txt\nhéllo\nbuilt\nme\n", 3, False)
        assert build.run("test ! -e left && ls /sys/class/net && ! mknod /disk b 8 0 2>&-") == CommandResult(
            "lo\n", 0, False
        )
        assert build.run("cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max 2>&-").output == "1024\n"
        sleep = unique_sleep()
        assert build.run(f"echo so far; {sleep}", timeout=1) == CommandResult("so far\n", 137, True)
        assert not running(sleep)
        flood = build.run("yes").output
        assert flood.endswith("[stopped: the command printed more than 64 MiB of output]\n")
        assert len(flood) < 300_000
        assert build.run("echo \0").exit_code == 126
        assert build._image in tags(api)
        assert api.containers(all=True, filters={"ancestor": build._image}) == []
    assert build._image not in tags(api)


def test_bash_is_preferred(podman):
    with built_image(f"{FROM}COPY --chmod=755 bash /bin/", {"bash": '#!/bin/sh\necho "bash $*"'}) as build:
        assert build.run("true").output == "bash -c true\n"


def test_an_image_without_a_shell_fails_the_command(podman):
    with built_image("FROM scratch\nCOPY a /", {"a": ""}) as build:
        assert build.run("true").exit_code == 127


@pytest.mark.parametrize(
    ("dockerfile", "said"),
    [
        (f"{FROM}RUN seq 100000; echo the end; false", "100000\nthe end"),
        (f"{FROM}COPY missing /", "missing"),
        ("not a Dockerfile", "FROM"),
        ("", ""),
    ],
)
def test_a_failed_build_is_not_ok(podman, dockerfile, said):
    with built_image(dockerfile, {}) as build:
        assert not build.ok
        assert said in build.log
        assert 0 < len(build.log) < 300_000
        with pytest.raises(RuntimeError, match="no image"):
            build.run("true")


@pytest.mark.parametrize("step", ["sleep 20", "for n in $(seq 200); do echo busy; sleep 0.1; done"])
def test_a_build_times_out_whether_or_not_it_prints(podman, step):
    with built_image(f"{FROM}RUN {step}; echo fini$()shed", {}, timeout=1.5) as build:
        assert not build.ok
        assert build.log.endswith("[stopped: the build timed out after 1.5 s]\n")
        assert "finished" not in build.log


@pytest.mark.parametrize("files", [{"/etc/x": ""}, {"a/../../x": ""}, {"": ""}, {"a\0": ""}, {"a": "", "a/b": ""}])
def test_paths_stay_inside_the_context(files):
    with pytest.raises(ValueError, match="The path"), built_image(FROM, files):
        pass


def test_what_a_killed_process_left_goes_with_the_next_build_and_no_sooner(api):
    sleep = unique_sleep()
    script = f"""
from pytest_agentbench.sandbox.docker.images import built_image
with built_image({FROM!r}, {{}}) as build:
    print(build._image, flush=True)
    build.run("sleep " + {sleep.split()[1]!r})
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as process:
        image = process.stdout.readline().strip()
        wait_until(lambda: running(sleep), "its command runs")
        with built_image(FROM, {}):
            spared = running(sleep) and image in tags(api)
        process.kill()
    assert spared
    with built_image(FROM, {}):
        wait_until(lambda: not running(sleep) and image not in tags(api), "both are gone")


def test_an_engine_that_dies_or_is_gone_is_not_a_failed_build(podman):
    assert engine_problem() is None
    with private_engine() as service:
        import_image(IMAGE, python=False)
        sleep = f"sleep 2.{uuid.uuid4().int % 10**9}"
        threading.Thread(target=lambda: wait_until(lambda: running(sleep), "it builds") or service.kill()).start()
        with pytest.raises(InfrastructureError, match="engine failed"), built_image(f"{FROM}RUN {sleep}", {}):
            pass
        with pytest.raises(InfrastructureError, match="No Docker engine answers"), built_image(FROM, {}):
            pass
        assert "DOCKER_HOST" in engine_problem()


def test_cached_layers_that_another_client_removes_fail_no_build(podman, monkeypatch):
    faults = [
        "checking if cached image exists from a previous build: unexpected end of JSON input\n",
        'preparing container for next step: creating container: locating image with ID "fad6": image not known\n',
    ]
    building, cached = APIClient.build, []

    def failing_at_first(api, **options):
        cached.append(not options["nocache"])
        if not faults:
            return building(api, **options)
        options["fileobj"].read()
        return [{"error": faults.pop(0)}]

    monkeypatch.setattr(APIClient, "build", failing_at_first)
    with built_image(f"{FROM}COPY note /note", {"note": "here"}) as build:
        assert build.ok
        assert build.run("cat /note").output == "here"
    assert cached == [True, False, False]
    with built_image(f"{FROM}RUN echo image not known; false", {}, cached=False) as build:
        assert not build.ok
    assert cached[3:] == [False], "a step's own words cause no second build"
