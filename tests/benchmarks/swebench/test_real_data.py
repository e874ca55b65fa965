"""Against the official rows, and what upstream's parsers and grader make of real logs."""

import gzip
import json

import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.benchmarks.swebench.parsers import parse_log
from pytest_agentbench.benchmarks.swebench.verdict import judge


@pytest.fixture
def data(real_data):
    return real_data / "swebench"


def test_all_rows_collect_and_select_without_docker(project, data):
    options = [f"--agentbench=swebench-{name}:{data / name}.parquet" for name in ("verified", "lite")]
    collected = project.collected("--agent=oracle", *options)
    assert [sum(id.startswith(f"swebench-{name}::") for id in collected) for name in ("verified", "lite")] == [500, 300]
    assert len(project.collected("--agent=oracle", options[0], "-k", "sympy and under-15m")) == 25


def test_parsers_and_verdict_equal_the_official_ones(data):
    tasks = {task.id: task for task in load_benchmark("swebench-lite", data / "lite.parquet").tasks()}
    with gzip.open(data / "test-logs.jsonl.gz") as file:
        logs = list(map(json.loads, file))
    assert len(logs) == 572
    for log in logs:
        statuses = parse_log(log["log_parser"], log["output"])
        verdict = judge(tasks[log["instance_id"]].read_row(), statuses, log["exit_code"], log["output"])
        failures = {"FAIL_TO_PASS": verdict.not_fixed, "PASS_TO_PASS": verdict.broken} if verdict.has_results else None
        ours = {
            "statuses": statuses,
            "graded": verdict.has_results,
            "failures": failures,
            "resolved": not verdict.reason,
        }
        assert ours == {key: log[key] for key in ours}, (log["instance_id"], log["run"])
