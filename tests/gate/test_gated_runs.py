"""The gate as part of a pytest run: the exit status, JUnit and the stored run agree."""

import json
import shlex
import xml.etree.ElementTree as ET

import pytest

from pytest_agentbench.cli import main

from ..support import COUNTING_AGENT, counts

#: Right about whatever the file ``knows`` lists, and cut off from its provider on what ``outage`` does.
AGENT = """
from pathlib import Path
from pytest_agentbench import InfrastructureError, load_benchmark

TASKS = {task.prompt: task for task in load_benchmark("bigcodebench-samples").tasks()}

def agent(problem, workspace):
    task = TASKS[problem.prompt]
    workspace.record(cost=float(Path("price").read_text()))
    if task.id in Path("outage").read_text().split():
        raise InfrastructureError("the provider is down")
    return task.reference if task.id in Path("knows").read_text().split() else "def task_func(): pass"
"""


@pytest.fixture
def ids():
    from pytest_agentbench import load_benchmark

    return [task.id for task in load_benchmark("bigcodebench-samples").tasks()]


@pytest.fixture
def behave(project):
    project.write("my_agent.py", AGENT)

    def behave(knows, outage=(), price=0.1):
        for name, text in {"knows": " ".join(knows), "outage": " ".join(outage), "price": str(price)}.items():
            project.write(name, text)

    return behave


@pytest.fixture
def saved(project, behave, ids):
    behave(ids[:9])
    result = project.run("--agent=my_agent", "--agentbench-save-baseline=base.json", results="first")
    assert result.ret == 0
    result.assert_outcomes(passed=10, xfailed=1)
    assert json.loads((project.path / "base.json").read_text()) == project.summary("first")
    return "--agentbench-baseline=base.json"


def junit(project):
    """The suite, after checking what the schema of xunit2 asks of it."""
    suite = ET.parse(project.path / "junit.xml").find("testsuite")
    cases = suite.findall("testcase")
    assert {child.tag for case in cases for child in case} <= {"failure", "error", "skipped"}
    assert {key for case in cases for key in case.attrib} == {"classname", "name", "time"}
    tallies = [len(cases), len(suite.findall("testcase/failure")), len(suite.findall("testcase/error"))]
    assert [int(suite.get(key)) for key in ("tests", "failures", "errors")] == tallies
    return suite


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_a_regression_fails_once_and_says_how_to_rerun(project, saved, behave, ids, workers, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.write("step.md", "Earlier.\n")))
    behave(ids[:2], outage=ids[9:])
    result = project.run("--agent=my_agent", saved, workers, "-x", "--junitxml=junit.xml")
    assert result.ret == 1
    result.assert_outcomes(passed=2, xfailed=8, failed=1)
    result.stdout.fnmatch_lines(
        ["*10 attempts at 10 tasks; about $1.00*", "The gate fails (regressed)*", "  Lost 7: *"]
    )
    assert (project.summary()["gate"]["verdict"], project.figures()["counts"]) == (
        "regressed",
        counts(passed=2, failed=7, error=1),
    )
    suite = junit(project)
    assert [case.get("name") for case in suite.findall("testcase/failure/..")] == ["gate"]
    assert suite.find("properties/property[@name='agentbench.verdict']").get("value") == "regressed"
    assert (project.path / "step.md").read_text() == "Earlier.\n\n" + (project.path / "out/summary.md").read_text()

    assert len(project.collected("--agent=my_agent", *project.defaults, "--lf")) == 8
    command = shlex.split(result.outlines[result.outlines.index("To rerun the lost tasks:") + 1])
    project.pytest(*command[1:]).assert_outcomes(failed=7)


def test_what_passes_and_what_does_not(project, saved, behave, ids):
    def verdict(*options, results):
        result = project.run("--agent=my_agent", saved, "--junitxml=junit.xml", *options, results=results)
        suite = junit(project)
        assert result.ret == bool(int(suite.get("failures")) + int(suite.get("errors")))
        return result.ret, project.summary(results)["gate"]["verdict"]

    assert verdict(results="same") == (0, "inconclusive")
    assert verdict("--agentbench-strict", results="same") == (1, "inconclusive")
    assert verdict("--agentbench-margin=40", results="same") == (0, "ok")
    assert verdict("--agentbench-min-score=95", results="same") == (1, "regressed")
    project.write("test_plain.py", "def test_it(): assert False")
    assert verdict("--agentbench-margin=40", results="same") == (1, "ok")
    (project.path / "test_plain.py").unlink()
    behave(ids[:9], price=0.2)
    assert verdict("--agentbench-max-cost-growth=0.5", results="dear") == (1, "regressed")
    behave(ids, outage=ids[:2])
    assert verdict(results="down") == (1, "invalid")
    assert verdict("--agentbench-budget=0.5", results="broke") == (1, "invalid")


def test_a_crash_has_regressed_however_few_the_tasks(project, saved):
    project.write("broken.py", "def agent(p, w): raise KeyError")
    assert project.run("--agent=broken", saved, "--agentbench-limit=3").ret == 1
    assert project.summary()["gate"]["verdict"] == "regressed"


