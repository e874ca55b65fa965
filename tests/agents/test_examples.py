"""The examples that call a model, as a user runs them, against the scripted server."""

import importlib.util
import shutil

import pytest

from ..models.support import RIGHT
from ..scripted import Fail, Say
from ..support import ROOT, counts, unavailable
from .test_builtin import BLOCK, DIAGNOSIS, bash, stored

BOTH = ["--agentbench=samples", "-k", "median or 4127"]
#: What gpt-4o asks for a scripted reply.
CALL = 0.00045
LOOPBACK_ONLY = """
import sys

def guard(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect"):
        host = arguments[1][0] if event == "socket.connect" else arguments[0]
        if host != "127.0.0.1":
            with open("contacted", "a") as file:
                print(host, file=file)
            raise OSError("only loopback is allowed")

sys.addaudithook(guard)
"""


def copy(project, name):
    shutil.copytree(ROOT / "conftest_examples" / name, project.path, dirs_exist_ok=True)


def roles(trajectory):
    return "".join(each["role"][0] for each in trajectory["messages"])


@pytest.mark.parametrize(("name", "agent"), [("own_client", "my_agent"), ("command_agent", "agent.yaml")])
def test_a_small_tool_loop(project, server, name, agent):
    def script(request):
        if "median" in request.text:
            return RIGHT
        steps = [Say(calls=[("bash", "{")]), bash(f"ls .artifacts; echo '{DIAGNOSIS}' > diagnosis.json"), "Written."]
        return steps[len(request.results)]

    copy(project, name)
    server.script = script
    model = "gpt-4o" if name == "own_client" else "openai/gpt-4o"
    result = project.run(f"--agent={agent}", f"--agentbench-arg=model={model}", "--agentbench-budget=1", *BOTH)
    result.assert_outcomes(passed=1, failed=1)
    assert stored(project, "diagnosis.json")["buggy_blocks"] == [BLOCK]
    trajectory = stored(project, "trajectory.json")
    assert roles(trajectory) == "suatata"
    assert "cluster.log" in trajectory["messages"][-2]["content"]
    assert project.summary()["usage"]["cost"] == pytest.approx(4 * CALL)


def test_mini_swe_agent(project, server, monkeypatch):
    """In one run, since it takes seconds to import: it answers, meets an outage, and is stopped by a cap."""
    if not importlib.util.find_spec("minisweagent"):
        unavailable("mini-swe-agent is not installed")

    def script(request):
        if "median" in request.text:
            solve = bash("echo 'from statistics import median as task_func' > solution.py; echo $USER")
            if "Tool call error" not in request.text:
                return "No tool."
            return bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT") if request.results else solve
        return bash("true") if "<report>" in request.text else Fail(503, retry_after=0.01)

    copy(project, "mini_swe_agent")
    project.write("conftest.py", LOOPBACK_ONLY)
    monkeypatch.setenv("MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT", "1")
    server.script = script
    options = ["--agentbench-arg=model=openai/gpt-4o", f"--agentbench-attempt-budget={3.5 * CALL}"]
    project.run("--agent=my_agent", *options, "--agentbench=samples", "-k", "median or 4127 or checksum")

    assert project.figures()["counts"] == counts(passed=1, error=1)
    assert project.stored("median")["cost"] == pytest.approx(3 * CALL)
    trajectory = project.stored("median", "trajectory.json")
    assert roles(trajectory) == "suauatat"
    assert '"output": "agent\\n"' in trajectory["messages"][5]["content"]
    capped = stored(project, "attempt.json")
    assert (capped["usage"]["calls"], "its budget for an attempt" in capped["explanation"]) == (4, True)
    assert not (project.path / "contacted").exists()
