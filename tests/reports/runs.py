"""Stored runs, written without running anything."""

import base64
import json
import re
import zlib
from dataclasses import replace

from pytest_agentbench import load_benchmark
from pytest_agentbench.core.attempt import Answer, Attempt, Slot
from pytest_agentbench.core.transcript import Transcript, tool_call
from pytest_agentbench.core.usage import Call, Usage
from pytest_agentbench.gate.settings import GateSettings
from pytest_agentbench.gate.verdict import gate
from pytest_agentbench.reports.files import write_summary
from pytest_agentbench.results.manifest import BenchmarkPlan, Manifest
from pytest_agentbench.results.store import RunWriter, StoredTry
from pytest_agentbench.results.summary import summarise

from ..support import SAMPLES

NASTY = "</script><img src=x onerror=console.error(1)>\"'`|*\x1b[2J\x00\udc80]]>\n# @you"


def store(folder, scores, *, solution="pass", messages=(), name=SAMPLES, facets=None, agent="agent"):
    """``scores`` has each task's list of them."""
    selected = {task: list(range(1, len(own) + 1)) for task, own in scores.items()}
    metric, hashes = load_benchmark(name).metric, dict.fromkeys(scores, "hash")
    plan = BenchmarkPlan("data", len(scores), metric, {}, [], hashes, selected, facets or {})
    run = RunWriter(folder, Manifest({"spec": agent, "args": {}, "source": None}, {}, {name: plan}))
    trajectory = {"messages": [{"role": "user", "content": "The request."}, *messages]}
    for task, own in scores.items():
        for number, score in enumerate(own, 1):
            slot = Slot(name, task, number)
            run.save_try(slot, StoredTry(Answer(solution, solution), trajectory, "a"))
            run.save_attempt(Attempt(slot, "passed" if score else "failed", score, "" if score else "it is wrong"))
    run.close()
    return run


def regression(folder):
    """A baseline, and a run with three attempts at each task, whose costs, times and commands differ."""
    steady = {f"t{number}": [1] for number in range(5)}
    before = {"lost": [1], "shaky": [1], "gained": [0], **steady}
    after = {"lost": [0, 0, 0], "shaky": [1, 0, 1], "gained": [1, 1, 1], **{task: [1, 1, 1] for task in steady}}
    runs = store(folder / "base", before), store(folder / "new", after)
    for run in runs:
        for attempt in run.attempts(SAMPLES):
            slot, wrong = attempt.slot, not attempt.score and run is runs[1]
            transcript = Transcript([{"role": "user", "content": "The request."}])
            for command, code, output in [
                ("ls", 0, "a.py (new)"),
                ("pytest -x", 1, "F") if wrong else ("pytest -q", 0, "."),
            ]:
                reply = {
                    "role": "assistant",
                    "tool_calls": [tool_call(command, "bash", json.dumps({"command": command}))],
                }
                transcript.add_reply(
                    {**reply, "content": None}, Call("agent", "m", Usage(1, 1000, output_tokens=50, cost=0.25)), 1.5
                )
                transcript.add_step("bash", {"command": command}, {"returncode": code, "output": output}, 2)
            solution = f"def f(x):\n    return x {'-' if wrong else '+'} 1"
            run.save_try(slot, StoredTry(Answer(solution, solution), transcript.trajectory(), "a"))
            usage = Usage(2, cost=9 if slot[1:] == ("t0", 3) else 0.5)
            run.save_attempt(replace(attempt, usage=usage, seconds=90 if slot[1:] == ("t1", 2) else 1))
        write_summary(run.folder, {**summary_of(run), "finished": True}, [])
    return runs


def summary_of(run, baseline=None):
    summary = summarise(run, load_benchmark)
    return {**summary, "gate": baseline and gate(baseline, summary, GateSettings())}


def evidence_in(html, side="attempts"):
    """By task and attempt, in the table's order; None for one that was left out."""
    packed = re.findall(r'class="chunk">([^<]*)<', html)
    chunks = [json.loads(zlib.decompress(base64.b64decode(chunk))) for chunk in packed]
    places = {(task["id"], each["number"]): each.get("place") for task in tasks_in(html) for each in task.get(side, [])}
    return {key: place and chunks[place[0]][place[1]] for key, place in places.items()}


def tasks_in(html):
    return json.loads(re.search(r'class="index">([^<]*)<', html)[1])["tasks"]
