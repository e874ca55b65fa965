"""The oldest release of each dependency that pyproject.toml allows, on the oldest Python, makes real attempts."""

import subprocess

import pytest
import uv

from pytest_agentbench.sandbox.interpreters import find_interpreter

from .benchmarks.harbor.support import write_task
from .models.support import PRICING, RIGHT
from .scripted import Fail
from .support import ROOT, counts, unavailable

OWN_CLIENT = """
from openai import OpenAI

def my_agent(problem, workspace):
    response = OpenAI().chat.completions.create(model="m", messages=problem.messages)
    workspace.record(response, messages=problem.messages)
    return response.choices[0].message.content
"""


@pytest.fixture
def lowest(project, tmp_path):
    """The folder of programs in an environment that holds the lowest set, which comes from the package index."""
    python = find_interpreter("3.10")
    if not python:
        unavailable("needs Python 3.10")
    venv = tmp_path / "lowest"
    subprocess.run([uv.find_uv_bin(), "venv", "--quiet", "--python", python.executable, venv], check=True)
    install = [uv.find_uv_bin(), "pip", "install", "--python", venv, "--resolution=lowest-direct"]
    subprocess.run([*install, "--only-binary=:all:", "--editable", f"{ROOT}[bedrock]"], check=True)
    return venv / "bin"


def test_the_lowest_set_runs_each_sdk_and_a_python_agent(project, server, lowest, monkeypatch):
    """One test runs them all, so that the environment is built once however many workers there are."""
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", server.url)
    for name, value in {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "REGION": "us-east-1"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    project.write("my_agent.py", OWN_CLIENT)
    project.write("agent.yaml", "agent: my_agent\npricing: {input: 800, output: 1000}")
    agents = {
        "chat": ["--agent=openai/m", PRICING],
        "messages": ["--agent=anthropic/m", PRICING],
        "bedrock": ["--agent=bedrock/m", PRICING],
        "python": ["--agent=agent.yaml", "-n1", "--html=report.html", "--agentbench-save-baseline=baseline.json"],
    }
    for name, options in agents.items():
        server.script = [Fail(429, retry_after=0), RIGHT]
        options = [*options, *project.defaults, "-k", "median", f"--agentbench-results={name}"]
        result = project.pytester.run(lowest / "pytest", *options)
        assert (result.ret, project.figures(results=name)["counts"]) == (0, counts(passed=1)), name
        usage = project.summary(name)["usage"]
        assert (usage["calls"], usage["cost"]) == (1, 0.1), name
    assert len(server.requests) == 2 * len(agents)
    ignoring = {"tests/.harborignore": "link", "tests/sub/.harborignore": "!kept"}
    task = write_task(project.path / "task", files=ignoring)
    (task / "tests/sub/link").symlink_to("nowhere")  # The task is refused unless this is ignored.
    assert project.pytester.run(lowest / "pytest", "--agentbench=harbor:task", "--collect-only").ret == 0
    assert project.pytester.run(lowest / "agentbench", "compare", "baseline.json", "baseline.json").ret == 0
