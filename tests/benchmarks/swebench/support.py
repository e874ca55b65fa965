"""A made-up project, with rows and patches for it."""

import difflib
import json

IMAGE = "localhost/sweb.eval.x86_64.acme_1776_calc-7:latest"
INSTANCE = "acme__calc-7"

# It reports as pytest does, and starts a hundred times faster.
RUNNER = """
import glob, os, runpy, sys
sys.path.insert(0, ".")
report = runpy.run_path("conftest.py")["report"] if os.path.exists("conftest.py") else lambda status: status
statuses = []
for path in sorted(glob.glob("tests/test_*.py")):
    for name, test in runpy.run_path(path).items():
        if name.startswith("test_"):
            statuses.append(report("PASSED" if test() else "FAILED"))
            print(statuses[-1], f"{path}::{name}")
sys.exit("FAILED" in statuses)
"""
CALC = "def double(x):\n    return x + 2\n\n\ndef half(x):\n    return x / 2\n\n\n# The end.\n"
FIXED = CALC.replace("x + 2", "x * 2")
OLD_TESTS = "import calc\ndef test_half(): return calc.half(4) == 2\n"
NEW_TESTS = "import calc\ndef test_double(): return calc.double(5) == 10\n"
FILES = {
    ".gitignore": "*.log\n*.egg-info\n",
    "bin/test": RUNNER,
    "calc.py": CALC,
    "kept.log": "It is tracked, though ignored.\n",
    "pkg/__init__.py": "",
    "pkg/test/client.py": "old\n",
    "setup.cfg": "old\n",
    "tests/test_old.py": OLD_TESTS,
    "tox.ini": "committed\n",
}
# It passes only if the tree is as the image's build left it.
BUILT = "def test_built(): return open('tox.ini').read() + open('build/lib').read() == 'edited\\nbuilt\\n'\n"
TO_FIX = "tests/test_new.py::test_double"
TO_KEEP = ["tests/test_old.py::test_half", "tests/test_old.py::test_built"]


def diff(path, old, new):
    """A patch of one file. None stands for no file."""
    names = [f"{side}/{path}" if text is not None else "/dev/null" for side, text in [("a", old), ("b", new)]]
    mode = "new file mode 100644\n" if old is None else "deleted file mode 100644\n" if new is None else ""
    hunks = difflib.unified_diff((old or "").splitlines(True), (new or "").splitlines(True), *names)
    return f"diff --git a/{path} b/{path}\n{mode}{''.join(hunks)}"


FIX = diff("calc.py", CALC, FIXED)
TEST_PATCH = diff("tests/test_new.py", None, NEW_TESTS)
TEST_PATCH += diff("tests/test_old.py", OLD_TESTS, OLD_TESTS + BUILT)


def row(instance=INSTANCE, commit="a" * 40, test_patch=TEST_PATCH, before="", **changes):
    """A row whose script has the official ones' steps. As in those, its checkout names a new file, and so fails."""
    checkout = f"git checkout {commit} tests/test_new.py tests/test_old.py"
    script = ["#!/bin/bash", "set -uxo pipefail", "source /opt/miniconda3/bin/activate", "conda activate testbed"]
    script += [f"git diff {commit}", before, checkout, f"git apply -v - <<'EOF_1'\n{test_patch}\nEOF_1"]
    script += [": '>>>>> Start Test Output'", "python -S bin/test", ": '>>>>> End Test Output'", checkout]
    return {
        "instance_id": instance,
        "repo": "acme/calc",
        "base_commit": commit,
        "problem_statement": "double(5) gives 7.",
        "hints_text": "Multiply.",
        "patch": FIX,
        "test_patch": test_patch,
        "FAIL_TO_PASS": json.dumps([TO_FIX]),
        "PASS_TO_PASS": json.dumps(TO_KEEP),
        "image": IMAGE,
        "eval_script": "\n".join(script) + "\n",
        "log_parser": "parse_log_pytest",
        "eval_type": "pass_and_fail",
        **changes,
    }


def prediction(patch, instance=INSTANCE):
    return {"instance_id": instance, "model_name_or_path": "some/model", "model_patch": patch}
