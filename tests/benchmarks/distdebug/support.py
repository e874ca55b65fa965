import json
import shutil

from pytest_agentbench.benchmarks.distdebug.blocks import Block
from pytest_agentbench.benchmarks.distdebug.incident import Incident, System
from pytest_agentbench.benchmarks.history import build_repository

from ...support import ROOT

SAMPLES = "distdebug-samples"
ON_SAMPLES = f"--agentbench={SAMPLES}"
#: The label of the incidents that ``write_incident`` makes.
GOLD = {"file": "db/Ledger.java", "function": "Ledger.flush", "start_line": 100, "end_line": 103}
METADATA = {
    "agent_name": "My Agent (v2)",
    "agent_url": "https://agent.test",
    "open_source": False,
    "models": ["acme/Coder_1.5", "acme/small"],
    "model_settings": "Défaut",
    "subset": "all",
    "date": "2027-03-09",
    "organization": "Acme",
    "report_url": "https://agent.test/report",
    "trajectories_url": "https://agent.test/runs",
    "contact": "us@agent.test",
}
SUBMISSION = "20270309_my-agent-v2__acme-coder-1.5"


def block(**changes):
    return {**GOLD, "bug_contribution": "It drops the lock.", "patch": "Hold it.", **changes}


def diagnosis(*blocks, description="A race."):
    return {"buggy_blocks": list(blocks), "bug_cause_description": description}


RIGHT, WRONG = diagnosis(block()), diagnosis(block(file="db/Cache.java", function="Cache.evict"))


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2))
    return path


def write_incident(root, name="hbase-41872", blocks=(GOLD,), **report):
    """An invented incident, in the layout of the benchmark's repository. Gives its folder."""
    system, number = name.split("-")
    listing = root / "benchmark" / "systems.json"
    systems = json.loads(listing.read_text()) if listing.exists() else {}
    write_json(listing, {**systems, system: {"url": f"https://forge.invalid/{system}", "language": "java"}})
    folder = root / "benchmark" / "bugs" / system / number
    write_json(folder / "report.json", {"branch": "v1", "title": "Lease lost", "description": "It stalls.", **report})
    write_json(folder / "blocks.json", list(blocks))
    return folder


def incident(name="hbase-41872", *, issue="", fix="", description="It stalls.", gold=(GOLD,)):
    system = System(name.split("-")[0], "", "java")
    labels = tuple(Block(**each) for each in gold)
    return Incident(name, system, "v1", "Lease lost", description, (), issue, fix, False, labels)


def runnable_copy(root):
    """A dataset of one sample, whose repository is a folder here, so that it runs under the real names."""
    samples = ROOT / "fixtures" / "distdebug"
    shutil.copytree(samples / "benchmark/bugs/minikafka/4127", root / "benchmark/bugs/minikafka/4127")
    (root / "minikafka.git").mkdir()
    build_repository(samples / "repositories" / "minikafka", root / "minikafka.git")
    write_json(root / "benchmark" / "systems.json", {"minikafka": {"url": str(root / "minikafka.git")}})
    return root


def trajectory(*messages, system="Diagnose.", task="Lease lost"):
    return {"messages": [{"role": "system", "content": system}, {"role": "user", "content": task}, *messages]}


def said(text):
    return {"role": "assistant", "content": text}


def write_slot(results, name, number, answer=None, *, stats=None, trace=None):
    """One attempt in an official results folder."""
    slot = results / name / f"run-{number:02}"
    slot.mkdir(parents=True)
    for file, value in {"diagnosis.json": answer, "session_stats.json": stats, "trajectory.json": trace}.items():
        if value is not None:
            write_json(slot / file, value)
    return slot


def codex_log(*items):
    return "".join(json.dumps({"type": "item.completed", "item": item}) + "\n" for item in items)


def opencode_log(*parts):
    return "".join(json.dumps({"type": "event", "part": part}) + "\n" for part in parts)
