"""Installed but unused, the plugin does nothing."""

import pytest

from ..support import COUNTING_AGENT, counts

OWN_OPTION = """
def pytest_addoption(parser):
    parser.addoption("--agent", default="theirs")
"""


def test_an_ordinary_suite_sees_no_change(project):
    project.write("pytest.ini", "[pytest]\nagentbench_benchmarks = samples\nagentbench_attempts = many")
    project.write(
        "test_plain.py",
        """
        import sys

        def test_little_is_loaded():
            ours = {name.partition(".")[2] for name in sys.modules if name.startswith("pytest_agentbench")}
            assert ours == {"", "plugin", "plugin.options", "plugin.fixtures", "plugin.hookspecs", "plugin.containment"}
        """,
    )
    result = project.pytest("-q", "--strict-markers", "-Werror")
    result.assert_outcomes(passed=1)
    assert "agentbench" not in result.stdout.str()
    assert not (project.path / "agentbench-results").exists()


def test_a_marked_test_is_skipped_without_an_agent(project):
    project.write(
        "test_own.py",
        """
        import pytest

        @pytest.mark.agentbench("bigcodebench")
        def test_own(bench_task, bench_agent, library_venv): ...
        """,
    )
    result = project.pytest("-rs", "--strict-markers")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["SKIPPED*needs an agent*"])


def test_a_conftest_keeps_its_own_agent_option(project):
    project.write("conftest.py", OWN_OPTION)
    project.write("test_plain.py", "def test_it(request): assert request.config.getoption('agent') == 'smith'")
    project.pytest("--agent=smith").assert_outcomes(passed=1)
    project.run("--agent=smith", "--agentbench-agent=oracle", "-n2").assert_outcomes(passed=11)
    assert project.figures()["counts"] == counts(passed=10)


def test_so_does_a_conftest_that_loads_during_collection(project):
    project.write("deep/er/conftest.py", OWN_OPTION)
    project.write("deep/er/test_plain.py", "def test_it(request): assert request.config.getoption('agent') == 'theirs'")
    project.pytest().assert_outcomes(passed=1)


@pytest.mark.parametrize("place", ["ini", "environment"])
def test_only_the_command_line_can_name_an_agent(project, monkeypatch, place):
    project.write("my_agent.py", COUNTING_AGENT)
    if place == "ini":
        project.write("pytest.ini", "[pytest]\naddopts = --agent=my_agent")
    else:
        monkeypatch.setenv("PYTEST_ADDOPTS", "--agent=my_agent")
    project.refused(project.pytest(), "*Name it on the command line*")


def test_the_fixtures_explain_themselves_in_an_unmarked_test(project):
    project.write("test_plain.py", "def test_it(bench_task): ...")
    project.pytest().stdout.fnmatch_lines(["bench_task needs a test marked with*"])
