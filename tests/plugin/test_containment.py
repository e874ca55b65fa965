"""No pytest command imports model output, the cache or a task's own files, and git does not offer to commit them."""

import shutil
import subprocess

import pytest

from ..support import ROOT

#: Notes that it was imported, whatever the current folder is.
ESCAPE = "import os; open(os.environ['ESCAPED'], 'a').write(__file__)\n"


@pytest.fixture
def escaped(project, monkeypatch):
    project.write("pytest.ini", "[pytest]")
    project.write("test_plain.py", "def test_it(): ...")
    monkeypatch.setenv("ESCAPED", str(project.path / "escaped"))
    return project.path / "escaped"


def untracked(project):
    subprocess.run(["git", "init", "-q"], check=True)
    status = subprocess.run(["git", "status", "--porcelain", "-uall"], capture_output=True, text=True, check=True)
    return {line[3:] for line in status.stdout.splitlines() if not line.startswith(("?? __pycache__", "?? std"))}


def test_stored_answers_are_never_imported(project, escaped, monkeypatch):
    project.reverse()
    project.write("my_agent.py", f"def agent(problem, workspace): return {ESCAPE!r}")
    project.run("--agent=my_agent", results="deep/out").assert_outcomes(failed=2, passed=1)
    out, solution = project.path / "deep/out", "deep/out/reverse/drawer/run-01/solution.py"
    assert (project.path / solution).read_text() == ESCAPE
    # An older run, as CI hands it back: without hidden files. And a part of one.
    shutil.copytree(out, project.path / "older", ignore=shutil.ignore_patterns(".*"))
    shutil.copytree(out / "reverse", project.path / "part")
    project.write("older/conftest.py", ESCAPE)
    project.write("older/test_planted.py", ESCAPE)
    (project.path / "link.py").symlink_to(solution)

    result = project.pytest("--doctest-modules")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*older holds a stored agentbench run, so the tests in it are not collected*"])
    project.pytest("--doctest-modules", "-opythonpath=.", "--pyargs", "older.reverse.drawer.run-01.solution")
    project.pytest("--doctest-modules", "older", "part", solution, "test_plain.py").assert_outcomes(passed=1)
    assert project.pytest("--doctest-modules", solution).ret == pytest.ExitCode.NO_TESTS_COLLECTED
    monkeypatch.chdir(project.path / "older")
    assert project.pytest("--doctest-modules").ret == pytest.ExitCode.NO_TESTS_COLLECTED
    assert not escaped.exists()


def test_a_tasks_files_and_the_cache_are_not_collected(project, escaped, monkeypatch):
    task = project.path / "tasks/one"
    shutil.copytree(ROOT / "fixtures/tasks/duration-units", task)
    with monkeypatch.context() as patch:
        patch.setenv("AGENTBENCH_CACHE", str(project.path / "cache"))
        project.run("--agent=oracle", "-k", "median").assert_outcomes(passed=1)
    for name in ("cache/venvs/one/lib", "tasks/one/hidden", "tasks/one/files"):
        project.write(f"{name}/test_planted.py", ESCAPE)
        project.write(f"{name}/conftest.py", ESCAPE)

    project.pytest("--doctest-modules").assert_outcomes(passed=1)
    project.pytest("tasks/one/hidden", "tasks/one/files/test_planted.py", "test_plain.py").assert_outcomes(passed=1)
    project.pytest("-otestpaths=tasks/*/hidden test_plain.py").assert_outcomes(passed=1)
    assert not escaped.exists()
    assert [name for name in untracked(project) if name.startswith(("cache", "out"))] == []


def test_folders_that_only_look_alike_are_collected(project):
    project.write("jobs/run.json", '{"format": 1}')
    for number, folder in enumerate(("jobs", "jobs/run-01", "jobs/files", "jobs/hidden")):
        project.write(f"{folder}/test_{number}.py", "def test_it(): ...")
    project.pytest().assert_outcomes(passed=4)


@pytest.mark.parametrize("folder", [".", "tests"])
def test_a_folder_that_holds_the_users_code_keeps_it_in_sight(project, escaped, folder):
    project.reverse()
    project.write("tests/test_more.py", "def test_it(): ...")
    project.write("my_agent.py", f"def agent(problem, workspace): return {ESCAPE!r}")
    project.run("--agent=my_agent", results=folder).assert_outcomes(failed=2, passed=2)
    project.pytest("--doctest-modules").assert_outcomes(passed=2)
    assert not escaped.exists()
    names = untracked(project)
    assert "tests/test_more.py" in names
    assert [name for name in names if "run-01" in name] == []


def test_a_merged_run_ignores_itself_in_git(project):
    project.reverse()
    project.pytest("--agent=oracle", *project.defaults).assert_outcomes(passed=2)
    assert project.agentbench("merge", *project.path.glob("agentbench-results/2*"), "--output=merged").ret == 0
    assert untracked(project) == {"conftest.py"}
