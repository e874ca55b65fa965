"""One budget and one pace for all workers, and agents that bring their own client."""

import json
import os
import signal
import time

import pytest

from pytest_agentbench.core.usage import Call, Usage
from pytest_agentbench.models.budget import Budget
from pytest_agentbench.results import ledger

from ..models.support import KEY, PRICING, RIGHT
from ..scripted import Fail, Hang, Say
from ..support import counts, wait_until

OWN_CLIENT = """
import os
import openai

def agent(problem, workspace):
    print("the key is", os.environ["OPENAI_API_KEY"])
    with openai.OpenAI(max_retries=0) as client:
        response = client.chat.completions.create(model="gpt-4o", messages=problem.messages)
    workspace.record(response, messages=problem.messages)
    return response.choices[0].message.content
"""
SPENDTHRIFT = """
import time

def agent(problem, workspace):
    for _ in range(200):
        try:
            time.sleep(0.05)
            open("calls", "a").write("paid\\n")
            workspace.record("Thinking.", cost=0.1)
        except Exception:
            pass
"""


def test_workers_share_the_budget_and_a_resume_carries_it_over(project, server):
    server.script = Say(RIGHT, delay=0.3)
    result = project.run("--agent=openai/m", PRICING, "--agentbench-budget=0.35", "-n3")
    paid = len(server.requests)
    assert 4 <= paid <= 3 + 3
    assert project.figures()["counts"]["unrun"] == 10 - paid  # Each answer that was paid for is graded.
    assert project.summary()["usage"]["cost"] == pytest.approx(paid / 10)
    result.stdout.fnmatch_lines(["The budget of $0.35 is spent.*"])

    project.run("--agent=openai/m", PRICING, "--agentbench-budget=0.8")
    assert (len(server.requests), project.figures()["counts"]["unrun"]) == (8, 2)


def test_an_agent_that_catches_everything_still_overshoots_by_one_call_at_most(project):
    project.write("my_agent.py", SPENDTHRIFT)
    project.run("--agent=my_agent", "--agentbench-budget=2", "-n3").assert_outcomes(skipped=10)
    assert 20 <= len(project.calls()) <= 23
    assert project.summary()["usage"]["cost"] == pytest.approx(len(project.calls()) / 10)
    kept = [path.read_text().count("Thinking.") for path in project.path.glob("out/*/*/run-01/trajectory.json")]
    assert sum(kept) == len(project.calls())


def test_the_cap_on_an_attempt_fails_it_and_buys_no_retry(project):
    project.write("my_agent.py", SPENDTHRIFT)
    options = ["--agentbench-attempt-budget=0.25", "--agentbench-retries=2", "--agentbench-progress=0.01"]
    result = project.run("--agent=my_agent", "-k", "median", *options)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["so far: 0 of 1 attempts, spent $0.20, retries 0"])
    assert project.stored("median")["cost"] == 0.3


def test_calls_of_a_killed_run_still_count(project):
    project.write("my_agent.py", SPENDTHRIFT)
    process = project.start("--agent=my_agent")
    wait_until(lambda: len(project.calls()) > 5, "some calls were made")
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    before = project.calls()
    project.run("--agent=my_agent", "--agentbench-budget=0.5").assert_outcomes(skipped=10)
    assert project.calls() == before


def test_an_unknown_price_under_a_cap_stops_the_run(project, server):
    project.refused(project.run("--agent=openai/m", "--agentbench-budget=1"), "*price of m is unknown*pricing:*")
    assert server.requests == []

    project.write("my_agent.py", "def agent(p, w): w.record(model='m', input_tokens=100, output_tokens=20)")
    result = project.run("--agent=my_agent", "--agentbench-budget=1")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["The run was stopped. The cost of a call of m is unknown*cost=*"])
    assert (project.summary()["usage"]["calls"], project.summary()["usage"]["cost"]) == (1, None)

    project.write("priced.yaml", "agent: my_agent\npricing: {input: 800, output: 1000}")
    project.run("--agent=priced.yaml", "--agentbench-budget=5", results="priced").assert_outcomes(failed=10)
    assert project.summary("priced")["usage"]["cost"] == 1


def test_a_cap_on_an_agent_that_records_nothing_is_called_out(project):
    project.write("my_agent.py", "def agent(p, w): pass")
    result = project.run("--agent=my_agent", "--agentbench-budget=1", "-k", "median")
    result.stdout.fnmatch_lines(["*was seen, so its cost is unknown.", "*was seen, so its budget capped nothing.*"])
    assert "its cost is unknown" in (project.path / "out/summary.md").read_text()
    assert project.summary()["usage"]["cost"] is None


def test_workers_share_the_pace(project, server):
    arrivals = []
    server.script = lambda request: arrivals.append(time.monotonic()) or RIGHT
    project.run("--agent=openai/m", "--agentbench-rpm=120", "--agentbench-limit=5", "-n2")
    assert len(arrivals) == 5
    assert arrivals[-1] - arrivals[0] > 1.5


def test_turns_are_evenly_spaced():
    budget = Budget(None, per_minute=1)
    assert [round(budget.take_turn(), -1) for _ in range(3)] == [0, 60, 120]


def test_half_a_line_in_the_ledger_harms_no_other(tmp_path):
    call = Call("agent", "m", Usage(1, cost=0.5))
    ledger.append(tmp_path, call)
    with (tmp_path / "calls.jsonl").open("a") as file:
        file.write('{"role": "ag')
    assert ledger.read(tmp_path) == [call]
    ledger.append(tmp_path, call)
    assert ledger.read(tmp_path) == [call, call]


def test_an_own_clients_outage_is_an_error_and_its_key_is_kept_nowhere(project, server):
    project.write("my_agent.py", OWN_CLIENT)
    server.script = [Fail(500), Fail(401, f"Incorrect key {KEY}"), Fail(400, KEY), Hang(), f"# {KEY}\n{RIGHT}"]
    options = ["--junitxml=junit.xml", "-ojunit_logging=all", "--html=report.html", "--showlocals", "-rA"]
    result = project.run("--agent=my_agent", "--agentbench-timeout=4", *options)
    assert project.figures()["counts"] == counts(error=3, failed=6, passed=1)
    assert project.summary()["usage"]["cost"] == pytest.approx(6 * 0.00045)
    assert "the key is [secret]" in result.stdout.str()
    assert KEY not in result.stdout.str()
    assert [path for path in project.path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()] == []

    project.run("--agent=my_agent")
    assert (len(server.requests), project.figures()["counts"]["error"]) == (13, 0)
    assert json.loads((project.path / "out/summary.json").read_text())["usage"]["calls"] == 9
