"""Trajectories in Harbor's interchange format."""

import json

from pytest_agentbench.cli import main
from pytest_agentbench.core.transcript import tool_call
from pytest_agentbench.reports.atif import steps_of

from ..support import ROOT
from .runs import store

COMMON_KEYS = {"step_id", "source", "message"}
AGENT_KEYS = {"model_name", "reasoning_content", "tool_calls", "metrics", "observation"}


def exported(run, output):
    """Export a run, check each file by the rules of Harbor's validator, and return them by task and attempt."""
    assert main(["export", str(run), "--format=atif", f"--output={output}"]) == 0
    documents = [json.loads(path.read_text()) for path in output.glob("*/*/run-*/agent/trajectory.json")]
    for document in documents:
        json.dumps(document, allow_nan=False, ensure_ascii=False).encode()
        assert set(document) == {"schema_version", "session_id", "agent", "steps", "final_metrics", "extra"}
        assert all(isinstance(document["agent"][key], str) for key in ("name", "version"))
        assert document["steps"]
        for number, step in enumerate(document["steps"], 1):
            assert (step["step_id"], type(step["message"])) == (number, str)
            assert set(step) - COMMON_KEYS <= {"agent": AGENT_KEYS, "user": set(), "system": set()}[step["source"]]
            calls = {call["tool_call_id"]: call["arguments"] for call in step.get("tool_calls", [])}
            assert all(isinstance(arguments, dict) for arguments in calls.values())
            results = step.get("observation", {"results": []})["results"]
            assert {result["source_call_id"] for result in results if "source_call_id" in result} <= set(calls)
    assert len({document["session_id"] for document in documents}) == len(documents)
    return {(each["extra"]["task"], each["extra"]["attempt"]): each for each in documents}


def test_every_attempt_of_every_benchmark_is_exported(tmp_path):
    documents = exported(ROOT / "tests/frozen/format-1/run", tmp_path)
    assert len(documents) == 8
    conversation = documents["outlives-ttl", 1]
    assert [step["message"] for step in conversation["steps"] if step["source"] == "user"][-1] == "Why is that?"
    # The judge's calls are not the agent's.
    assert conversation["final_metrics"] == {
        "total_prompt_tokens": 200,
        "total_completion_tokens": 20,
        "total_cached_tokens": 0,
        "total_cost_usd": 0.02,
        "total_steps": len(conversation["steps"]),
    }


def test_results_join_the_step_that_made_the_call():
    usage = {"input_tokens": 9, "cached_tokens": 4, "output_tokens": 2, "cost": None}
    calls = [tool_call("a", "bash", '{"command": "ls"}'), tool_call("b", "bash", "[1"), tool_call("c", "f", "{}")]
    messages = [
        {"role": "system", "content": ""},
        {"role": "user", "content": "Go."},
        {"role": "assistant", "content": None, "tool_calls": calls, "extra": {"model": "m", "usage": usage}},
        {"role": "assistant", "content": "Wait.", "reasoning_content": "Hm."},
        {"role": "tool", "tool_call_id": "a", "content": "late"},
        {"role": "tool", "tool_call_id": "z", "content": "stray"},
    ]
    assert steps_of(messages) == [
        {"step_id": 1, "source": "user", "message": "Go."},
        {
            "step_id": 2,
            "source": "agent",
            "message": "",
            "model_name": "m",
            "tool_calls": [
                {"tool_call_id": "a", "function_name": "bash", "arguments": {"command": "ls"}},
                {"tool_call_id": "b", "function_name": "bash", "arguments": {"raw": "[1"}},
                {"tool_call_id": "c", "function_name": "f", "arguments": {}},
            ],
            "metrics": {"prompt_tokens": 9, "completion_tokens": 2, "cached_tokens": 4},
            "observation": {"results": [{"source_call_id": "a", "content": "late"}]},
        },
        {
            "step_id": 3,
            "source": "agent",
            "message": "Wait.",
            "reasoning_content": "Hm.",
            "observation": {"results": [{"content": "stray"}]},
        },
    ]


def test_odd_messages_and_a_flagged_trajectory_still_give_valid_files(tmp_path):
    messages = [
        {"role": "tool", "content": "before any call"},
        "no object",
        {"role": "exit", "content": [{"type": "text", "text": "half a pair: \ud800"}], "tool_calls": [{}]},
        {"role": "assistant", "tool_calls": [tool_call("a", "f", '{"x": NaN}'), {"id": 3}], "extra": {"usage": 1}},
    ]
    store(tmp_path / "run", {"task": [0, 1]}, messages=messages)
    flagged = next((tmp_path / "run").glob("*/task/run-01"))
    (flagged / "tries/01").mkdir(parents=True)
    (flagged / "tries/01/leakage.json").write_text("[]")
    (flagged / "trajectory.json").rename(flagged / "tries/01/trajectory.json")
    documents = exported(tmp_path / "run", tmp_path / "out")
    assert documents["task", 1]["steps"] == documents["task", 2]["steps"]
    assert documents["task", 1]["steps"][-1]["tool_calls"][0]["arguments"] == {"raw": '{"x": NaN}'}
