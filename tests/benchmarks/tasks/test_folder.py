import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.core.errors import InputError

from .support import TASK, read_task, write_task

START = f'repository = "https://example.invalid/a.git"\ncommit = "{"a" * 40}"\n'


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-16", "\r\n")])
def test_how_the_files_were_saved_changes_nothing(tmp_path, encoding, newline):
    names = ["task.toml", "prompt.md", "reference.patch"]
    saved = {name: TASK[name].replace("\n", newline).encode(encoding) for name in names}
    saved["files/__pycache__/calc.pyc"] = "left by a run"
    assert read_task(write_task(tmp_path / "mes tâches/a", saved)) == read_task(write_task(tmp_path / "a"))


def test_the_hash_follows_what_decides_a_grade(tmp_path):
    changes = [({name: text + "\n#"}, "") for name, text in TASK.items() if name != "task.toml"]
    lines = ["timeout = 9", 'image = "a"', 'requirements = ["a"]', 'protected = ["a"]', 'python = "3.12"']
    lines += ['setup = "a"', 'env = { A = "a" }', 'results = "a"', ""]
    changes += [({}, line) for line in lines]
    hashes = [read_task(write_task(tmp_path / str(number), *change)).hash for number, change in enumerate(changes)]
    assert len(set(hashes)) == len(changes)
    assert read_task(write_task(tmp_path / "tagged", settings='tags = ["a"]')).hash == hashes[-1]


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({}, "timout = 5", "task.toml, line 2: 'timout' is not a setting. Did you mean 'timeout'"),
        ({}, "timeout = ", "task.toml: not valid TOML"),
        ({}, "timeout =\xa05", "no-break spaces"),
        ({}, "tags = " + "[" * 5000, "task.toml: not valid TOML"),
        ({}, "\ntimeout = true", "line 3: 'timeout' must be a number"),
        ({}, "python = 3.10", "'python' must be text in quotes"),
        ({}, 'requirements = "pytest"', "must be a list"),
        ({}, 'requirements = ["-e ."]', "takes packages"),
        ({}, 'image = "a"\nrequirements = ["b"]', "brings its own Python"),
        ({}, "setup = 3", "'setup' must be text"),
        ({}, 'env = "A=b"', "'env' must be a table"),
        ({}, "env = { A = true }", "text in quotes for the variable 'A'"),
        ({}, '[env]\nA = "b"\ntimeout = 5', "line 4: 'timeout' stands below"),
        ({}, 'repository = "."', "needs 'commit' too"),
        ({}, 'repository = "."\ncommit = "main"', "must be a full hash"),
        ({}, START, "both a repository and"),
        ({"files/calc.py": None}, "", "neither a repository nor"),
        ({"task.toml": ""}, "", "command that runs the hidden tests is missing"),
        ({"task.toml": None}, "", "has no task.toml"),
        ({"hidden/tests/test_calc.py": None}, "", "has no hidden"),
        ({"prompt.md": "\n"}, "", "prompt.md is empty"),
        ({"reference.patch": "x = 1"}, "", "is not a patch"),
    ],
)
def test_mistakes_are_named(tmp_path, changes, settings, message):
    write_task(tmp_path / "a", changes, settings)
    with pytest.raises(InputError, match=message):
        read_task(tmp_path)


def test_which_folders_are_tasks(tmp_path):
    for folder, message in [(None, "needs a folder"), (tmp_path, "holds no task"), (tmp_path / "no", "Cannot read")]:
        with pytest.raises(InputError, match=message):
            read_task(folder)
    for name in ("b", "a", "_later", ".draft"):
        write_task(tmp_path / name)
    assert [task.id for task in load_benchmark("tasks", tmp_path).tasks()] == ["a", "b"]
