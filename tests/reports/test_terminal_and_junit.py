import html
import json
import re
import xml.etree.ElementTree as ET

import pytest

from ..support import COUNTING_AGENT, SAMPLES, counts, record

MIXED_AGENT = """
from pytest_agentbench import InfrastructureError
def agent(problem, workspace):
    if "outage" in problem.prompt:
        raise InfrastructureError("the provider is down")
    return "def task_func(x):\\n    print('thinking')\\n    return 4 if %r else 5" % ("easy" in problem.prompt)
"""


def html_rows(path):
    blob = re.search(r'data-jsonblob="([^"]*)"', path.read_text())[1]
    return [row for rows in json.loads(html.unescape(blob))["tests"].values() for row in rows]


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_every_view_agrees(project, workers):
    rows = [record(name, instruct_prompt=name) for name in ("easy", "hard", "outage")]
    option = project.dataset(*rows, record("broken", canonical_solution="    1/0"))
    project.write("my_agent.py", MIXED_AGENT)
    result = project.run(
        "--agent=my_agent",
        option,
        workers,
        "--junitxml=j.xml",
        "-ojunit_family=xunit1",
        "--html=r.html",
        "--self-contained-html",
    )

    result.assert_outcomes(passed=1, failed=1, errors=1, skipped=1)
    assert project.figures("bigcodebench")["counts"] == counts(passed=1, failed=1, error=1, excluded=1)
    cases = {}
    for case in ET.parse(project.path / "j.xml").iter("testcase"):
        found = {each.get("name"): each.get("value") for each in case.iter("property")}
        outcome = [(each.tag, each.get("message")) for each in case if each.tag in ("failure", "error", "skipped")]
        cases[found["agentbench_task"]] = (found["agentbench_status"], found.get("agentbench_score"), *outcome)
    assert cases.pop("broken")[2][0] == "skipped"
    assert cases == {
        "easy": ("passed", "1.0"),
        "hard": ("failed", "0.0", ("failure", "1 of 1 test failed; test_two: AssertionError: 5 != 4")),
        "outage": ("error", None, ("error", 'failed on setup with "the provider is down"')),
    }
    assert sorted(row["result"] for row in html_rows(project.path / "r.html")) == [
        "Error",
        "Failed",
        "Passed",
        "Skipped",
    ]
    for view in (
        result.stdout.str(),
        (project.path / "r.html").read_text(),
        (project.path / "out/summary.md").read_text(),
    ):
        for phrase in ("50.0%", "9.5% to 90.5%", "1 passed, 1 failed, 1 error, 1 excluded", "pass@1 33.3%"):
            assert phrase in view


def test_a_failure_shows_the_case_its_trace_the_output_and_the_code(project):
    project.write("my_agent.py", "def agent(p, w): return 'def task_func(x):\\n    print(\"hm\")\\n    return x / 0'")
    project.run("--agent=my_agent", project.dataset(record())).stdout.fnmatch_lines(
        [
            "1 of 1 test failed; test_two: ZeroDivisionError: division by zero",
            "--- test_two ---",
            '  File "<tests>", line 4, in test_two',
            "    self.assertEqual(task_func(2), 4)",
            '  File "solution.py", line 3, in task_func',
            "    return x / 0",
            "--- output ---",
            "hm",
            "--- solution.py ---",
            "   3      return x / 0",
        ]
    )


def test_the_summary_is_fit_to_commit(project):
    agent = project.write("my_agent.py", COUNTING_AGENT)
    project.run(f"--agent={agent}", "-n2")
    summary, figures = project.summary(), project.figures()
    assert str(project.path) not in json.dumps(summary)
    assert (summary["format"], summary["gate"], summary["usage"]["cost"]) == (1, None, None)
    assert (figures["metric"], figures["score"], figures["official"]) == ("pass@1", 0.1, {"pass@1": 0.1})
    assert list(figures["tasks"]) == sorted(figures["tasks"])
    assert len({task["hash"] for task in figures["tasks"].values()}) == 10
    project.run("--agent=my_agent.py", results="elsewhere")
    assert project.summary("elsewhere") == summary
    stored = {path.name for path in (project.path / "out" / SAMPLES / "median/run-01").iterdir()}
    assert stored == {"answer.json", "attempt.json", "solution.py", "trajectory.json"}


def test_hostile_text_stays_text(project):
    nasty = "<img src=x onerror=alert(1)>\x1b[2J\x00\udc80]]>"
    project.write("my_agent.py", f"def agent(p, w): return {f'def task_func(x): raise ValueError({nasty!r})'!r}")
    ids = [f"../../{nasty}", "A", "a"]
    result = project.run(
        "--agent=my_agent",
        project.dataset(*map(record, ids)),
        "-n2",
        "--junitxml=j.xml",
        "-ojunit_family=xunit1",
        "--html=r.html",
    )
    result.assert_outcomes(failed=3)
    assert "\x1b" not in result.stdout.str()
    assert len(list(ET.parse(project.path / "j.xml").iter("failure"))) == 3
    assert "<img" not in json.dumps(
        [[row["resultsTableRow"], row["log"]] for row in html_rows(project.path / "r.html")]
    )
    folders = {path.name.lower() for path in (project.path / "out/bigcodebench").iterdir()}
    assert len(folders) == 3
    assert set(project.figures("bigcodebench")["tasks"]) == set(ids)
