"""Local workers are forks of one parent, and nothing of the user's can tell."""

import json
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")

#: Each worker writes down what it finds. Only a fork starts with frozen objects.
LOOKING = """
import atexit, gc, json, random, signal, stat, sys, threading

worker = os.environ.get("PYTEST_XDIST_WORKER")
os.environ.setdefault("CONTROLLER", str(os.getpid()))
if worker:
    seen = {
        "is_fork": gc.get_freeze_count() > 1000,
        "has_numbers": "numbers_library" in sys.modules,
        "random": [sys.modules[name].random() for name in ("random", "numpy.random") if name in sys.modules],
        "same": {
            "is_the_controllers_child": os.getppid() == int(os.environ["CONTROLLER"]),
            "variables": sorted(set(os.environ) - {"AGENTBENCH_FORK"}),
            "start": [sys.argv, sys.orig_argv, sys.path, str(sys.flags), os.getcwd(), dir(sys.modules["__main__"])],
            "signals": [str(signal.getsignal(number)) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD)],
            "threads": [len(os.listdir("/proc/self/task")), threading.current_thread() is threading.main_thread()],
            "descriptors": sorted(stat.S_IFMT(entry.stat().st_mode) for entry in os.scandir("/proc/self/fd")),
            "garbage": [gc.isenabled(), gc.get_threshold()],
        },
    }
    unflushed = open(f"{worker}.json", "w")
    atexit.register(lambda: json.dump(seen, unflushed))

@pytest.fixture
def rewritten():
    with pytest.raises(AssertionError, match="assert 1 == 2"):
        assert int("1") == 2
"""


@pytest.fixture
def look(project):
    project.reverse(LOOKING)
    project.write("test_plain.py", "def test_asserts(rewritten): pass")

    def run(*options, results="out"):
        result = project.run("--agent=oracle", "-Werror", "-Wignore::ResourceWarning", *options, results=results)
        result.assert_outcomes(passed=3)
        return result, [json.loads((project.path / f"gw{number}.json").read_text()) for number in range(2)]

    return run


@pytest.fixture
def library(project, monkeypatch):
    """Installs a module for the project's commands."""
    monkeypatch.setenv("PYTHONPATH", str(project.path / ".hidden/site-packages"))
    return lambda name, text: project.write(f".hidden/site-packages/{name}.py", text)


def test_a_fork_finds_what_a_new_process_finds(look, monkeypatch):
    _, forks = look("-n2")
    monkeypatch.setenv("AGENTBENCH_FORK", "0")
    _, usual = look("-n2", results="usual")
    assert [each["is_fork"] for each in forks + usual] == [True, True, False, False]
    assert forks[0]["same"] == forks[1]["same"] == usual[0]["same"]
    assert forks[0]["same"]["is_the_controllers_child"]
    assert forks[0]["random"] != forks[1]["random"]


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()", "a thread was*"),
        ("import os; log = open(os.devnull)", "a file or a connection was*"),
        ("import sys; sys.setprofile(lambda *event: None)", "a tracer or a profiler*"),
        ("1 / 0", "numbers_library cannot be imported (ZeroDivisionError*"),
        ("import os; os._exit(0)", "the process that imports has ended"),
        ("input()", "numbers_library cannot be imported (EOFError*"),
        ("with open('prompt.md') as file: PROMPT = file.read()", "*prompt.md is read on import, and is not part of*"),
    ],
    ids=["thread", "file", "profiler", "exception", "exit", "input", "prompt"],
)
def test_a_parent_that_is_unfit_is_not_forked(project, look, library, code, reason):
    project.write("prompt.md", "Be brief.")
    library("numbers_library", code)
    result, workers = look("-n2", "--agentbench-preload=numbers_library")
    assert not any(each["is_fork"] for each in workers)
    result.stdout.fnmatch_lines([f"*Each worker starts by itself, because {reason}. Check --agentbench-preload."])


def test_a_thread_from_sitecustomize_is_not_lost_in_a_fork(look, library):
    library("sitecustomize", "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()")
    result, workers = look("-n2")
    assert not any(each["is_fork"] for each in workers)
    result.stdout.no_fnmatch_line("*starts by itself*")


def test_a_library_is_preloaded_once(project, look, library):
    library("numbers_library", "with open('imports', 'a') as file: file.write('x')")
    _, workers = look("-n2", "-oagentbench_preload=numbers_library")
    assert all(each["is_fork"] and each["has_numbers"] for each in workers)
    assert (project.path / "imports").read_text() == "x"


def test_each_fork_has_its_own_random_numbers_from_numpy(look, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    _, workers = look("-n2", "--agentbench-preload=numpy.random")
    assert all(each["is_fork"] for each in workers)
    assert len({*workers[0]["random"], *workers[1]["random"]}) == 4


@pytest.mark.parametrize("name", ["numbers_library", "namespace.numbers_library"])
def test_the_projects_own_code_is_not_preloaded(project, look, monkeypatch, name):
    monkeypatch.setenv("PYTHONPATH", str(project.path))
    project.write(f"{name.replace('.', '/')}.py", "")
    result, workers = look("-n2", f"--agentbench-preload={name}")
    assert not any(each["is_fork"] for each in workers)
    result.stdout.fnmatch_lines(["*numbers_library.py is read on import, and is not part of an installed library*"])


def test_a_module_of_the_project_is_not_replaced_by_its_namesake(project, look):
    project.write("own/wrapt.py", "MINE = True")
    project.reverse(f"{LOOKING}\nsys.path.insert(0, 'own')\nfrom wrapt import MINE")
    assert not any(each["is_fork"] for each in look("-n2")[1])


def test_workers_that_are_given_other_variables_start_as_usual(project, look):
    assert not any(each["is_fork"] for each in look("-d", "--tx=2*popen//env:SOME=thing")[1])
    project.reverse(f"{LOOKING}\ndef pytest_configure_node(node): os.environ['AFTER'] = node.gateway.id")
    _, workers = look("-n2", results="changed")
    assert [(each["is_fork"], "AFTER" in each["same"]["variables"]) for each in workers] == [
        (True, False),
        (False, True),
    ]
