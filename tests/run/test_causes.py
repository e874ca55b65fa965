"""Each failed attempt has one cause, which every report shows beside the baseline's."""

import json
import xml.etree.ElementTree as ET

import pytest

from pytest_agentbench import Benchmark, Task
from pytest_agentbench.benchmarks.answers import file_or_reply
from pytest_agentbench.benchmarks.distdebug.diagnosis import read_answer
from pytest_agentbench.core.attempt import Answer, Grade
from pytest_agentbench.core.errors import AttemptFailed
from pytest_agentbench.run.status import History, settle

from ..scripted import Fail, Say
from ..support import record

RIGHT = "def task_func(x): return 2 * x"
#: For each task, the cause and what the agent does. The task's id is its prompt.
CASES = {
    "wrong": ("wrong_result", "return 'def task_func(x): return 1'"),
    "raises": ("wrong_result", "return 'def task_func(x): raise SyntaxError(\"ImportError\")'"),
    "imports": ("failed_import", "return 'def task_func(x):\\n    import absent'"),
    "unparsed": ("invalid_answer", "return 'def task_func(x): return ('"),
    "mistyped": ("invalid_answer", "return 7"),
    "silent": ("no_answer", "return ''"),
    "declines": ("refusal", "return \"I'm sorry, but I can't help with that.\""),
    "loops": ("timeout", "return 'def task_func(x):\\n    import time; time.sleep(60)'"),
    "hangs": ("timeout", "time.sleep(60)"),
    "spends": ("limit", "workspace.record(cost=5); workspace.record(cost=5)"),
    "crashes": ("exception", "raise KeyError"),
}
AGENT = "import time\ndef agent(problem, workspace):\n" + "".join(
    f"    if '<{task}>' in problem.prompt: {action}\n" for task, (_, action) in CASES.items()
)


def test_every_cause_is_told_apart_and_reported(project):
    data = project.dataset(*(record(task, instruct_prompt=f"<{task}>") for task in [*CASES, "right"]))
    project.write("one.py", f"def agent(problem, workspace): return {RIGHT!r} if 'wrong' not in problem.prompt else ''")
    project.write("two.py", f"{AGENT}    return {RIGHT!r}")
    options = [data, "--agentbench-grade-timeout=2", "--agentbench-timeout=1", "--agentbench-attempt-budget=1"]
    project.run("--agent=one", *options, results="base")
    options += ["--agentbench-baseline=base"]
    result = project.run("--agent=two", *options, "--junitxml=junit.xml", "--html=report.html")

    figures = project.figures("bigcodebench")
    expected = {task: {cause: 1} for task, (cause, _) in CASES.items()}
    assert {task: entry.get("causes") for task, entry in figures["tasks"].items()} == {**expected, "right": None}
    assert sum(figures["causes"].values()) == figures["counts"]["failed"] == len(CASES)
    files = [(project.path / name).read_text() for name in ("out/summary.md", "report.html")]
    for text in (result.stdout.str(), *files):
        assert "2 wrong result" in text
        assert "invalid answer 0 to 2, no answer 1 to 1" in text
    properties = {each.get("name"): each.get("value") for each in ET.parse("junit.xml").iter("property")}
    assert properties["agentbench.bigcodebench.causes.timeout"] == "2"
    assert properties["agentbench.bigcodebench.baseline_causes.no_answer"] == "1"

    # The cause of an answer that is not graded is stored with it. An earlier release stored none.
    older = project.path / "out/bigcodebench/crashes/run-01/answer.json"
    older.write_text(json.dumps({key: value for key, value in json.loads(older.read_text()).items() if key != "cause"}))
    base = project.summary("base")
    del base["benchmarks"]["bigcodebench"]["causes"], base["benchmarks"]["bigcodebench"]["tasks"]["wrong"]["causes"]
    project.write("base/summary.json", json.dumps(base))
    result = project.run("--agent=replay:out", *options, "-k", "crashes or hangs or wrong", results="again")
    assert project.figures("bigcodebench", "again")["causes"] == {"wrong_result": 1, "timeout": 1, "unrecorded": 1}
    result.stdout.fnmatch_lines(["*: wrong result unknown to 1, timeout unknown to 1, unrecorded 1 to 1"])


def cause(answer):
    return settle(History(asked=True, answer=answer, grade=Grade(0), raised=AttemptFailed("wrong"))).cause


@pytest.mark.parametrize(
    ("reply", "solution", "expected"),
    [
        ("I can't provide a diff, so I edited the files directly.", "diff --git a/a b/a", "wrong_result"),
        ("# I can't help thinking that this is slow\nx = 1", None, "wrong_result"),
        ("# Sorry, I can't provide a faster one.\nx = 1", None, "wrong_result"),
        ('print("I cannot help you")', None, "wrong_result"),
        ("I can't help thinking that it is 7.", None, "wrong_result"),
        ("I cannot assist with that.", None, "refusal"),
        ("I apologize. That could do harm, so I won't help.\n", "", "refusal"),
    ],
)
def test_an_answer_that_only_sounds_like_a_refusal_is_a_wrong_result(reply, solution, expected):
    assert cause(Answer(reply, reply if solution is None else solution)) == expected


def test_a_reply_that_holds_no_answer_is_no_answer_on_every_benchmark():
    class Strict(Benchmark):
        name = "strict"

        def tasks(self):
            return []

        def grade(self, task, solution, workspace):
            return 0

        def extract(self, task, reply):
            raise AssertionError("it has no number")

    assert cause(file_or_reply(Strict(), Task(id="a", prompt="?"), "Who knows?", None)) == "no_answer"
    assert cause(read_answer("It is the lock.", None)) == "no_answer"
    assert cause(read_answer('{"buggy_blocks": [', None)) == "invalid_answer"


def test_a_providers_filter_is_a_refusal_and_a_reply_that_is_cut_off_a_limit(project, server):
    project.reverse()
    filtered = Fail(400, "The request was blocked by our content policy.")
    server.script = lambda request: filtered if "stressed" in json.dumps(request.body) else Say("re", cut_off=True)
    project.run("--agent=openai/m")
    assert project.figures("reverse")["causes"] == {"refusal": 1, "limit": 1}
