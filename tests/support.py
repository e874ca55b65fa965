import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

from . import forking

ROOT = Path(__file__).parent.parent
SAMPLES = "bigcodebench-samples"
INCIDENTS = "distdebug-samples"
#: The pytest plugins that come with libraries that we install.
OTHER_PLUGINS = ("anyio", "huggingface_hub", "hypothesispytest", "langsmith_plugin", "platformdirs")
#: Marks a test that takes too long for CI.
opt_in = pytest.mark.skipif(not os.environ.get("AGENTBENCH_TEST_WHOLE"), reason="set AGENTBENCH_TEST_WHOLE=1 to run it")

#: An agent that notes each call, and is right about the median only.
COUNTING_AGENT = """
def my_agent(problem, workspace):
    with open("calls", "a") as file:
        file.write(problem.prompt.splitlines()[1] + "\\n")
    return "import statistics\\ndef task_func(*x): return statistics.median(*x)"
"""

#: A conftest that swaps the 3 GB of libraries for none, to run small datasets of our own under the real names.
WITHOUT_LIBRARIES = """
from pytest_agentbench.benchmarks.bigcodebench import environment
environment.official_recipe = environment.Recipe
"""

#: A conftest with a benchmark that needs no sandbox. The right answer to a task is its id, backwards.
REVERSE = """
import os, pytest
from pytest_agentbench import Benchmark, Task

class Reverse(Benchmark):
    name = "reverse"
    answer_file = "solution.py"
    def tasks(self):
        return [Task(id=word, prompt=word) for word in os.environ.get("WORDS", "stressed drawer").split()]
    def reference(self, task):
        return task.id[::-1]
    def grade(self, task, solution, workspace):
        return solution.strip() == task.id[::-1]

def pytest_agentbench_benchmarks():
    return [Reverse]
"""


def unavailable(reason):
    """CI installs everything, so there a missing tool is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def record(task_id="Own/1", **changes):
    """A task of our own, as a row of the dataset."""
    return {
        "task_id": task_id,
        "instruct_prompt": "Double a number.",
        "complete_prompt": 'import math\ndef task_func(x):\n    """Double x."""\n',
        "code_prompt": "import math\ndef task_func(x):\n",
        "canonical_solution": "    return 2 * x\n",
        "test": "import unittest\nclass TestCases(unittest.TestCase):\n"
        "    def test_two(self):\n        self.assertEqual(task_func(2), 4)\n",
        "entry_point": "task_func",
        "libs": "['math']",
        **changes,
    }


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)


def running(word):
    """The live processes that have this word in their command line."""
    return [each for each in psutil.process_iter(["cmdline"]) if word in " ".join(each.info["cmdline"] or [])]


def counts(**nonzero):
    return {"passed": 0, "failed": 0, "error": 0, "excluded": 0, "unrun": 0, **nonzero}


class Project:
    """A user's folder, in which commands run as real processes."""

    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path
        #: What ``run`` and ``start`` take unless an option names a benchmark.
        self.defaults = [f"-oagentbench_benchmarks={SAMPLES}"]

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def dataset(self, *rows, name="bigcodebench"):
        """The option that runs these tasks."""
        self.write("conftest.py", WITHOUT_LIBRARIES)
        write_jsonl(self.path / "tasks.jsonl", rows)
        return f"--agentbench={name}:tasks.jsonl"

    def reverse(self, changes=""):
        """Make ``REVERSE`` the benchmark that runs, with these lines added to its conftest."""
        self.write("conftest.py", REVERSE + textwrap.dedent(changes))
        self.defaults = ["--agentbench=reverse"]

    def command(self, *arguments):
        # Not `python -m pytest`, which would put the folder on the path for us. Other plugins only cost time.
        others = [f"-pno:{name}" for name in OTHER_PLUGINS]
        return [str(Path(sys.executable).with_name("pytest")), *others, *map(str, arguments)]

    def pytest(self, *arguments):
        command = self.command(*arguments)
        is_active = any(each.startswith("--agent") for each in command)  # An idle plugin is tested for what it loads.
        return forking.run(self.pytester, command) if is_active else self.pytester.run(*command)

    def run(self, *arguments, results="out"):
        """Run with failures shown whole. ``--tb=auto`` gives the short ones that users see by default."""
        return self.pytest(f"--agentbench-results={results}", "--tb=long", *self.defaults, *arguments)

    def start(self, *arguments):
        command = self.command("--agentbench-results=out", *self.defaults, *arguments)
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)

    def agentbench(self, *arguments):
        return forking.run(self.pytester, [str(Path(sys.executable).with_name("agentbench")), *map(str, arguments)])

    def collected(self, *arguments):
        result = self.pytest("--co", "-q", *arguments)
        assert result.ret == 0, result.stderr.str()
        return [line for line in result.outlines if "::" in line]

    def calls(self):
        path = self.path / "calls"
        return path.read_text().splitlines() if path.exists() else []

    def summary(self, results="out"):
        return json.loads((self.path / results / "summary.json").read_text())

    def figures(self, name=SAMPLES, results="out"):
        return self.summary(results)["benchmarks"][name]

    def stored(self, task, file="attempt.json"):
        return json.loads((self.path / "out" / SAMPLES / task / "run-01" / file).read_text())

    def refused(self, result, *patterns):
        """A usage mistake exits 4, says why, and spends nothing."""
        assert result.ret == 4
        result.stderr.fnmatch_lines(list(patterns))
        assert self.calls() == []
