import json

import pytest

from ..support import counts, record, write_jsonl

RIGHT, WRONG = "def task_func(x): return math.floor(2 * x)", "def task_func(x): return 0"


def scores(project, results="out"):
    return {task: each["scores"] for task, each in project.figures("bigcodebench", results)["tasks"].items()}


@pytest.fixture
def two_tasks(project):
    return project.dataset(record("Own/1"), record("Own/2"))


def test_each_kind_of_sample(project):
    samples = [
        {"task_id": "Own/1", "solution": RIGHT, "raw_solution": WRONG},
        {"task_id": "Own/1", "completion": "    return x + x"},
        {"task_id": "Other/1", "solution": RIGHT},
        {"task_id": "Own/1", "raw_solution": f"Sure!\n```python\n{RIGHT}\nprint(task_func())\n```"},
        {"task_id": "Own/1", "solution": f"{RIGHT}\nprint(task_func())"},
    ]
    write_jsonl(project.path / "samples.jsonl", samples)
    result = project.run("--agent=replay:samples.jsonl", project.dataset(record()))
    result.stdout.fnmatch_lines(["*--agentbench-attempts=4 grades them all*", "*1 task that the data lacks*Other/1*"])
    project.run("--agent=replay:samples.jsonl", project.dataset(record()), "--agentbench-attempts=4")
    assert scores(project) == {"Own/1": [1, 1, 1, 0]}


def test_pass_at_k_and_pass_every_k(project, two_tasks):
    answers = {"Own/1": [RIGHT, WRONG, WRONG], "Own/2": [RIGHT] * 3}
    rows = [{"task_id": task, "solution": each} for task, solutions in answers.items() for each in solutions]
    write_jsonl(project.path / "samples.jsonl", rows)
    result = project.run("--agent=replay:samples.jsonl", two_tasks, "--agentbench-attempts=3", "-n2")
    assert project.figures("bigcodebench")["metrics"] == pytest.approx({"pass@1": 2 / 3, "pass@3": 1, "pass^3": 0.5})
    result.stdout.fnmatch_lines(["  pass@3 100.0%, pass^3 50.0%"])


def test_a_missing_answer_is_unrun_and_not_a_failure(project, two_tasks):
    write_jsonl(project.path / "samples.jsonl", [{"task_id": "Own/1", "solution": RIGHT}])
    project.run("--agent=replay:samples.jsonl", two_tasks).assert_outcomes(passed=1, skipped=1)
    assert project.figures("bigcodebench")["counts"] == counts(passed=1, unrun=1)
    project.agentbench("export", "out").stderr.fnmatch_lines(["*left out 1 attempt*", "*only 1 of 2 tasks*"])


def test_a_replay_says_how_many_tasks_have_changed_since(project, two_tasks):
    project.run("--agent=oracle", two_tasks).assert_outcomes(passed=2)
    changed = project.dataset(record("Own/1"), record("Own/2", instruct_prompt="Twice a number."), record("Own/3"))
    result = project.run("--agent=replay:out", changed, results="again")
    result.assert_outcomes(passed=2, skipped=1)
    caveat = "The prompt, tests or labels of 1 task differ from the replay's."
    result.stdout.fnmatch_lines([f"*{caveat}"])
    assert caveat in (project.path / "again/summary.md").read_text()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"task_id": "Other/1", "solution": RIGHT}, "*no answer to any task of bigcodebench*"),
        ({"task_id": "Own/1", "code": RIGHT}, "*samples.jsonl, line 1: a sample needs a 'solution'*"),
        ({"task_id": "Own/1", "solution": [RIGHT]}, "*line 1: 'solution' must be a string*"),
    ],
)
def test_unusable_samples(project, two_tasks, row, message):
    write_jsonl(project.path / "samples.jsonl", [row])
    project.refused(project.run("--agent=replay:samples.jsonl", two_tasks), message)


def test_export_writes_the_official_files_and_each_replays_the_same(project):
    option = project.dataset(*map(record, ["Own/1", "Own/2", "Own/3"]), record("Own/4", canonical_solution="    1/0"))
    solutions = [RIGHT, WRONG, "while True: pass", WRONG]
    rows = [{"task_id": f"Own/{number}", "solution": each} for number, each in enumerate(solutions, 1)]
    write_jsonl(project.path / "samples.jsonl", rows)
    limit = "--agentbench-grade-timeout=2"
    project.run("--agent=replay:samples.jsonl", option, limit)
    assert project.agentbench("export", "out", "--output=files", "--model=acme/coder", "--backend=vllm").ret == 0

    stem = "files/acme--coder--main--bigcodebench-instruct--vllm-0-1-sanitized_calibrated"
    assert json.loads((project.path / f"{stem}_pass_at_k.json").read_text()) == {
        "pass@1": 0.25,
        "model": "acme--coder--main",
        "split": "instruct",
        "subset": "full",
        "calibrated": True,
        "gt_pass_rate": 0.75,
        "failed_tasks": ["Own/4"],
    }
    verdicts = json.loads((project.path / f"{stem}_eval_results.json").read_text())["eval"]
    assert [each["status"] for (each,) in verdicts.values()] == ["pass", "fail", "timeout", "fail"]
    assert verdicts["Own/1"][0]["solution"] == f"import math\ndef task_func(x):\n\n    pass\n{RIGHT}"
    assert "0 != 4" in verdicts["Own/2"][0]["details"]["test_two"]

    for number, source in enumerate([f"{stem}.jsonl", f"{stem}_eval_results.json", "out"]):
        project.run(f"--agent=replay:{source}", option, limit, results=f"again{number}")
        assert scores(project, f"again{number}") == {"Own/1": [1], "Own/2": [0], "Own/3": [0], "Own/4": []}
        (solution,) = project.path.glob(f"again{number}/*/Own_1*/run-01/solution.py")
        assert solution.read_text() == RIGHT


def test_export_of_something_else(project):
    project.refused(project.agentbench("export", "."), "*is not a stored run*")
