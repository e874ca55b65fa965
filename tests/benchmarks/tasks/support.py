import os
import subprocess
from contextlib import closing

from pytest_agentbench import load_benchmark
from pytest_agentbench.benchmarks.tasks import grader
from pytest_agentbench.benchmarks.tasks.checkout import TaskWorkspace

BUGGY = "def double(x):\n    return x + 2\n"
FIX = "--- a/calc.py\n+++ b/calc.py\n@@ -1,2 +1,2 @@\n def double(x):\n-    return x + 2\n+    return x * 2\n"
CHECK = """\
import unittest, calc
class Double(unittest.TestCase):
    def test_three(self):
        self.assertEqual(calc.double(3), 6)
"""
COMMAND = "python3 -m unittest discover -s tests"
TASK = {
    "task.toml": f'command = "{COMMAND}"\n',
    "prompt.md": "Doubling 3 gives 5.\nIt should give 6.\n",
    "reference.patch": FIX,
    "files/calc.py": BUGGY,
    "hidden/tests/test_calc.py": CHECK,
}


def write_files(folder, files):
    for name, content in files.items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def write_task(folder, changes=(), settings=""):
    """A sound task, but for these changes. None leaves a file out."""
    return write_files(folder, {**TASK, "task.toml": TASK["task.toml"] + settings, **dict(changes)})


def read_task(folder):
    (task,) = load_benchmark("tasks", folder).tasks()
    return task


def grade_patch(task, patch, runtime):
    workspace = TaskWorkspace(task, runtime)
    with closing(workspace._handle):
        return grader.grade_patch(task, patch, workspace)


def git(folder, *arguments, stdin=None):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-C", folder, "-c", "user.name=A", "-c", "user.email=a@example.invalid", *arguments]
    return subprocess.run(command, env=env, input=stdin, capture_output=True, check=True).stdout.decode().strip()


def commit(folder, files, message="Change"):
    git(write_files(folder, files), "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message)
    return git(folder, "rev-parse", "HEAD")
