"""Stored runs, written without running anything."""

import base64
import json
import re
import zlib

from pytest_agentbench import load_benchmark
from pytest_agentbench.core.attempt import Answer, Attempt, Slot
from pytest_agentbench.gate.settings import GateSettings
from pytest_agentbench.gate.verdict import gate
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


def summary_of(run, baseline=None):
    summary = summarise(run, load_benchmark)
    return {**summary, "gate": baseline and gate(baseline, summary, GateSettings())}


def evidence_in(html):
    """By task and attempt, in the table's order; None for one that was left out."""
    packed = re.findall(r'class="chunk">([^<]*)<', html)
    chunks = [json.loads(zlib.decompress(base64.b64decode(chunk))) for chunk in packed]
    rows = json.loads(re.search(r'class="index">([^<]*)<', html)[1])["rows"]
    return {(row[1], row[2]): row[-1] and chunks[row[-1][0]][row[-1][1]] for row in rows}
