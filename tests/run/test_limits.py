"""What an agent has done when it meets a limit is graded, and the reports name the limit."""

import json

import pytest

from ..benchmarks.tasks.support import write_task
from ..models.support import PRICING
from ..scripted import Say, shell_call
from ..support import counts

FIX = "sed -i 's/x + 2/x * 2/' calc.py"
#: The task's prompt says what the agent does, after which it meets a limit.
PYTHON_AGENT = f"""
import asyncio, time

class MaxTurnsExceeded(Exception):
    pass

def agent(problem, workspace):
    if "idle" not in problem.prompt:
        workspace.run("echo >> calc.py" if "wrong" in problem.prompt else {FIX!r})
    if "framework" in problem.prompt:
        raise MaxTurnsExceeded("10 turns")
    if "crash" in problem.prompt:
        raise KeyError
    if "thread" in problem.prompt:
        return asyncio.to_thread(workspace.run, "sleep 60; rm calc.py", timeout=100)
    while "busy" in problem.prompt:
        workspace.run("true")
    workspace.record(cost=5)
"""


def attempts(project):
    stored = [json.loads(path.read_text()) for path in project.path.glob("out/*/*/run-01/attempt.json")]
    return {
        each["task"]: (each["status"], each.get("cause"), each["explanation"].partition("\n")[0]) for each in stored
    }


def test_a_python_agent(project):
    for name in ("cost", "wrong", "idle", "framework", "crash", "thread", "busy"):
        write_task(project.path / "tasks" / name, {"prompt.md": f"<{name}>"})
    project.write("my_agent.py", PYTHON_AGENT)
    project.run(
        "--agent=my_agent", "--agentbench=tasks:tasks", "--agentbench-attempt-budget=1", "--agentbench-timeout=4"
    )
    spent, graded = "the agent spent $5.00, and its budget for an attempt is $1.00", ", and what it had done was graded"
    found = attempts(project)
    assert found.pop("crash")[:2] == ("failed", "exception")
    assert "MaxTurnsExceeded" in found["framework"][2]
    assert found.pop("framework")[0] == "passed"
    assert found == {
        "cost": ("passed", None, spent + graded),
        "wrong": ("failed", "limit", spent + graded),
        "idle": ("failed", "limit", spent),
        "thread": ("passed", None, "the agent timed out after 4 s" + graded),
        "busy": ("passed", None, "the agent timed out after 4 s" + graded),
    }


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        (["--agent=openai/m", "--agentbench-arg=step_limit=1"], "reached its limit of 1 step"),
        (["--agent=openai/m", "--agentbench-timeout=4"], "timed out after 4 s"),
        ([f"--agent=cmd:{FIX}; sleep 60", "--agentbench-timeout=2"], "timed out after 2 s"),
    ],
)
def test_the_built_in_agent_and_a_program(project, server, options, limit):
    write_task(project.path / "tasks/double")
    server.script = lambda request: Say(calls=[shell_call(request, "sleep 50" if request.results else FIX)])
    project.run(*options, "--agentbench=tasks:tasks").assert_outcomes(passed=1)
    assert attempts(project)["double"][2] == f"the agent {limit}, and what it had done was graded"


def test_edits_that_the_runs_budget_cut_short_are_not_graded(project, server):
    write_task(project.path / "tasks/double")
    server.script = lambda request: Say(calls=[shell_call(request, FIX)])
    project.run("--agent=openai/m", PRICING, "--agentbench=tasks:tasks", "--agentbench-budget=0.05")
    (figures,) = project.summary()["benchmarks"].values()
    assert figures["counts"] == counts(unrun=1)
