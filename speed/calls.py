"""What metering adds to a call of an agent's own client. Run it from the repository's root, as `python -m speed.calls`.

Each agent alternates between calls that are intercepted and calls that are not, with the same client.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.scripted import ScriptedServer
from tests.support import REVERSE

AGENT = """
import statistics, time
import openai
from pytest_agentbench.agents.interception import outgoing

client = openai.OpenAI()

def timed(messages, stream):
    started = time.perf_counter()
    response = client.chat.completions.create(model="gpt-4o", messages=messages, stream=stream)
    first = next(iter(response)) and time.perf_counter() if stream else 0
    if stream:
        list(response)
    return (first or time.perf_counter()) - started

def agent(problem, workspace):
    for name, turns, stream in [("whole reply", 1, False), ("100 messages", 100, False), ("first token", 1, True)]:
        messages = [{"role": "user", "content": f"{turn} " + "word " * 200} for turn in range(turns)]
        seconds = {True: [], False: []}
        for unseen in [True, False] * 300:
            token = outgoing._sending.set(unseen)
            seconds[unseen].append(timed(messages, stream))
            outgoing._sending.reset(token)
        without, metered = (1000 * statistics.median(seconds[unseen]) for unseen in (True, False))
        with open("figures", "a") as file:
            print(f"  {name}: {without:.2f} ms, metered {metered:.2f} ms, {metered - without:+.2f} ms", file=file)
"""

for workers in ("-n0", "-n1"):
    with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
        Path(folder, "conftest.py").write_text(REVERSE)
        Path(folder, "my_agent.py").write_text(AGENT)
        options = ["--agent=my_agent", "--agentbench=reverse", "--agentbench-budget=100", workers]
        env = {**os.environ, **server.env(), "WORDS": "one"}
        subprocess.run([sys.executable, "-m", "pytest", *options], cwd=folder, env=env, capture_output=True)
        print(f"{workers}\n{Path(folder, 'figures').read_text()}", end="")
