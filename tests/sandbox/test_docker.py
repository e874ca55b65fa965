"""What is particular to the docker sandbox, on podman. It shares the tests of test_sandbox.py and of the grader."""

import dataclasses
import os
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
import uv

from pytest_agentbench import InfrastructureError
from pytest_agentbench.benchmarks.bigcodebench.environment import provide_environment
from pytest_agentbench.benchmarks.bigcodebench.grader import Grader
from pytest_agentbench.core.transcript import Transcript
from pytest_agentbench.sandbox.docker import Docker, base_images
from pytest_agentbench.sandbox.docker.engine import connect, find_image
from pytest_agentbench.sandbox.pool import WarmSandboxes
from pytest_agentbench.sandbox.sites import SandboxSite
from pytest_agentbench.sandbox.spec import Limits, Spec
from pytest_agentbench.sandbox.venvs import Recipe
from pytest_agentbench.sandbox.workspace import SandboxedWorkspace

from ..benchmarks.bigcodebench import test_grader as grading
from ..engine import IMAGE, import_image
from ..models.support import KEY, RIGHT
from ..scripted import ScriptedServer
from ..support import COUNTING_AGENT, INCIDENTS, ROOT, SAMPLES, counts, running, wait_until
from .test_venvs import offer_tiny

pytestmark = pytest.mark.usefixtures("podman")

#: For an incident, it blames the files that mention an epoch or a deadline, and checks its own diagnosis.
AGENT = r"""
import json, re, coder

def agent(problem, workspace):
    if problem.kind == "code":
        return coder.my_agent(problem, workspace)
    blocks = []
    for file in workspace.run("cat .artifacts/* > /dev/null && grep -lE 'epoch|deadline' */*.py").output.split():
        for line, name in re.findall(r"(\d+): *def (\w+)", workspace.run(f"grep -n 'def ' {file}").output):
            place = {"file": file, "function": name, "start_line": int(line), "end_line": int(line) + 5}
            blocks.append({**place, "bug_contribution": "Perhaps.", "patch": "None."})
    workspace.write("diagnosis.json", json.dumps({"buggy_blocks": blocks, "bug_cause_description": "A guess."}))
    assert workspace.run("python3 .validate_diagnosis.py diagnosis.json").exit_code == 0
"""


@pytest.fixture
def api(podman):
    with connect() as api:
        yield api


@pytest.fixture
def open_workspace():
    with ExitStack() as stack:

        def start(spec, sandbox=None, programs=()):
            workspace = SandboxedWorkspace(SandboxSite(sandbox or Docker(), lambda: spec))
            stack.enter_context(closing(workspace._handle)).hand_over(Transcript(), programs)
            return workspace

        yield start


def containers(api, pid):
    """Those of one process, since other workers share the engine."""
    found = api.containers(all=True, filters={"label": "pytest-agentbench"})
    return [each for each in found if each["Labels"]["pytest-agentbench.owner"].endswith(f":{pid}")]


def test_the_samples_give_the_same_results_as_under_bwrap(project, bwrap):
    project.write("coder.py", (ROOT / "conftest_examples/minimal_agent/my_agent.py").read_text())
    project.write("my_agent.py", AGENT)
    common = ["--agent=my_agent", f"--agentbench={SAMPLES}", f"--agentbench={INCIDENTS}"]
    project.run(*common, "--agentbench-sandbox=bwrap", results="bwrap")
    result = project.run(*common, "--agentbench-sandbox=docker", "-n2", results="docker")
    result.stdout.fnmatch_lines(["*sandbox: docker", f"*image is {IMAGE}, with Python 3*lacks bash, git*run in sh."])
    for name in (SAMPLES, INCIDENTS):
        expected, found = project.figures(name, "bwrap"), project.figures(name, "docker")
        assert (found["tasks"], found["counts"]) == (expected["tasks"], expected["counts"])
        assert 0 < found["score"] < 1


def test_a_program_reaches_its_model_and_auto_takes_docker(project, monkeypatch):
    program = """\
    #!/usr/bin/env python3
    import json, os, sys, urllib.request
    body = {"model": os.environ["AGENTBENCH_MODEL"], "messages": [{"role": "user", "content": sys.stdin.read()}]}
    reply = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode())
    print(json.load(reply)["choices"][0]["message"]["content"])
    """
    project.write("agent", program).chmod(0o755)
    project.write("bin/bwrap", "#!/bin/sh\nexit 1").chmod(0o755)
    project.write("pytest.ini", f"[pytest]\nagentbench_image = {IMAGE}")
    monkeypatch.setenv("PATH", str(project.path / "bin"), prepend=":")
    monkeypatch.setenv("AGENTBENCH_IMAGE", "overruled")
    with ScriptedServer(RIGHT) as server:
        for name, value in server.env(KEY).items():
            monkeypatch.setenv(name, value)
        options = ["--agentbench-arg=model=openai/gpt-4o", "--agentbench-sandbox=auto", "-k", "median"]
        project.run("--agent=cmd:./agent", *options).stdout.fnmatch_lines(["*sandbox: docker"])
        assert len(server.requests) == 1
    assert project.figures()["counts"] == counts(passed=1)

    project.agentbench("doctor").stdout.fnmatch_lines(["ok*sandbox: docker", "ok*image overruled: pulled on first use"])
    monkeypatch.setenv("DOCKER_HOST", f"unix://{project.path}/none")
    project.refused(
        project.pytest("--agent=oracle", *options[1:]), "*bubblewrap does not work*Install and start Docker*"
    )


