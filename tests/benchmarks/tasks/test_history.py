"""``agentbench draft A..B``."""

import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.benchmarks.tasks.task import UNWRITTEN
from pytest_agentbench.cli import main
from pytest_agentbench.curation import history
from pytest_agentbench.curation.python_projects import PYTEST

from .support import BUGGY, CHECK, COMMAND, commit, read_task

FIXED = BUGGY.replace("+", "*")
MODEL = "--prompt-model=openai/gpt-4o"


def check(statement):
    return CHECK.replace("self.assertEqual(calc.double(3), 6)", statement)


@pytest.fixture
def draft(tmp_path, capsys, runtime):
    def run(*arguments):
        places = [f"--repository={tmp_path / 'repository'}", f"--output={tmp_path / 'tasks'}"]
        return main(["draft", *arguments, *places, f"--sandbox={runtime.sandbox.name}"]), capsys.readouterr().out

    return run


def test_a_range_keeps_the_sound_commits_and_is_resumed(tmp_path, draft, monkeypatch):
    repository = tmp_path / "repository"
    start = commit(repository, {"calc.py": BUGGY})
    older = commit(repository, {"calc.py": FIXED, "tests/test_calc.py": CHECK})
    commit(repository, {"other.py": ""})
    commit(repository, {"other.py": "\n", "tests/.DS_Store": ""})
    commit(repository, {"README.md": "", "tests/test_a.py": ""})
    commit(repository, {"other.py": "#", "tests/test_b.py": CHECK})
    commit(repository, {"other.py": "##", "tests/test_c.py": check("calc.never")})
    newer = commit(repository, {"calc.py": f"{FIXED}new = 1\n", "tests/test_d.py": check("calc.new")})
    arguments = [f"{start}..", f"--command={COMMAND}"]

    assert draft(*arguments, "--limit=1")[0] == 0
    assert read_task(tmp_path / "tasks").id == f"fix-{newer[:8]}"
    status, said = draft(*arguments)
    assert {task.id for task in load_benchmark("tasks", tmp_path / "tasks").tasks()} == {
        f"fix-{each[:8]}" for each in (older, newer)
    }
    summary = said[said.index("Kept 2 tasks") :]
    reasons = ["changes no test", "only tests and documentation", "no test that fails", "fail even with its fix"]
    for reason in [*reasons, "makes no valid task"]:
        assert [line.split()[0] for line in summary.splitlines() if reason in line] == ["1"]

    monkeypatch.setattr(history, "flaw_of", None)
    assert draft(*arguments)[1].endswith(summary)
    assert (status, list(tmp_path.glob("tasks/.draft-*"))) == (0, [])

    (tmp_path / f"tasks/fix-{older[:8]}").rename(tmp_path / f"tasks/_fix-{older[:8]}")
    assert draft(*arguments)[0] == 0
    assert read_task(tmp_path / "tasks").id == f"fix-{newer[:8]}"


@pytest.mark.parametrize(
    ("tests", "sources"),
    [
        (["testing/test_c.py", "testing/data/a.json"], []),
        (["spec/test_c.py", "spec/a.json"], []),
        (["tests/test_c.py", "fixtures/a.json"], ["spec/a.json"]),
        (["checks/test_c.py", "checks/a.json"], []),
        (["lib/test_c.py", "lib/cases.json"], ["lib/a.py", "lib/table.json"]),
        (["lib/testing/test_c.py"], ["lib/__init__.py", "lib/testing/a.py"]),
    ],
)
def test_the_data_of_tests_is_hidden_with_them(tmp_path, draft, tests, sources):
    commit(tmp_path / "repository", {"calc.py": BUGGY, "pytest.ini": "[pytest]\ntestpaths = checks lib"})
    files = dict.fromkeys(tests, "# cases.json table.json") | dict.fromkeys(sources, "# table.json")
    commit(tmp_path / "repository", {"calc.py": FIXED, **files})
    assert draft("HEAD")[0] == 0
    assert sorted(read_task(tmp_path / "tasks").hidden) == sorted(tests)


def test_a_failed_setup_is_reported_and_not_remembered(tmp_path, draft):
    start = commit(tmp_path / "repository", {"calc.py": BUGGY})
    commit(tmp_path / "repository", {"calc.py": FIXED, "tests/test_calc.py": CHECK})
    status, said = draft(f"{start}..HEAD", f"--command={COMMAND}", "--setup=echo no index; false")
    assert (status, "1 dropped: the commit could not be tried" in said, "\nno index" in said) == (1, True, True)
    assert (tmp_path / "tasks/.agentbench/memo.jsonl").read_text() == ""


def test_a_model_writes_the_prompts_without_the_fix_and_within_its_budget(tmp_path, draft, server):
    commit(tmp_path / "repository", {"calc.py": BUGGY})
    commit(tmp_path / "repository", {"calc.py": FIXED, "tests/test_calc.py": CHECK})
    server.script = ["It should `return x*2`.", "Doubling 3 gives 5."]

    status, said = draft("HEAD", "--name=capped", MODEL, "--budget=0.0000001")
    assert (status, "budget" in said, len(server.requests)) == (1, True, 1)
    assert UNWRITTEN in read_task(tmp_path / "tasks/capped").prompt

    assert draft("HEAD", "--name=written", MODEL)[0] == 0
    task = read_task(tmp_path / "tasks/written")
    assert (task.prompt.splitlines()[0], task.tags, len(server.requests)) == (
        "Doubling 3 gives 5.",
        ("model-written",),
        2,
    )


@pytest.mark.parametrize(
    ("files", "setup", "command"),
    [
        (
            {"pyproject.toml": '[project]\nname = "a"\noptional-dependencies = {test = ["b"], dev = []}'},
            "-e '.[test]' pytest || uv pip install b pytest",
            "",
        ),
        (
            {
                "pyproject.toml": '[project]\nname = "a"\n[build-system]\n'
                '[dependency-groups]\nb = ["c"]\ntests = [{include-group = "b"}]',
                "uv.lock": '[[package]]\nname = "c"\nversion = "2"',
            },
            "-e . c==2 pytest",
            "",
        ),
        (
            {"setup.py": "", "requirements/tests.txt": "", "tox.ini": "[pytest]\naddopts = --cov\ntestpaths = a"},
            "-e . -r requirements/tests.txt pytest-cov pytest",
            " ./a ./tests/test_calc.py",
        ),
    ],
)
def test_a_python_project_is_installed_with_what_its_tests_need(tmp_path, draft, files, setup, command):
    commit(tmp_path / "repository", {**files, "a/__init__.py": "", "a/test/client.py": BUGGY})
    commit(tmp_path / "repository", {"a/test/client.py": FIXED, "tests/test_calc.py": CHECK})
    assert draft("HEAD")[0] == 0
    task = read_task(tmp_path / "tasks")
    assert (task.environment.setup, task.command) == ((f"uv pip install {setup}",), PYTEST + command)
    assert list(task.hidden) == ["tests/test_calc.py"]
