"""``setup`` and ``env``."""

import uuid
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler

import pytest

from pytest_agentbench import InfrastructureError, load_benchmark
from pytest_agentbench.benchmarks.tasks.checkout import TaskWorkspace
from pytest_agentbench.benchmarks.tasks.grader import try_patch
from pytest_agentbench.cli import main
from pytest_agentbench.host.cache import in_use
from pytest_agentbench.sandbox.runtime import Runtime
from tests.sandbox.test_workspace import sandbox  # noqa: F401 - A fixture.

from .support import BUGGY, FIX, commit, read_task, write_task

#: This installs the project as an editable install does, without the seconds that pip takes.
INSTALL = """\
site=$(echo $VIRTUAL_ENV/lib/*/site-packages)
echo $PWD/src > $site/calc.pth; mkdir $site/calc-1.dist-info; echo "Version: $WORD" > $site/calc-1.dist-info/METADATA
mkdir built; cp needs.txt built; echo kept > ~/tool; echo changed >> notes.md
"""
SETTINGS = """\
command = "cd /; python3 -m unittest discover -s $OLDPWD/tests"
setup = ["sh install.sh", "python3 -c 'import pip'"]
env = { WORD = "$1", PATH = "/nowhere:$PATH" }
"""
FILES = {
    "task.toml": SETTINGS,
    "files/calc.py": None,
    "files/src/calc.py": BUGGY,
    "files/install.sh": INSTALL,
    "files/needs.txt": "one\n",
    "files/notes.md": "",
    "files/docs/old.md": "",
    "reference.patch": FIX.replace("calc.py", "src/calc.py"),
}
#: A build backend of the project's own, which needs nothing from an index.
BACKEND = """\
import os, zipfile
def wheel(folder, name, text):
    with zipfile.ZipFile(f"{folder}/calc-1-py3-none-any.whl", "w") as archive:
        archive.writestr(name, text)
        archive.writestr("calc-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: calc\\nVersion: 1\\n")
        archive.writestr("calc-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        archive.writestr("calc-1.dist-info/RECORD", "")
    return "calc-1-py3-none-any.whl"
def build_wheel(folder, *_, **__): return wheel(folder, "calc.py", open("src/calc.py").read())
def build_editable(folder, *_, **__): return wheel(folder, "calc.pth", os.path.abspath("src"))
"""
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


@pytest.fixture
def open_runtime(empty_cache):
    with in_use(), ExitStack() as stack:
        yield lambda box, progress: stack.enter_context(closing(Runtime(box, progress, uuid.uuid4().hex)))


def test_the_agent_and_the_grader_get_what_setup_built(tmp_path, sandbox, open_runtime):  # noqa: F811
    runtime = open_runtime(sandbox, lambda line: None)
    files = FILES if sandbox.name != "docker" else {**FILES, "task.toml": SETTINGS.replace("import pip", "")}
    task = read_task(write_task(tmp_path / "task", files))
    workspace = TaskWorkspace(task, runtime)
    with closing(workspace._handle) as handle:
        workspace.run("sed -i 's/+ 2/* 2/' src/calc.py; echo mine >> built/needs.txt")
        code = "import calc, importlib.metadata as m; print(calc.double(3), m.version('calc'))"
        seen = workspace.run(f'cat ~/tool notes.md; cd /; python3 -c "{code}"').output
        assert seen.split() == ["kept", "changed", "6", "$1"]
        workspace.run("rm -rf .venv/lib")
        patch = load_benchmark("tasks").collect_answer(task, None, handle).solution
    assert patch.count("diff --git") == 1
    planted = try_patch(task, f"{patch}--- /dev/null\n+++ b/built/new\n@@ -0,0 +1 @@\n+x\n", runtime)
    assert (planted.outcomes, planted.set_aside) == ({"test_calc.Double.test_three": "passed"}, ["built/new"])


def test_a_build_is_shared_until_a_file_that_it_read_changes(tmp_path, runtime, open_runtime, capsys, empty_cache):
    said = []
    runtime = open_runtime(runtime.sandbox, said.append)
    slow = {"files/install.sh": f"{INSTALL}sleep 1.2"}  # By then the sandbox has measured the disk, by listing folders.
    for name, changes, needs, builds in [
        ("first", {}, "one", 1),
        ("source", {"files/src/calc.py": "", "files/docs/new.md": ""}, "one", 1),
        ("needs", {"files/needs.txt": "two\n"}, "two", 2),
    ]:
        workspace = TaskWorkspace(read_task(write_task(tmp_path / name, FILES | slow | changes)), runtime)
        with closing(workspace._handle):
            assert workspace.run("cat built/needs.txt; git status --short").output == f"{needs}\n M notes.md\n"
        assert sum(line.startswith("Running the setup") for line in said) == builds
    assert main(["cache"]) == 0
    assert capsys.readouterr().out.count("setups") == 5


