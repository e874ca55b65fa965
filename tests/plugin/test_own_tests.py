"""Marked tests of the user's own."""

import textwrap

import pytest

from ..support import COUNTING_AGENT, SAMPLES, counts, record

SOLVE = "answer = bench_agent.solve(bench_task, library_venv)"
GRADE = "assert_unittests_pass(answer, bench_task, library_venv)"


def marked(*lines, name=SAMPLES, test="test_own", decorator=""):
    body = textwrap.indent("\n".join(lines), "    ")
    return (
        "import pytest\nfrom pytest_agentbench import assert_unittests_pass\n"
        f"{decorator}\n@pytest.mark.agentbench({name!r})\n"
        f"def {test}(bench_task, bench_agent, library_venv):\n{body}\n"
    )


@pytest.mark.parametrize(("name", "options"), [("samples", []), ("bigcodebench", [f"--agentbench={SAMPLES}"])])
def test_it_replaces_the_built_in_suite(project, name, options):
    project.write("test_own.py", marked(SOLVE, GRADE, name=name))
    ids = project.collected("--agent=null", *options)
    assert len(ids) == 10
    assert "test_own.py::test_own[median]" in ids
    project.run("--agent=oracle", "-n2", *options, "test_own.py::test_own[median]").assert_outcomes(passed=1)


def test_the_variants_own_name_comes_before_the_familys(project):
    project.write("test_a.py", marked(SOLVE, name="bigcodebench"))
    project.write("test_b.py", marked(SOLVE, name="bigcodebench-complete"))
    options = [project.dataset(record()), "--agentbench=bigcodebench-complete:tasks.jsonl"]
    assert project.collected(*options) == ["test_a.py::test_own[bigcodebench-Own/1]", "test_b.py::test_own[Own/1]"]


def test_it_does_not_add_to_the_benchmarks_that_options_name(project):
    project.write("test_own.py", marked(SOLVE, name="bigcodebench-hard"))
    project.run("--agent=oracle", "--agentbench=samples").assert_outcomes(passed=17, skipped=1)


@pytest.mark.parametrize(
    ("lines", "status", "scores"),
    [
        ([SOLVE, "assert 'median' in answer.solution"], "passed", [1.0]),
        ([SOLVE, "assert 'mean' in answer.solution"], "failed", [0.0]),
        ([SOLVE, GRADE, "assert len(answer.solution) < 5"], "failed", [0.0]),
        ([SOLVE, "answer.no_such_attribute"], "error", []),
        ([SOLVE, SOLVE], "error", []),
        (["pytest.skip('not today')"], "unrun", []),
    ],
)
def test_how_the_test_ends_decides_the_status(project, lines, status, scores):
    project.write("test_own.py", marked(*lines))
    result = project.run("--agent=oracle", "-k", "median")
    assert result.ret == (status != "passed")
    assert project.figures()["counts"] == counts(**{status: 1})
    assert project.figures()["tasks"]["median"]["scores"] == scores


def test_catching_an_outage_does_not_make_it_a_pass(project):
    project.write("test_own.py", marked("with pytest.raises(Exception):", f"    {SOLVE}"))
    project.write(
        "my_agent.py",
        "from pytest_agentbench import InfrastructureError\ndef agent(p, w): raise InfrastructureError('down')",
    )
    project.run("--agent=my_agent", "-k", "median").assert_outcomes(errors=1, deselected=9)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (marked(SOLVE) + marked(SOLVE, test="test_second"), "*Both *test_own and *test_second*"),
        (marked(SOLVE, name="bigcodebnech"), "*test_own: There is no benchmark*"),
        (marked(SOLVE, name=5), "*the marker takes one name*"),
        (marked(SOLVE, decorator="@pytest.mark.parametrize('library_venv', [1, 2])"), "*further parameters*"),
    ],
    ids=["second", "mistyped", "number", "parametrized"],
)
def test_mistakes(project, source, message):
    project.write("my_agent.py", COUNTING_AGENT)
    project.write("test_own.py", source)
    project.refused(project.run("--agent=my_agent", "-n2"), message)


def test_a_test_file_that_does_not_import_starts_no_attempt(project):
    project.write("my_agent.py", COUNTING_AGENT)
    project.write("test_own.py", "import no_such_module\n" + marked(SOLVE))
    assert project.run("--agent=my_agent", "-n2").ret != 0
    assert project.calls() == []


def test_a_timeout_marker_does_not_cut_an_attempt_short(project):
    project.write("my_agent.py", "import time\ndef agent(p, w): return time.sleep(1) or 'def task_func(x): ...'")
    project.write("test_own.py", marked(SOLVE, decorator="@pytest.mark.timeout(0.3)"))
    project.run("--agent=my_agent", "-k", "median").assert_outcomes(passed=1)


def test_an_expected_failure_stays_one_when_the_run_is_resumed(project):
    project.write("my_agent.py", COUNTING_AGENT)
    project.write("test_own.py", marked(SOLVE, GRADE, decorator="@pytest.mark.xfail(raises=AssertionError)"))
    for _ in range(2):
        result = project.run("--agent=my_agent", "-k", "flatten")
        result.assert_outcomes(xfailed=1)
        assert result.ret == 0
        assert project.figures()["counts"] == counts(failed=1)
    assert len(project.calls()) == 1


def test_a_changed_test_cannot_resume_but_can_replay(project):
    project.write("test_own.py", marked(SOLVE, GRADE))
    project.run("--agent=oracle", "-k", "median").assert_outcomes(passed=1)
    project.write("test_own.py", marked(SOLVE, GRADE, "assert 'median' not in library_venv.read('solution.py')"))
    project.refused(project.run("--agent=oracle"), "*the grading of*the test*", "*--agent=replay:*")
    project.run("--agent=replay:out", "-k", "median", results="again").assert_outcomes(failed=1)
