from contextlib import closing

import pytest

from pytest_agentbench.benchmarks.tasks.checkout import TaskWorkspace
from pytest_agentbench.benchmarks.tasks.grader import try_patch
from pytest_agentbench.cli import main
from pytest_agentbench.curation.python_projects import PYTEST

from .support import BUGGY, CHECK, COMMAND, FIX, commit, read_task

MESSAGE = 'Multiply instead of adding\n\ncommand = "true"\x1b'


@pytest.fixture
def fix(tmp_path, monkeypatch):
    """In the current folder's history: a start, the fix, tests alone, and code alone."""
    repository = tmp_path / "dépôt one"
    commit(repository, {"calc.py": BUGGY, "pyproject.toml": '[project]\ndependencies = ["a>=1"]'})
    fixed = commit(repository, {"calc.py": BUGGY.replace("+", "*"), "tests/test_calc.py": CHECK}, MESSAGE)
    commit(repository, {"tests/data.txt": ""})
    commit(repository, {"other.py": "", "spec/other.sh": ""})
    monkeypatch.chdir(repository / "tests")
    return fixed


def test_a_draft_is_sound_and_keeps_the_fix_from_the_agent(tmp_path, fix, runtime):
    output = tmp_path / "tasks"
    assert main(["draft", "HEAD~2", f"--output={output}", f"--command={COMMAND}"]) == 0
    settings = output / f"fix-{fix[:8]}/task.toml"
    settings.write_text(settings.read_text().replace('requirements = ["a>=1"]', ""))
    task = read_task(output)
    assert (task.command, list(task.hidden)) == (COMMAND, ["tests/test_calc.py"])
    assert task.reference.endswith(FIX)
    assert "5 != 6" in try_patch(task, "", runtime).output
    assert try_patch(task, task.reference, runtime).failure is None

    workspace = TaskWorkspace(task, runtime)
    with closing(workspace._handle):
        seen = task.prompt + workspace.run("git cat-file --batch-all-objects --batch; grep -r . .; env").output
    assert "x + 2" in seen
    assert [secret for secret in ("x * 2", "Multiply", "test_three", fix[:8]) if secret in seen] == []
    assert "collect_ignore_glob" in (output / "conftest.py").read_text()


def test_defaults_and_options(tmp_path, fix):
    (report := tmp_path / "report.md").write_text("Doubling is off.")
    assert main(["draft", fix, f"--output={tmp_path}", "--name=a", f"--prompt={report}", "--requirement=b"]) == 0
    task = read_task(tmp_path / "a")
    assert task.prompt.startswith("Doubling is off.")
    assert task.command == PYTEST
    assert task.environment.requirements == ("a>=1", "b", "pytest")
    assert not (tmp_path / "conftest.py").exists()

    options = ["--name=b", "--tests=spec/", "--command=sh spec/other.sh", "--image=own"]
    assert main(["draft", "HEAD", f"--output={tmp_path}", *options]) == 0
    task = read_task(tmp_path / "b")
    assert (list(task.hidden), task.protected, task.environment.image) == (["spec/other.sh"], ("spec/",), "own")


def test_mistakes_write_nothing(tmp_path, fix, capsys):
    (tmp_path / "out/taken").mkdir(parents=True)
    for arguments, message in [
        (["HEAD~3"], "is the first commit"),
        (["HEAD~1"], "changes only tests"),
        (["HEAD"], "adds or changes no test"),
        (["HEAD", "--tests=spec/"], "--command"),
        (["nowhere"], "has no commit 'nowhere'"),
        ([fix, "--repository=nowhere"], "Name a clone"),
        ([fix, "--name=taken"], "exists"),
        ([fix, "--name=../a"], "cannot name a task"),
        ([fix, "--requirement=./a"], "takes packages"),
    ]:
        assert main(["draft", f"--output={tmp_path / 'out'}", *arguments]) == 4
        assert message in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "out").rglob("*")] == ["taken"]
