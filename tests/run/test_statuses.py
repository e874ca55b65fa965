"""A broken harness is never a wrong answer."""

import xml.etree.ElementTree as ET

import pytest

from ..support import COUNTING_AGENT, WITHOUT_LIBRARIES, counts, record

BROKEN = record("Own/broken", canonical_solution="    raise OSError('no network')\n")


def test_a_task_whose_reference_fails_is_excluded_but_counts_officially(project):
    result = project.run("--agent=oracle", project.dataset(record(), BROKEN), "-rs")
    assert result.ret == 0
    result.assert_outcomes(passed=1, skipped=1)
    result.stdout.fnmatch_lines(["SKIPPED*excluded: the reference*OSError: no network", "*official*pass@1 50.0%"])
    figures = project.figures("bigcodebench")
    assert (figures["score"], figures["official"]) == (1.0, {"pass@1": 0.5})
    assert figures["counts"] == counts(passed=1, excluded=1)
    assert figures["tasks"]["Own/broken"]["scores"] == []


def test_a_right_answer_passes_even_where_the_reference_fails(project):
    project.write("my_agent.py", "def agent(p, w): return 'def task_func(x): return x + x'")
    project.run("--agent=my_agent", project.dataset(BROKEN)).assert_outcomes(passed=1)


def test_a_run_with_nothing_but_exclusions_fails(project):
    result = project.run("--agent=null", project.dataset(BROKEN))
    result.assert_outcomes(skipped=1)
    assert result.ret == 1
    assert project.figures("bigcodebench")["score"] is None


def test_a_passing_reference_runs_once_and_a_failing_one_is_given_new_chances(project, empty_cache):
    log = project.path / "references"
    note = f"    open({str(log)!r}, 'a').write('%s')\n"
    good = record(canonical_solution=note % "G" + "    return 2 * x\n")
    option = project.dataset(good, record("Own/2", canonical_solution=note % "B"))
    for results in ("first", "second"):
        arguments = ["--agent=null", option, "--agentbench-attempts=3", "-n2", "--agentbench-sandbox=local"]
        project.run(*arguments, results=results).assert_outcomes(failed=3, skipped=3)
    assert sorted(log.read_text()) == ["B"] * 4 + ["G"]


@pytest.mark.parametrize(
    ("sabotage", "message"),
    [
        ("raise SystemExit('libfoo is gone')", "*libfoo is gone*"),
        ("import zipfile; del zipfile.ZipFile", "*fails a solution that is known to be right*"),
        ("import unittest; unittest.TestResult.addFailure = lambda *a: None", "*passes an empty solution*"),
    ],
)
def test_a_broken_environment_is_an_error_before_any_agent_call(project, empty_cache, sabotage, message):
    project.write("my_agent.py", COUNTING_AGENT)
    project.run("--agent=oracle", "-k", "median", results="first").assert_outcomes(passed=1)
    (packages,) = empty_cache.glob("venvs/*/lib/*/site-packages")
    (packages / "sabotage.py").write_text(sabotage)
    (packages / "sabotage.pth").write_text("import sabotage")
    result = project.run("--agent=my_agent")
    result.assert_outcomes(errors=10)
    result.stdout.fnmatch_lines([message])
    assert project.calls() == []
    assert project.figures()["score"] is None


def test_a_sandbox_that_dies_is_an_error_even_if_the_agent_carries_on(project):
    project.write(
        "my_agent.py",
        """
        import psutil

        def agent(problem, workspace):
            before = set(psutil.Process().children(recursive=True))
            workspace.run("true")
            for process in set(psutil.Process().children(recursive=True)) - before:
                try: process.kill()
                except psutil.NoSuchProcess: pass
            try: workspace.run("true")
            except Exception: return "def task_func(x): return 'a guess'"
        """,
    )
    project.run("--agent=my_agent", "-k", "median").assert_outcomes(errors=1)
    assert project.stored("median")["explanation"].startswith("The sandbox failed")


def test_a_dead_worker_is_an_error_everywhere(project):
    project.write("my_agent.py", "import os\ndef agent(p, w): return os._exit(1) if 'median' in p.prompt else None")
    result = project.run(
        "--agent=my_agent", "-n2", "--junitxml=junit.xml", "-ojunit_family=xunit1", "--html=report.html"
    )
    result.assert_outcomes(failed=9, errors=1)
    assert project.figures()["counts"] == counts(failed=9, error=1)
    suite = ET.parse(project.path / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("errors"), suite.get("failures")) == ("10", "1", "9")
    assert suite.find("testcase/error/../properties/property[@name='agentbench_status']").get("value") == "error"
    assert "crashed while running" in (project.path / "report.html").read_text()


def test_a_run_that_cannot_store_stops_spending(project):
    project.write("my_agent.py", COUNTING_AGENT)
    full_disk = """
import errno, os
from pytest_agentbench.results import store
def save_try(*arguments, **options): raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
store.RunWriter.save_try = save_try
"""
    project.write("conftest.py", WITHOUT_LIBRARIES + full_disk)
    result = project.run("--agent=my_agent")
    assert result.ret != 0
    result.stdout.fnmatch_lines(["*cannot be stored*No space left*"])
    assert len(project.calls()) == 1
    assert project.figures()["counts"] == counts(error=1, unrun=9)


def test_a_terminal_that_is_gone_does_not_fail_the_agent_whose_call_prints_progress(project):
    project.reverse(
        """
        @pytest.fixture(autouse=True)
        def closed_pipe(request, monkeypatch):
            def write_line(line, **markup):
                raise BrokenPipeError
            monkeypatch.setattr(request.config.pluginmanager.get_plugin("terminalreporter"), "write_line", write_line)
        """
    )
    agent = "import pathlib, time\ndef agent(p, w):\n    time.sleep(0.02)\n"
    project.write("my_agent.py", agent + "    w.record(model=pathlib.Path('m'), cost=1)\n    return p.prompt[::-1]")
    project.run("--agent=my_agent", "--agentbench-progress=0.01").assert_outcomes(passed=2)
    assert project.summary()["usage"]["cost"] == 2
