"""A resumed attempt gets the replies that it has paid for, and no other attempt or try does."""

import json
import os
import shutil
import signal

import pytest

from pytest_agentbench.models.journal import fingerprint

from ..models.support import PRICING
from ..scripted import Fail, Hang, Say, shell_call
from ..support import ROOT, counts, wait_until

#: It calls through plain HTTP, which is quick to import, and answers with the last of three replies.
CLIENT = """
import multiprocessing, os, requests
from pytest_agentbench import InfrastructureError

def ask(text):
    body = {"model": "m", "messages": [{"role": "user", "content": text}]}
    response = requests.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)
    return response.json()["choices"][0]["message"]["content"]

def agent(problem, workspace):
    return ask(ask(ask(problem.prompt)))

def with_own_tools(problem, workspace):
    return ask(ask(ask(f"You work in {workspace.path}.")))
"""
OBJECTING = """
def objects(problem, workspace):
    if reply := agent(problem, workspace):
        return reply
    raise InfrastructureError("The reply is empty.")
"""
FORKING = """
def stubborn(text):
    for _ in range(20):
        try:
            ask(text)
        except BaseException:
            pass

pool = multiprocessing.get_context("fork").Pool(2)

def forks(problem, workspace):
    def in_a_child(work):
        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        child.join()

    in_a_child(lambda: workspace.record(ask("Priced by the agent."), cost=0.1))
    pool.map(ask, "ab")
    in_a_child(lambda: stubborn("c"))
"""


@pytest.fixture
def reverse(project, monkeypatch):
    monkeypatch.setenv("WORDS", "stressed")
    project.reverse()
    project.write("my_agent.py", CLIENT)
    project.write("a.yaml", "agent: my_agent\npricing: {input: 800, output: 1000}")
    return lambda: project.figures("reverse")["counts"]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT, "budget"])
def test_an_attempt_that_was_cut_short_buys_only_what_it_lacks(project, server, reverse, ending):
    project.write("a.yaml", "agent: my_agent:with_own_tools\npricing: {input: 800, output: 1000}")
    server.script = ["One.", "Two.", Hang()]
    if ending == "budget":
        project.run("--agent=a.yaml", "--agentbench-budget=0.15").assert_outcomes(skipped=1)
    else:
        process = project.start("--agent=a.yaml")
        wait_until(lambda: len(server.requests) == 3, "the third call is made")
        os.killpg(process.pid, ending)
        process.wait()
    server.script, before = "desserts", len(server.requests)
    project.run("--agent=a.yaml", "--agentbench-budget=0.25").assert_outcomes(passed=1)
    assert [request.text for request in server.requests[before:]] == ["Two."]
    assert (project.summary()["usage"]["calls"], project.summary()["usage"]["cost"]) == (3, 0.3)


def test_attempts_and_retries_share_no_reply(project, server, reverse):
    options = ["--agent=a.yaml", "--agentbench-attempts=2", "--agentbench-retries=1"]
    # The first attempt answers nothing, and meets an outage in its second try. The second meets one at once.
    server.script = ["One.", "Two.", "", "Retry.", Fail(503)]
    project.run(*options)
    assert reverse() == counts(error=2)
    server.script, before = "desserts", len(server.requests)
    project.run(*options).assert_outcomes(passed=2)
    sent = [request.text for request in server.requests[before:]]
    assert sent == ["Retry.", "desserts", "stressed", "desserts", "desserts"]


def test_a_reply_that_the_agent_calls_an_outage_is_not_given_to_it_for_ever(project, server, reverse):
    project.write("my_agent.py", CLIENT + OBJECTING)
    server.script = ["One.", "Two.", "", "desserts"]
    for ending in ["error", "error", "passed"]:
        project.run("--agent=my_agent:objects")
        assert reverse() == counts(**{ending: 1})
    assert len(server.requests) == 4


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_forked_children_are_counted_and_cannot_spend_past_the_budget(project, server, reverse, workers):
    project.write("my_agent.py", CLIENT + FORKING)
    project.write("a.yaml", "agent: my_agent:forks\npricing: {input: 800, output: 1000}")
    project.run("--agent=a.yaml", "--agentbench-budget=0.45", workers).assert_outcomes(skipped=1)
    assert (len(server.requests), project.summary()["usage"]["cost"]) == (5, 0.5)


def test_a_cost_that_the_agent_states_lets_an_unlisted_model_run_under_a_budget(project, server, reverse):
    stating = "def states(p, w):\n    for _ in range(3): w.record(reply := ask(p.prompt), cost=0.1)\n    return reply"
    project.write("my_agent.py", CLIENT + stating)
    server.script = "desserts"
    project.run("--agent=my_agent:states", "--agentbench-budget=0.15").assert_outcomes(skipped=1)
    project.run("--agent=my_agent:states", "--agentbench-budget=1").assert_outcomes(passed=1)
    assert (len(server.requests), project.summary()["usage"]["calls"], project.summary()["usage"]["cost"]) == (
        3,
        3,
        0.3,
    )

    result = project.run("--agent=my_agent", "--agentbench-budget=1", results="unpriced")
    result.stdout.fnmatch_lines(["The run was stopped. The cost of a call of m is unknown*"])
    assert len(server.requests) == 4


@pytest.mark.parametrize("agent", ["openai/m", "agent.yaml"])
def test_the_built_in_agent_and_a_program_rebuild_their_workspace(project, server, agent):
    def script(request):
        commands = ["echo kept > note", "cat note"]
        return Say(calls=[shell_call(request, commands[len(request.results)])]) if len(request.results) < 2 else "Done."

    server.script = script
    shutil.copytree(ROOT / "conftest_examples/command_agent", project.path, dirs_exist_ok=True)
    options = [f"--agent={agent}", PRICING, "--agentbench=distdebug-samples", "-k4127", "--agentbench-attempts=1"]
    project.run(*options, "--agentbench-budget=0.05").assert_outcomes(skipped=1)
    project.run(*options).assert_outcomes(failed=1)
    assert [len(request.results) for request in server.requests] == [0, 1, 2]
    assert "kept" in server.requests[-1].results[-1]
    (stored,) = project.path.glob("out/*/*/run-01/attempt.json")
    assert json.loads(stored.read_text())["cost"] == 0.3


def googles_output(text, made_up_id):
    return {"contents": [{"parts": [{"functionResponse": {"id": made_up_id, "response": {"output": text}}}]}]}


def tool_output(text, **more):
    return {"input": [{"type": "function_call_output", "call_id": "c", "output": text, **more}]}


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ({"user": "a", "messages": []}, {"messages": [], "prompt_cache_key": "b"}, True),
        (tool_output("3 passed in 0.04s", id="a"), tool_output("3 passed in 0.11s", id="b"), True),
        (tool_output("3 passed in 0.04s"), tool_output("2 passed in 0.04s"), False),
        (tool_output("mean 0.04"), tool_output("mean 0.11"), False),
        ({"input": [{"role": "user", "content": "0.5 s"}]}, {"input": [{"role": "user", "content": "0.7 s"}]}, False),
        ({"input": [{"type": "item_reference", "id": "a"}]}, {"input": [{"type": "item_reference", "id": "b"}]}, False),
        (googles_output("0.04s", "a"), googles_output("0.11s", "b"), True),
        (googles_output("3 passed", "a"), googles_output("2 passed", "a"), False),
        ({"messages": [], "temperature": 0}, {"messages": [], "temperature": 1}, False),
    ],
)
def test_which_requests_count_as_the_same(first, second, same):
    assert (fingerprint("agent", "path", first) == fingerprint("agent", "path", second)) == same
