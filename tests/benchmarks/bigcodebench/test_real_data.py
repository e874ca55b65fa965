"""Against the real tasks, real models' answers and the official verdicts."""

import ast
import gzip
import json
import os
import warnings

import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.benchmarks.bigcodebench.extract import extract_code
from pytest_agentbench.benchmarks.bigcodebench.nltk_data import SETS, installed_copy
from pytest_agentbench.sandbox.interpreters import find_interpreter

from ...support import counts, opt_in, record, unavailable, write_jsonl


@pytest.fixture
def data(real_data):
    return real_data / "bigcodebench"


@pytest.fixture
def libraries(data, bwrap):
    """These tests build the official environment, so they run only where the real data is."""
    if not find_interpreter("3.10"):
        unavailable("needs Python 3.10")


def read_jsonl(path):
    with gzip.open(path) as file:
        return [json.loads(line) for line in file]


def official_passes(path):
    with gzip.open(path) as file:
        return {task for task, (verdict,) in json.load(file)["eval"].items() if verdict["status"] == "pass"}


def passes(figures):
    return {task for task, result in figures["tasks"].items() if result["scores"] == [1]}


def entry_point(source):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [ast.dump(node) for node in ast.parse(source).body if getattr(node, "name", "") == "task_func"][-1:]


@pytest.mark.parametrize(("name", "size"), [("bigcodebench", 1140), ("bigcodebench-hard", 148)])
@pytest.mark.parametrize("split", ["", "-complete"])
def test_every_variant_loads(data, name, size, split):
    benchmark = load_benchmark(name + split, data)
    assert len(benchmark.tasks()) == size
    assert benchmark.caveats() == []


def test_every_reference_survives_extraction(data):
    for task in load_benchmark("bigcodebench", data).tasks():
        reply = f"Here's one (of many:\n```python\n{task.reference}\nprint(task_func())\n```\nThat's it."
        assert entry_point(extract_code(reply, "task_func", task.code_prompt)) == entry_point(task.reference), task.id


@pytest.mark.parametrize("name", ["qwen-full-instruct", "qwen-full-instruct-chatty"])
def test_extraction_finds_the_function_that_the_official_tool_found(data, name):
    for sample in read_jsonl(data / f"runs/{name}.jsonl.gz"):
        if expected := entry_point(sample["solution"]):
            assert entry_point(extract_code(sample["raw_solution"], "task_func", "")) == expected, sample["task_id"]


def test_a_sample_of_real_answers_gets_the_official_verdicts(project, data, libraries):
    quick = (data / "quick-tasks.txt").read_text().split()[::15]
    ids = [f"bigcodebench::test_solution[{task}]" for task in quick]
    verdicts = data / "runs/qwen-full-instruct_eval_results.json.gz"
    project.run(f"--agent=replay:{verdicts}", f"--agentbench=bigcodebench:{data}", "--tb=no", *ids)
    figures = project.figures("bigcodebench")
    graded = {task for task, result in figures["tasks"].items() if result["scores"]}
    assert len(graded) >= len(quick) - 2  # Without NLTK's data, its tasks end in error.
    assert passes(figures) == official_passes(verdicts) & graded


def test_the_warm_process_gives_away_no_import_and_no_random_state(project, libraries):
    bodies = {
        "imports": "    import scipy.stats\n    return 4",
        "relies-on-it": "    import scipy\n    return scipy.stats and 4",
        "draws": "    import numpy\n    print(numpy.random.rand())\n    return 4",
    }
    write_jsonl(project.path / "tasks.jsonl", map(record, bodies))
    rows = [{"task_id": task, "completion": body} for task, body in bodies.items()]
    write_jsonl(project.path / "samples.jsonl", rows * 2)
    project.run("--agent=replay:samples.jsonl", "--agentbench=bigcodebench:tasks.jsonl", "--agentbench-attempts=2")
    assert project.figures("bigcodebench")["tasks"]["relies-on-it"]["scores"] == [0, 0]
    assert project.figures("bigcodebench")["counts"] == counts(passed=4, failed=2)
    draws = project.path.glob("out/bigcodebench/draws/*/attempt.json")
    assert len({json.loads(path.read_text())["grade"]["details"]["output"] for path in draws}) == 2


def test_a_task_that_lacks_nltk_data_is_an_error_and_costs_nothing(project, libraries):
    if any(map(installed_copy, SETS)) or os.environ.get("AGENTBENCH_TEST_CACHE"):
        pytest.skip("NLTK data may be present")
    needy = record("needy", canonical_solution="    from nltk.corpus import words\n    return words.words() and 4")
    write_jsonl(
        project.path / "tasks.jsonl", [needy, record("frugal", canonical_solution="    import nltk\n    return 4")]
    )
    result = project.run("--agent=oracle", "--agentbench=bigcodebench:tasks.jsonl")
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["This task needs NLTK data*NLTK_DATA*"])
    assert not list(project.path.glob("out/bigcodebench/needy/*/answer.json"))


@opt_in
@pytest.mark.timeout(0)
def test_all_references(project, data, libraries):
    project.run("--agent=oracle", f"--agentbench=bigcodebench:{data}", "-n2")
    found = project.figures("bigcodebench")["counts"]
    assert found["passed"] >= 1131
    assert found == counts(passed=found["passed"], excluded=1140 - found["passed"])


@opt_in
@pytest.mark.timeout(0)
def test_all_real_answers_as_sanitized_and_as_extracted(project, data, libraries):
    samples = data / "runs/qwen-full-instruct.jsonl.gz"
    raw = ({"task_id": row["task_id"], "raw_solution": row["raw_solution"]} for row in read_jsonl(samples))
    for results, path in {"out": samples, "raw": write_jsonl(project.path / "raw.jsonl", raw)}.items():
        project.run(f"--agent=replay:{path}", f"--agentbench=bigcodebench:{data}", "-n2", "--tb=no", results=results)
    sanitized, extracted = (passes(project.figures("bigcodebench", results)) for results in ("out", "raw"))
    assert len(sanitized ^ official_passes(data / "runs/qwen-full-instruct_eval_results.json.gz")) <= 8
    assert len(extracted) >= len(sanitized) - 2


def test_a_library_that_is_kept_warm_for_some_tasks_stays_hidden_from_the_others(project, libraries):
    loaded = "    import sys\n    return 2 * x * ('scipy.stats' %s sys.modules)\n"
    warm = {"code_prompt": "from scipy import stats\ndef task_func(x):\n", "canonical_solution": loaded % "in"}
    rows = [record(f"Warm/{number}", **warm) for number in range(4)]
    write_jsonl(project.path / "tasks.jsonl", [*rows, record(canonical_solution=loaded % "not in")])
    project.run("--agent=oracle", "--agentbench=bigcodebench:tasks.jsonl").assert_outcomes(passed=5)
