"""Starting pytest takes longer than most of the runs that the tests make. So these are forked from a loaded parent.

A fork is a whole process, with its own folder, variables and output. Its workers and sandboxes start as usual.
"""

import atexit
import gc
import importlib
import itertools
import json
import os
import runpy
import signal
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path

import pytest

#: Plugins of other projects are left out, since pytest must be the one to import them.
_LOADED = [
    *("execnet", "jinja2", "pdb", "pydantic.fields", "pydantic.type_adapter", "pytest_agentbench.plugin.activation"),
    *(f"pytest_agentbench.benchmarks.{name}.benchmark" for name in ("bigcodebench", "distdebug", "tasks")),
]
#: Python reads the variables that begin so only when it starts.
_READ_AT_START = ("PYTHON", "LC_", "LANG", "TZ", "COVERAGE")
# Two parents take turns, so that the next run orders its sets in another way, as a new process would.
_turns = itertools.cycle(range(2))


def run(pytester, command):
    """Run a Python script as ``pytester.run`` does."""
    if threading.current_thread() is not threading.main_thread():
        return pytester.run(*command)
    parent = _parent(next(_turns), frozenset(each for each in os.environ.items() if each[0].startswith(_READ_AT_START)))
    files = [pytester.path / "stdout", pytester.path / "stderr"]
    print("running:", *command)
    print(json.dumps([command, os.getcwd(), dict(os.environ), list(map(str, files))]), file=parent.stdin, flush=True)
    child = int(parent.stdout.readline())
    try:
        status = int(parent.stdout.readline())
    except BaseException:
        os.kill(child, signal.SIGKILL)
        _parent.cache_clear()
        raise
    out, err = (file.read_text() for file in files)
    print(out)
    print(err, file=sys.stderr)
    return pytest.RunResult(status, out.splitlines(), err.splitlines(), 0)


@cache
def _parent(turn, variables):
    parent = subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(parent.communicate)
    return parent


def _serve():
    """Return only in a child, with its request."""
    for name in [*_LOADED, *(f"_pytest.{name}" for name in sys.modules["_pytest.config"].default_plugins)]:
        importlib.import_module(name)
    gc.freeze()
    for line in sys.stdin:
        if not (child := os.fork()):
            return json.loads(line)
        print(child, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


def _become(command, folder, env, files):
    for number, (path, mode) in enumerate(zip([os.devnull, *files], "rww", strict=True)):
        with open(path, mode) as file:
            os.dup2(file.fileno(), number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env, PYTHONPATH=os.pathsep.join(filter(None, [folder, env.get("PYTHONPATH")])))
    sys.argv[:], sys.path[:0] = command, [str(Path(command[0]).parent), folder]
    runpy.run_path(command[0], run_name="__main__")


if __name__ == "__main__":
    del sys.path[0]
    _become(*_serve())