def test_the_grader_stays_warm_names_each_limit_and_leaves_nothing():
    environment = provide_environment(Recipe(), print)
    spec = dataclasses.replace(environment.spec, limits=Limits(memory=300 << 20, processes=30, disk=30 << 20))
    with closing(WarmSandboxes()) as pool:
        grader = Grader(Docker(), pool, dataclasses.replace(environment, spec=spec), timeout=30)
        grading.test_the_official_conditions(grader)
        box = grading.warm_box(grader)
        for case in cases(grading.test_a_misbehaving_solution_fails_with_the_true_reason_and_harms_no_other):
            grading.test_a_misbehaving_solution_fails_with_the_true_reason_and_harms_no_other(grader, *case)
        grading.test_the_grader_stays_warm_but_holds_nothing_of_earlier_tasks(grader)
        assert grading.warm_box(grader) is box
        leftovers = [
            (f"open('{folder}/left', 'w')", f"os.listdir('{folder}')") for folder in ("/var/tmp", "/dev/mqueue")
        ]
        for case in [*cases(grading.test_nothing_is_left_for_the_next_task), *leftovers]:
            grading.test_nothing_is_left_for_the_next_task(grader, *case)


def cases(test):
    return test.pytestmark[0].args[1]


def test_each_workspace_has_its_own_copy_of_a_project(open_workspace, api, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/run").write_text("#!/bin/sh\necho first\n")
    (tmp_path / "src/run").chmod(0o700)
    (tmp_path / "link").symlink_to(__file__)
    one, other = (open_workspace(Spec(Recipe(), project=tmp_path)) for _ in range(2))
    assert one.run("echo echo second >> src/run && mv src moved && moved/run").output == "first\nsecond\n"
    seen = other.run("src/run; ls; cat link 2>&-; stat -c '%U %Y' src/run; stat -c %U .").output.split()
    assert seen == ["first", "link", "src", "agent", str(int((tmp_path / "src/run").stat().st_mtime)), "agent"]
    mounts = api.inspect_container(one._handle._box._guest._container.id)["Mounts"]
    assert [mount["Type"] for mount in mounts] == ["volume"]
    one._handle.close()
    wait_until(lambda: mounts[0]["Name"] not in str(api.volumes()), "the copy is gone")


def test_a_program_is_shown_read_only_without_its_private_parts(open_workspace, tmp_path):
    for name in ("tool/main", "tool/labels", "tool/project/secret", "tool/project/helper/main", "beside"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{name}\n")
        (tmp_path / name).chmod(0o666)
    sandbox = Docker([tmp_path / "tool/project", tmp_path / "tool/labels"])
    workspace = open_workspace(Spec(Recipe()), sandbox, [tmp_path / "tool", tmp_path / "tool/project/helper"])
    seen = workspace.run("find . ! -type d -exec cat {} + | sort", cwd=tmp_path).output
    assert seen.split() == ["tool/main", "tool/project/helper/main"]
    assert "Read-only" in workspace.run("echo changed > tool/main", cwd=tmp_path).output


def test_libraries_are_installed_in_a_container_once(open_workspace, api, tmp_path, monkeypatch):
    image = "localhost/agentbench-test-uv"
    import_image(image, programs=[uv.find_uv_bin(), "/usr/bin/env"])
    offer_tiny(tmp_path, monkeypatch)
    monkeypatch.setenv("HTTPS_PROXY", "http://me:hunter2@127.0.0.1:9")
    recipe, said = Recipe(["tiny==1"], warm_up=["tiny"]), []
    with ThreadPoolExecutor(3) as threads:
        (venv,) = {
            each.image.id for each in threads.map(lambda _: Docker([], image).provide(recipe, said.append), "abc")
        }
    assert sum("Building an environment of 1 package" in line for line in said) == 1
    assert any("Installed 1 package" in line for line in said)
    assert "hunter2" not in str([find_image(api, venv), api.history(venv)])

    (tmp_path / "data").mkdir()
    (tmp_path / "data/words").write_text("some words\n")
    workspace = open_workspace(Spec(recipe, data={"WORDS": tmp_path / "data"}), Docker([], image))
    result = workspace.run("ls ~ && python -c 'import tiny' && cat $WORDS/words && ls /opt/agentbench")
    assert result.output == "warmed\nsome words\nvenv\nwords\n"
    with pytest.raises(InfrastructureError, match=r"(?s)uv pip install failed\. Check the network.*tiny==2"):
        Docker([], image).provide(Recipe(["tiny==2"]), print)


def test_an_image_that_will_not_do_is_named_with_the_cause():
    import_image("localhost/agentbench-test-bare", python=False)
    for image, recipe, cause in [
        ("localhost/agentbench-test-bare", Recipe(), "python3 does not start in it"),
        (IMAGE, Recipe(python="3.99"), r"it has Python 3\..*, and 3\.99 is needed"),
        (IMAGE, Recipe(["tiny==1"]), "pip install uv failed"),
    ]:
        with pytest.raises(InfrastructureError, match=f"image {image}: {cause}.*--agentbench-image"):
            Docker([], image).provide(recipe, print)


def test_a_run_stops_if_the_default_image_cannot_get_its_programs(api, project, monkeypatch):
    api.tag(IMAGE, "python", "3.10-slim")
    monkeypatch.delenv("AGENTBENCH_IMAGE")
    project.write("my_agent.py", COUNTING_AGENT)
    options = ["--agent=my_agent", "--agentbench-sandbox=docker", "-k", "median"]
    project.refused(project.run(*options), "*it has no apt-get*--agentbench-image=python:3.10-slim*")
    result = project.run(*options, "--agentbench-image=python:3.10-slim")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*python:3.10-slim*It lacks bash, git*"])
    assert "Pulling" not in result.stdout.str()


def test_only_a_missing_image_is_pulled(api, monkeypatch):
    """The engine is real, but its pulls are scripted."""
    pulls, said = [], []

    def pull(name, platform, **options):
        pulls.append((name, platform))
        yield {"status": "Downloading", "id": "a", "progressDetail": {"current": 7_000_000}}
        if "wrong" in name:
            yield {"error": "manifest unknown"}
        elif platform:
            import_image(name, python=False)
        else:
            api.tag(IMAGE, name)

    monkeypatch.setattr(api, "pull", pull)
    monkeypatch.setattr(base_images, "_REPORT_SECONDS", 0)
    name, native = "localhost/agentbench-test-pulled", find_image(api, IMAGE)["Id"]
    for _ in range(2):
        assert base_images.provide_base(api, name, None, said.append).id == native
        assert base_images.provide_base(api, name, "s390x", said.append).id != native
    assert pulls == [(name, None), (name, "linux/s390x")]
    assert said[:2] == [f"Pulling the image {name}. This happens once.", "  7 MB so far"]
    with pytest.raises(InfrastructureError, match=r"(?s)Cannot pull the image localhost/wrong.*manifest unknown"):
        base_images.provide_base(api, "localhost/wrong", None, print)


def test_making_an_image_ends_with_a_killed_run(api):
    sleep = f"time.sleep(300.{uuid.uuid4().int % 10**9})"
    script = f"""
from pytest_agentbench.sandbox import docker, venvs
docker.Docker().provide(venvs.Recipe(warm_up=["time; {sleep}"]), print)
"""
    with subprocess.Popen([sys.executable, "-"], stdin=subprocess.PIPE, text=True) as process:
        with process.stdin:
            process.stdin.write(script)
        wait_until(lambda: running(sleep), "the image is being made")
        process.kill()
    wait_until(lambda: not running(sleep), "that has ended")


def test_a_killed_runs_containers_go_and_a_live_runs_stay(api):
    script = f"""
import sys
from pytest_agentbench.sandbox import docker, running, spec, venvs
sandbox = docker.Docker()
started = running.RunningSandbox(sandbox, spec.Spec(venvs.Recipe()))
print(docker.container.Container(sandbox._api, {IMAGE!r}, ["true"], "sandbox", {{}}).id, flush=True)
sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        never_started = process.stdout.readline().decode().strip()
        Docker().prepare(print)
        assert len(containers(api, process.pid)) == 2
        process.kill()
        # Until it is waited for, no sweep takes it for dead.
        wait_until(lambda: [each["Id"] for each in containers(api, process.pid)] == [never_started], "one has ended")
    Docker().prepare(print)
    wait_until(lambda: not containers(api, process.pid), "both are gone")


def test_a_command_in_a_built_image_ends_with_its_worker():
    sleep = f"sleep 300.{os.getpid()}"
    script = f"""
from pytest_agentbench.sandbox.docker import engine, images
images.Build(True, "", engine.connect(), {IMAGE!r}).run("sleep " + {sleep.split()[1]!r})
"""
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        wait_until(lambda: running(sleep), "the command runs")
        process.kill()
    wait_until(lambda: not running(sleep), "it is gone")


def test_a_container_that_is_killed_is_the_harnesss_fault(open_workspace, api):
    workspace = open_workspace(Spec(Recipe()))
    workspace.run("true")
    api.kill(workspace._handle._box._guest._container.id)
    with pytest.raises(InfrastructureError, match="The sandbox failed"):
        workspace.run("true")
