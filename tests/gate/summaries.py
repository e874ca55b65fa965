"""Summaries written in short."""

from pytest_agentbench.gate.settings import GateSettings
from pytest_agentbench.gate.verdict import gate

GRADING = {"grader": 1, "sandbox": "bwrap"}


def task(result, cost=None):
    """From a score, a status that has none, or a list of these."""
    attempts = result if isinstance(result, list) else [result]
    return {
        "scores": [each for each in attempts if not isinstance(each, str)],
        "statuses": [each if isinstance(each, str) else "passed" if each >= 0.5 else "failed" for each in attempts],
        "hash": "h",
        "cost": cost,
    }


def figures(results, cost=None, **changes):
    results = results if isinstance(results, dict) else {f"t{number}": each for number, each in enumerate(results)}
    tasks = {name: task(result, cost) for name, result in results.items()}
    return {"metric": "pass@1", "grading": GRADING, "tasks": tasks, **changes}


def summary(**benchmarks):
    return {
        "format": 1,
        "agent": {"spec": "agent", "args": {}, "source": None},
        "benchmarks": {name: each if isinstance(each, dict) else figures(each) for name, each in benchmarks.items()},
    }


def judged(before, after, **settings):
    """The gate's entry for a run of one benchmark."""
    result = gate(summary(b=before), summary(b=after), GateSettings(**settings))
    assert result["verdict"] == result["benchmarks"]["b"]["verdict"]
    return result["benchmarks"]["b"]


def flipped(lost, gained, same):
    return [1] * lost + [0] * gained + [1] * same, [0] * lost + [1] * gained + [1] * same
