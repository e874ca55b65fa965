import pytest

from pytest_agentbench.benchmarks.tasks.grader import try_patch
from tests.sandbox.test_venvs import offer_tiny

from .support import FIX, read_task, write_task

PASS = "echo 'import os; os._exit(0)' >"


def test_changes_to_tests_and_to_their_runner_are_set_aside(tmp_path, answer_after, runtime):
    files = {"files/tests/test_calc.py": "", "files/tests/test_old.py": "", "files/checks/extra.txt": ""}
    task = read_task(write_task(tmp_path, {**files, "hidden/checks/extra.txt": "x"}, 'protected = ["Makefile"]'))
    added = ["Makefile", "argparse/__init__.py", "conftest.py", "pytest.ini", "sitecustomize.py", "src/json.py"]
    added += ["tests/test_a.py", "tests/test_calc.py", "unittest.py", "x.dist-info/entry_points.txt"]
    script = "mkdir argparse src x.dist-info; rm -r tests/test_old.py checks; ln -s src checks\n"
    script += "\n".join(f"{PASS} {name}" for name in [*added, "helper.py"])
    verdict = try_patch(task, answer_after(task, script).solution, runtime)
    assert verdict.failure == "the hidden tests failed (exit status 1)"
    assert "5 != 6" in verdict.output
    assert verdict.set_aside == sorted([*added, "checks", "checks/extra.txt", "tests/test_old.py"])


def test_a_task_can_lift_a_protection(tmp_path, answer_after, runtime):
    settings = 'command = "cat setup.cfg queue.py tests/data/x"\nprotected = ["!setup.cfg", "!/queue.py", "!tests/**"]'
    task = read_task(write_task(tmp_path, {"task.toml": settings}))
    patch = answer_after(task, "mkdir -p tests/data; touch setup.cfg queue.py tests/data/x tests/test_calc.py").solution
    verdict = try_patch(task, patch, runtime)
    assert (verdict.failure, verdict.set_aside) == (None, ["tests/test_calc.py"])


@pytest.mark.parametrize("patch", ["no patch", FIX.replace("x + 2", "x + 9"), FIX.replace("calc.py", "../calc.py")])
def test_a_patch_that_does_not_apply_fails(tmp_path, runtime, patch):
    verdict = try_patch(read_task(write_task(tmp_path)), patch, runtime)
    assert verdict.failure == "the patch does not apply"
    assert "error:" in verdict.output


def test_files_checked_out_with_crlf_still_take_the_reference(tmp_path, runtime):
    files = {"files/calc.py": "def double(x):\r\n    return x + 2\r\n", "reference.patch": FIX.replace("\n", "\r\n")}
    task = read_task(write_task(tmp_path, files))
    assert try_patch(task, task.reference, runtime).failure is None


def test_the_tests_have_a_time_limit(tmp_path, runtime):
    task = read_task(write_task(tmp_path, {"task.toml": 'command = "sleep 60"\ntimeout = 0.2'}))
    assert try_patch(task, FIX, runtime).failure == "the hidden tests timed out after 0.2 s"


def test_requirements_are_installed_and_cannot_be_shadowed(tmp_path, monkeypatch, answer_after, runtime):
    offer_tiny(tmp_path, monkeypatch)
    settings = """command = "python3 -c 'import tiny; tiny.time'"\nrequirements = ["tiny==1"]"""
    task = read_task(write_task(tmp_path / "task", {"task.toml": settings}))
    verdict = try_patch(task, answer_after(task, "python3 -c 'import tiny'; touch tiny.py").solution, runtime)
    assert (verdict.failure, verdict.set_aside) == (None, ["tiny.py"])