def test_a_gate_that_cannot_be_valid_spends_nothing(project, saved):
    project.write("counting.py", COUNTING_AGENT.replace("my_agent", "agent"))
    other = project.run("--agent=counting", saved, "--agentbench=distdebug-samples")
    other.stdout.fnmatch_lines(["*would be invalid whatever the agent does*"])
    assert (other.ret, project.summary()["gate"]["verdict"], project.calls()) == (1, "invalid", [])
    assert project.run("--agent=counting", saved, "-k", "nothing", "--junitxml=junit.xml", results="empty").ret == 1
    assert junit(project).get("failures") == "1"

    for option, words in [
        ("--lf", "no fair sample"),
        ("--agentbench-results=my_agent.py", "Cannot store the run"),
        ("--agentbench-shard=1/2", "Gate after"),
        ("--agentbench-baseline=my_agent.py", "not valid JSON"),
        ("--agentbench-margin=lots", "takes points"),
        ("--agentbench-save-baseline=first", "cannot be written"),
    ]:
        result = project.run("--agent=counting", saved, option)
        project.refused(result, f"*{words}*")
        result.stdout.no_fnmatch_line("No attempt was graded*")


def test_a_good_baseline_is_not_replaced_by_a_bad_one(project, saved, behave, ids):
    before = (project.path / "base.json").read_text()
    behave(ids, outage=ids[:3])
    assert project.run("--agent=my_agent", "--agentbench-save-baseline=base.json").ret == 1
    behave(ids[:1])
    replacing = ["--agentbench-baseline=first", "--agentbench-save-baseline=first/summary.json"]
    assert project.run("--agent=my_agent", *replacing, results="worse").ret == 1
    assert [(project.path / name).read_text() for name in ("base.json", "first/summary.json")] == [before] * 2


def test_an_interrupted_run_fails_in_junit_too(project):
    project.write("my_agent.py", "def agent(p, w): raise KeyboardInterrupt")
    assert project.run("--agent=my_agent", "--agentbench-save-baseline=base.json", "--junitxml=junit.xml").ret == 2
    cut_short, check = junit(project).findall("testcase")
    assert cut_short.find("skipped").get("message") == "unrun: the run was interrupted"
    assert "The run was interrupted.\nTo finish this run:\n  pytest " in check.find("failure").text
    assert not (project.path / "base.json").exists()


def test_collecting_tells_the_cost_and_the_power(project, saved):
    result = project.run("--co", "-q", "--agent=my_agent", saved, "--agentbench-attempts=3")
    result.stdout.fnmatch_lines(["*30 attempts at 10 tasks; about $3.00*", "  This run can detect a drop of about*"])


def test_a_plain_run_without_a_grade_fails_in_junit_too(project, behave, ids):
    behave(ids)
    assert project.run("--agent=my_agent", "--agentbench-budget=0", "--junitxml=junit.xml").ret == 1
    assert junit(project).get("failures") == "1"


def test_a_merge_is_gated_under_the_settings_that_its_shards_had(project, saved, behave, ids, capsys):
    behave(ids[:9])
    project.write("pytest.ini", "[pytest]\nagentbench_min_score = 95\nagentbench_strict = true")
    for number in (1, 2):
        project.run("--agent=my_agent", f"--agentbench-shard={number}/2", results=f"part{number}")

    def merged(output, *flags):
        status = main(["merge", "part1", "part2", f"--output={output}", "--baseline=base.json", *flags])
        return status, project.summary(output)["gate"]["verdict"]

    assert merged("as-set") == (1, "regressed")
    assert merged("lower", "--min-score=50") == (1, "inconclusive")
    assert merged("wider", "--min-score=50", "--margin=100") == (0, "ok")

    summary = project.summary("part2")
    summary["gate_settings"]["strict"] = False
    project.write("part2/summary.json", json.dumps(summary))
    assert main(["merge", "part1", "part2", "--output=bad", "--baseline=base.json"]) == 4
    assert "different settings for the gate" in capsys.readouterr().err
    assert not (project.path / "bad").exists()


def test_shards_merge_into_the_run_that_one_machine_makes(project, saved, behave, ids, capsys):
    behave(ids[:3])
    project.run("--agent=my_agent", saved, "--agentbench-attempts=2", results="whole")
    for number in (1, 2, 3):
        options = ["--agentbench-attempts=2", f"--agentbench-shard={number}/3", "--agentbench-budget=3"]
        project.run("--agent=my_agent", *options, results=f"part{number}")
    merged = project.agentbench("merge", "part3", "part1", "part2", "--output", "merged", "--baseline", "base.json")
    assert merged.ret == 1
    assert project.summary("merged") == project.summary("whole")
    report = project.run(
        "--agent=my_agent", saved, "--agentbench-attempts=2", "--agentbench-budget=0", results="merged"
    )
    report.assert_outcomes(passed=6, xfailed=14, failed=1)
    assert project.summary("merged") == project.summary("whole")
    assert "budget" not in report.outlines[report.outlines.index("To rerun the lost tasks:") + 1]
    assert main(["compare", "base.json", "part1"]) == main(["compare", "base.json", "part1/summary.json"]) == 4
    assert main(["merge", "part1", "part2", "part3", "--output=bad", "--min-score=90"]) == 4
    errors = capsys.readouterr().err
    assert errors.count("part1 is only shard 1/3") == 2
    assert "do nothing without a baseline" in errors

    project.run("--agent=my_agent", "--agentbench-shard=2/3", "--agentbench-budget=0.6", results="single")
    assert project.figures(results="single")["counts"]["unrun"] == 1
    project.run("--agent=null", "--agentbench-attempts=2", "--agentbench-shard=2/3", results="other")
    for parts, words in [
        ("part1", "Missing shards: 2/3, 3/3"),
        ("part1 part2 part3 part2", "overlap"),
        ("part1 single part3", "not shards of the same run"),
        ("part1 other part3", "the agent ('my_agent', now 'null')"),
        ("whole merged", "overlap"),
    ]:
        result = project.agentbench("merge", *parts.split(), "--output", "bad")
        assert (result.ret, words in result.stderr.str(), (project.path / "bad").exists()) == (4, True, False)
