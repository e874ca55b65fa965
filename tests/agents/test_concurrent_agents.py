"""Agents that call their own client from coroutines or threads."""

import pytest

from ..scripted import Hang

WAITING = """
import asyncio, time
from concurrent.futures import ThreadPoolExecutor
import openai

ASK = {"model": "m", "messages": []}
waits, waits_async = openai.OpenAI(timeout=4, max_retries=0).chat, openai.AsyncOpenAI().chat

async def awaits():
    await asyncio.gather(waits_async.completions.create(**ASK))

ways = [
    awaits,
    lambda: asyncio.run(awaits()),
    lambda: ThreadPoolExecutor().submit(waits.completions.create, **ASK).result(),
    lambda: time.sleep(30),  # That thread is still waiting, which excuses no other attempt.
]

def agent(problem, workspace):
    return ways.pop(0)()
"""
FANNING_OUT = """
import asyncio
from concurrent.futures import ThreadPoolExecutor

def pay(workspace):
    with open("calls", "a") as file:
        file.write("paid\\n")
    workspace.record("Hm.", cost=0.1)

async def tasks(problem, workspace):
    turn = asyncio.Lock()
    async def call():
        async with turn:
            await asyncio.sleep(0.001)
            pay(workspace)
    await asyncio.gather(*(call() for _ in range(50)), return_exceptions=True)

def threads(problem, workspace):
    with ThreadPoolExecutor(1) as pool:
        for _ in range(50):
            pool.submit(lambda: workspace.record() or pay(workspace))
"""


def test_a_provider_that_hangs_is_an_error_wherever_the_agent_waits(project, server):
    project.write("my_agent.py", WAITING)
    server.script = Hang()
    project.run("--agent=my_agent", "--agentbench-timeout=1.5", "--agentbench-limit=4")
    statuses = [task["statuses"] for task in project.figures()["tasks"].values()]
    assert statuses == [["error"]] * 3 + [["failed"]]


@pytest.mark.parametrize("name", ["tasks", "threads"])
def test_the_budget_stops_calls_that_are_queued(project, name):
    project.write("my_agent.py", FANNING_OUT)
    project.run(f"--agent=my_agent:{name}", "--agentbench-budget=0.35").assert_outcomes(skipped=10)
    assert (len(project.calls()), project.summary()["usage"]["cost"]) == (4, 0.4)
