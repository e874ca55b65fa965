"""Both SDKs against a real llama-server, whose address AGENTBENCH_TEST_LLAMA gives. See docs/models.md."""

import json
import os

import pytest

from pytest_agentbench.core.errors import OverLimit
from pytest_agentbench.models.endpoint import find_endpoint
from pytest_agentbench.models.model import Model

from ..support import record
from .support import Accounts

URL = os.environ.get("AGENTBENCH_TEST_LLAMA", "").rstrip("/")
pytestmark = pytest.mark.skipif(not URL, reason="AGENTBENCH_TEST_LLAMA names no server")

DOUBLING = "Write a Python function named task_func(x) that returns 2 * x. Give only the code."
# A model this small calls a tool only by imitation, so it gets examples in place of the incident.
BY_IMITATION = """
from pytest_agentbench.agents.builtin import BuiltInAgent

def example(command):
    call = '<tool_call>\\n{"name": "bash", "arguments": {"command": "%s"}}\\n</tool_call>' % command
    return [{"role": "user", "content": f"Run {command}."}, {"role": "assistant", "content": call}]

work = BuiltInAgent._work
opening = [{"role": "system", "content": "Use the tool."}, *example("pwd"), *example("ls"), example("pwd")[0]]
BuiltInAgent._work = lambda self, request, messages: work(self, request, list(opening))
"""


@pytest.fixture(params=["chat", "responses", "messages"])
def api(request, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{URL}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", URL)
    return request.param


def name(api):
    return "anthropic/local" if api == "messages" else "openai/local"


def agent(project, api, **settings):
    arguments = {"temperature": 0, "max_tokens": settings.pop("max_tokens")}
    settings |= {"agent": name(api), "api": api, "model_kwargs": arguments, "pricing": {"input": 1, "output": 2}}
    project.write("agent.yaml", json.dumps(settings))
    return "--agent=agent.yaml"


def test_code_is_written_graded_and_paid_for(project, api):
    tasks = project.dataset(record(instruct_prompt=DOUBLING))
    project.run(agent(project, api, max_tokens=200), tasks, "--agentbench-budget=1").assert_outcomes(passed=1)
    usage = project.summary()["usage"]
    assert (usage["calls"], usage["input_tokens"] > 20, usage["output_tokens"] > 5) == (1, True, True)
    assert usage["cost"] == pytest.approx((usage["input_tokens"] + 2 * usage["output_tokens"]) / 1e6)


def test_the_loop_runs_a_command_and_sends_back_its_output(project, api, bwrap):
    project.write("conftest.py", BY_IMITATION)
    incident = ["--agentbench=distdebug-samples", "-k", "4127"]
    project.run(agent(project, api, max_tokens=80, step_limit=2), *incident).assert_outcomes(failed=1)
    folder = project.path / "out/distdebug-samples/minikafka-4127/run-01"
    messages = json.loads((folder / "trajectory.json").read_text())["messages"]
    assert json.loads(next(each for each in messages if each["role"] == "tool")["content"])["output"] == "/workspace\n"
    first, second = (each["extra"]["usage"] for each in messages if "usage" in each.get("extra", {}))
    assert second["input_tokens"] > first["input_tokens"] + first["output_tokens"]
    assert second["cached_tokens"] > 0


def test_a_real_overflow_is_named(api):
    model = Model(find_endpoint(name(api), api=api), retries=0)
    with pytest.raises(OverLimit, match="overflowed the model's context"):
        model.complete([{"role": "user", "content": "word " * 20_000}], Accounts().meter())


def test_a_reply_that_is_cut_off_is_named(api):
    model = Model(find_endpoint(name(api), api=api), {"max_tokens": 3, "temperature": 0})
    reply = model.complete([{"role": "user", "content": "Tell a long story."}], Accounts().meter())
    assert "output tokens" in str(reply.cut_off)


STREAMING_FRAMEWORK = """
from pydantic_ai import Agent

async def agent(problem, workspace, model):
    settings = {"temperature": 0, "max_tokens": 200}
    async with Agent(model, model_settings=settings).run_stream(problem.prompt) as run:
        text = await run.get_output()
    with open("counted", "w") as file:
        print(run.usage.input_tokens, run.usage.output_tokens, file=file)
    return text
"""


def test_an_agent_on_a_framework_is_charged_what_it_counts_itself(project, api, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
    model = {"chat": "openai-chat", "responses": "openai-responses", "messages": "anthropic"}[api] + ":local"
    project.write("my_agent.py", STREAMING_FRAMEWORK)
    project.write(
        "a.yaml", json.dumps({"agent": "my_agent", "args": {"model": model}, "pricing": {"input": 1, "output": 2}})
    )
    tasks = project.dataset(record(instruct_prompt=DOUBLING))
    project.run("--agent=a.yaml", tasks, "--agentbench-budget=1").assert_outcomes(passed=1)
    usage = project.summary()["usage"]
    assert [usage["input_tokens"], usage["output_tokens"]] == list(
        map(int, (project.path / "counted").read_text().split())
    )
    assert usage["cost"] == pytest.approx((usage["input_tokens"] + 2 * usage["output_tokens"]) / 1e6)