@pytest.mark.parametrize(
    ("setup", "seen"),
    [
        ("git log --format=%s > out", "Start\n"),
        ("git archive HEAD calc.py | tar xO > out", BUGGY),
        ("git ls-files s > out", "s/a/one.in\n"),
        ("cat s/*/*.in > out", "1"),
    ],
)
def test_a_build_holds_nothing_of_another_commit(tmp_path, runtime, setup, seen):
    parent = commit(tmp_path / "repository", {"calc.py": BUGGY, "s/a/one.in": "1"}, "Start")
    fix = commit(tmp_path / "repository", {"calc.py": "", "s/b/two.in": "2"}, "Fix")
    assert output_at(tmp_path, fix, setup, runtime) != seen
    assert output_at(tmp_path, parent, setup, runtime) == seen


def test_a_project_that_asks_git_for_its_version_shares_its_build(tmp_path, runtime, open_runtime, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    said = []
    runtime = open_runtime(runtime.sandbox, said.append)
    backend = f"{BACKEND}os.system('git log --format=%s > out')\n"
    files = {"pyproject.toml": f"{PYPROJECT}[tool.setuptools_scm]\n", "backend.py": backend, "src/calc.py": BUGGY}
    parent = commit(tmp_path / "repository", files, "Parent")
    fix = commit(tmp_path / "repository", {"src/calc.py": ""}, "Fix")
    assert [output_at(tmp_path, each, "pip install -e .", runtime) for each in (fix, parent)] == ["Start\n"] * 2
    assert sum(line.startswith("Running the setup") for line in said) == 1


def output_at(folder, start, setup, runtime):
    """Return what the setup has written to ``out``, as an agent sees it at this commit."""
    settings = f'repository = "../repository"\ncommit = "{start}"\nsetup = "{setup}"'
    workspace = TaskWorkspace(read_task(write_task(folder / start, {"files/calc.py": None}, settings)), runtime)
    with closing(workspace._handle):
        return workspace.read("out")


def test_what_setup_does_to_a_tracked_file_is_in_every_grading_and_in_no_answer(tmp_path, runtime, answer_after):
    settings = 'command = "cat calc.py"\nsetup = "sed -i s/@V@/1.0/ calc.py"'
    reference = FIX.replace("-1,2 +1,2", "-1,3 +1,3") + ' V = "@V@"\n'
    files = {"task.toml": settings, "files/calc.py": f'{BUGGY}V = "@V@"\n', "reference.patch": reference}
    task = read_task(write_task(tmp_path, files))
    patch = answer_after(task, "sed -i 's/+ 2/* 2/' calc.py").solution
    assert "+V" not in patch
    for each in (patch, reference, FIX):
        assert try_patch(task, each, runtime).output.endswith('x * 2\nV = "1.0"\n')


def test_a_project_that_is_installed_as_a_copy_still_follows_the_workspace(tmp_path, runtime, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    settings = SETTINGS.replace("sh install.sh", "pip install .")
    files = {"task.toml": settings, "files/backend.py": BACKEND, "files/pyproject.toml": PYPROJECT}
    task = read_task(write_task(tmp_path, FILES | files))
    assert try_patch(task, task.reference, runtime).failure is None


def test_only_setup_has_the_network_and_the_settings_for_it(tmp_path, runtime, bwrap, serve, monkeypatch):
    class Index(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"downloaded")

    monkeypatch.setenv("PIP_INDEX_URL", serve(Index))
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "http://me:hunter2hunter2@127.0.0.1:9")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-planted")
    fetch = "import os, sys, urllib.request as r; print(r.urlopen(os.getenv('PIP_INDEX_URL') or sys.argv[1]).read())"

    def task_with(setup):
        settings = f'command = "cat got; env; python3 get.py {serve(Index)}"\nsetup = "{setup}"'
        return read_task(write_task(tmp_path / uuid.uuid4().hex, {"task.toml": settings, "files/get.py": fetch}))

    output = try_patch(task_with("python3 get.py > got; echo $OPENAI_API_KEY >> got"), "", runtime).output
    assert [word in output for word in ("downloaded", "refused", "hunter2", "planted")] == [True, True, False, False]
    with pytest.raises(InfrastructureError, match=r"left the password .* in got"):
        try_patch(task_with("env > got"), "", runtime)
    with pytest.raises(InfrastructureError, match=r"failed \(exit status 3\)") as failure:
        try_patch(task_with("env; exit 3"), "", runtime)
    assert "hunter2" not in str(failure.value)
