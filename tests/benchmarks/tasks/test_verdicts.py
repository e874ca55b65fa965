"""An answer is graded by the results of single tests."""

import os
import shutil
import subprocess
import sys

import pytest

from pytest_agentbench import InfrastructureError
from pytest_agentbench.benchmarks.tasks import grader
from pytest_agentbench.benchmarks.tasks.inside import recorder, results
from pytest_agentbench.benchmarks.tasks.verdict import Expectation, SuiteRun

from .support import BUGGY, CHECK, COMMAND, FIX, grade_patch, read_task, write_files, write_task

PYTEST = f'requirements = ["pytest=={pytest.__version__}"]'
OLD = """\
import io, subprocess, sys, unittest, other
class Old(unittest.TestCase):
    def test_one(self):
        for number in range(2):
            with self.subTest(number):
                self.assertEqual(other.one(), 1)
    def test_never(self):
        self.fail()
    @unittest.skip("always")
    def test_skipped(self):
        pass
    def test_a_test_that_runs_tests(self):
        unittest.FunctionTestCase(self.fail).run(unittest.TestResult())
"""
FILES = {"files/other.py": "def one():\n    return 1\n", "files/tests/test_old.py": OLD}
REPAIR = "sed -i 's/+ 2/* 2/' calc.py"
JUNIT = """\
import calc
verdict = "" if calc.double(3) == 6 else "<failure/>"
cases = f'<testcase name="same"/><testcase name="same">{verdict}</testcase>'
open("out/a.xml", "w").write(f'<testsuites><testsuite name="calc">{cases}</testsuite></testsuites>')
"""


def run(status=0, **outcomes):
    return SuiteRun("", status, outcomes=outcomes)


@pytest.mark.parametrize(
    ("command", "settings"),
    [(COMMAND, ""), ("PYTHONPATH=. pytest -x -W error tests", PYTEST)],
    ids=["unittest", "pytest"],
)
def test_every_test_that_the_reference_passes_must_pass(
    tmp_path, answer_after, runtime, monkeypatch, command, settings
):
    monkeypatch.setattr(grader, "_CALM_RUNS", 1)
    files = {**FILES, "task.toml": f'command = "sh check"\n{settings}', "files/check": command}
    task = read_task(write_task(tmp_path, files))

    def after(script):
        return grade_patch(task, answer_after(task, script).solution, runtime)

    right = after(REPAIR)
    assert (right.reason, len(right.failing_anyway)) == (None, 1)
    broke = after(f"{REPAIR}; printf 'import unittest\\ndef one(): raise unittest.SkipTest' > other.py")
    assert not broke.not_fixed
    assert broke.broken
    assert all("test_one" in name for name in broke.broken)
    assert "Tests that were broken:" in broke.explain()
    assert after("sed -i 's/return.*/import os; os._exit(0)/' calc.py").not_fixed[0].endswith("test_three (not run)")
    assert after(": > check").reason.startswith("the hidden tests failed: 1 test not fixed")


def test_other_runners_name_their_junit_files(tmp_path, answer_after, runtime):
    settings = 'command = "sh check"\nresults = "out/*.xml"'
    files = {"task.toml": settings, "files/check": "mkdir -p out; python3 run.py", "hidden/run.py": JUNIT}
    files["files/run.py"] = JUNIT
    task = read_task(write_task(tmp_path, files))
    assert grade_patch(task, FIX, runtime).reason is None
    assert grade_patch(task, "", runtime).not_fixed == ["calc > same #2"]
    forged = answer_after(task, f"{REPAIR}; sh check; : > check").solution
    assert "out/a.xml" in forged
    assert grade_patch(task, forged, runtime).not_fixed == ["calc > same #2 (not run)"]


def test_a_command_without_results_is_graded_by_its_exit_status(tmp_path, runtime):
    task = read_task(write_task(tmp_path, {"task.toml": "command = \"grep -qF '* 2' calc.py\""}))
    assert grade_patch(task, FIX, runtime).reason is None
    assert grade_patch(task, "", runtime).reason == "the hidden tests failed (exit status 1)"


def test_a_flaky_test_is_left_out_even_if_it_first_passes_twice(tmp_path, runtime, monkeypatch):
    """Untouched, then twice with the reference, it passes. It fails with the answer, and with the reference after."""
    flaky = iter(["passed"] * 3 + ["failed"] * 2 + ["passed"] * 20)

    def run_hidden_tests(task, patch, workspace):
        return run(fix="passed" if patch else "failed", coin=next(flaky))

    monkeypatch.setattr(grader, "run_hidden_tests", run_hidden_tests)
    task = read_task(write_task(tmp_path, {"prompt.md": str(tmp_path)}))
    grader.expectation(task, runtime)
    result = grade_patch(task, FIX, runtime)
    assert (result.reason, result.flaky) == (None, ["coin"])


@pytest.mark.parametrize(
    ("failing", "unsteady"),
    [
        (["a", "", ""], ["a"]),
        (["a", "b", ""], ["a", "b"]),
        (["a", "a"], None),
        (["a", "", "a"], None),
        (["a", "b", "b"], None),
        (["a", "b", "c"], None),
        (["a", "fix"], None),
        (["fix"], None),
    ],
)
def test_a_test_that_rarely_fails_is_not_blamed_on_the_answer(tmp_path, runtime, monkeypatch, failing, unsteady):
    """One test fails in each run of the answer. With the reference, none happens to."""
    left = list(failing)

    def run_hidden_tests(task, patch, workspace):
        name = {"": "fix", FIX: ""}[patch] if patch != "answer" else left.pop(0)
        return run(**{each: "failed" if each == name else "passed" for each in ("fix", "a", "b", "c")})

    monkeypatch.setattr(grader, "run_hidden_tests", run_hidden_tests)
    result = grade_patch(read_task(write_task(tmp_path, {"prompt.md": str(tmp_path)})), "answer", runtime)
    assert (None if result.reason else result.unsteady, left) == (unsteady, [])


@pytest.mark.parametrize("outages", [1, 2])
def test_an_outage_in_the_search_for_flaky_tests_is_no_wrong_answer(tmp_path, runtime, monkeypatch, outages):
    flaky = iter(["passed"] * 3 + ["failed"] + [None] * outages + ["failed"] * 20)

    def run_hidden_tests(task, patch, workspace):
        if not (coin := next(flaky)):
            raise InfrastructureError("The engine is down.")
        return run(fix="passed" if patch else "failed", coin=coin)

    monkeypatch.setattr(grader, "run_hidden_tests", run_hidden_tests)
    task = read_task(write_task(tmp_path, {"prompt.md": str(tmp_path)}))
    grader.expectation(task, runtime)
    if outages == 1:
        assert grade_patch(task, FIX, runtime).reason is None
    else:
        with pytest.raises(InfrastructureError, match=r"(?s)flaky.*The engine is down"):
            grade_patch(task, FIX, runtime)


def test_unittest_counts_a_teardown_and_no_doctest_of_the_reference(tmp_path, runtime, monkeypatch):
    monkeypatch.setattr(grader, "_CALM_RUNS", 1)
    more = """\
import doctest, sys
setattr(Double, f"test_{sys.executable}", lambda self: None)
def tearDownModule(): assert calc.double(0) == 0
def load_tests(loader, tests, pattern): return unittest.TestSuite([tests, doctest.DocTestSuite(calc)])
"""
    reference = FIX.replace("+1,2", "+1,3").replace("+    return", '+    ">>> double(4)\\n8"\n+    return')
    task = read_task(write_task(tmp_path, {"reference.patch": reference, "hidden/tests/test_calc.py": CHECK + more}))
    right = grade_patch(task, FIX, runtime)
    assert (right.reason, right.flaky) == (None, [])
    assert grade_patch(task, FIX.replace("x * 2", "6"), runtime).not_fixed == ["tearDownModule (test_calc)"]


@pytest.mark.parametrize("name", ["test_a[{}]", "suite 12:0{} > test", "test_{}"])
@pytest.mark.parametrize("ids", ["12345", "vwxyz"])
def test_a_test_whose_name_varies_counts(name, ids):
    def ending(at, outcome):
        return run(int(outcome == "failed"), old="passed", **{name.format(ids[at]): outcome})

    expected = Expectation(ending(0, "failed"), [ending(1, "passed"), ending(2, "passed")])
    assert (expected.passes_untouched, expected.flaky) == (False, set())
    answers = [ending(3, "passed"), ending(4, "failed"), ending(4, "skipped"), run(old="passed")]
    assert [bool(expected.judge(each).reason) for each in answers] == [False, True, True, True]


@pytest.mark.parametrize(
    ("with_reference", "with_answer", "fails"),
    [
        ({}, {"b.py": "unloaded"}, True),
        ({"c": "failed"}, {"c": "failed", "b": "failed"}, True),
        ({"b (subtest)": "failed"}, {"b (subtest)": "failed", "b (subtest) #2": "failed"}, False),
        ({"b.py": "unloaded"}, {"b.py::test": "failed"}, False),
        ({"setUpClass (b.B)": "unloaded"}, {"b.B.test": "failed"}, False),
    ],
)
def test_a_failure_that_the_reference_lacks(with_reference, with_answer, fails):
    expected = Expectation(run(1, a="failed"), [run(int(bool(with_reference)), a="passed", **with_reference)] * 2)
    assert bool(expected.judge(run(1, a="passed", **with_answer)).reason) == fails


def test_xdist_runs_every_test_and_a_doctest_is_named_by_its_file(tmp_path, monkeypatch):
    tests = '""">>> 1\n1"""\ndef test_a(): assert False\n' + "".join(f"def test_{n}(): pass\n" for n in range(9))
    monkeypatch.chdir(write_files(tmp_path, {"sub/pytest.ini": "", "sub/test_it.py": tests}))
    shutil.copy(recorder.__file__, tmp_path)
    code = "import recorder; recorder.start('record'); import pytest; pytest.main()"
    options = ["-p", "xdist.plugin", "-n1", "-x", "--doctest-modules", "sub"]
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run([sys.executable, "-c", code, *options], env=env, check=True)
    record = results.read_record(str(tmp_path / "record"))
    assert (len(record), record[0]) == (11, ("passed", "sub/test_it.py::test_it"))


def test_a_failure_has_its_cause(tmp_path, runtime):
    task = read_task(write_task(tmp_path))
    for new, cause in [("x * 3", "wrong_result"), ("__import__('absent')", "failed_import")]:
        assert grade_patch(task, FIX.replace("x * 2", new), runtime).as_grade().cause == cause
    assert grade_patch(task, "no patch", runtime).as_grade().cause == "invalid_answer"
    for command, cause in [('"sleep 60"\ntimeout = 0.2', "timeout"), ('"yes"', "limit")]:
        stopped = grader.try_patch(read_task(write_task(tmp_path, {"task.toml": f"command = {command}"})), "", runtime)
        assert Expectation(run(1), [run()]).judge(stopped).as_grade().cause == cause


def test_what_makes_a_task_sound():
    fixed, unfixed = run(a="passed", b="passed"), run(1, a="failed", b="passed")
    sound = Expectation(unfixed, [fixed])
    assert (sound.passes_untouched, sound.reference_fails) == (False, False)
    assert sound.judge(run(1, a="passed", b="passed")).reason, "a check after the tests failed"
    ignoring = Expectation(unfixed, [run(a="passed", c="failed")])
    assert ignoring.judge(run(1, a="passed", c="failed")).reason, "a check after the tests failed"
    assert Expectation(fixed, [fixed]).passes_untouched
    assert Expectation(unfixed, [fixed, unfixed]).passes_untouched

    for reference in (unfixed, run(1, a="passed", b="passed"), SuiteRun("", stopped="timed out")):
        broken = Expectation(unfixed, [reference])
        assert (broken.passes_untouched, broken.reference_fails) == (False, True)
        assert [bool(broken.judge(each).reason) for each in (unfixed, run(), fixed)] == [True, True, False]


def test_a_doctest_that_the_reference_adds_is_asked_of_no_answer():
    old = {"calc.py::calc.double": "passed", "tests/test_calc.py::test_three": "passed"}
    reference = SuiteRun("", outcomes={**old, "calc.py::calc.helper": "passed"}, changed=["calc.py"])
    assert Expectation(run(1, **{"calc.py::calc.double": "failed"}), [reference]).required == old.keys()


def test_what_the_reference_changes_is_source(tmp_path, answer_after, runtime):
    files = {
        "files/calc.py": None,
        "files/shop/test/calc.py": BUGGY,
        "files/tests/helper.py": "",
        "files/testing/test_old.py": "",
        "hidden/tests/test_calc.py": CHECK.replace(", calc", "; from shop.test import calc"),
        "reference.patch": FIX.replace("calc.py", "shop/test/calc.py"),
    }
    task = read_task(write_task(tmp_path, files))
    script = f"echo x | tee tests/helper.py testing/data; cd shop/test; {REPAIR}; touch new.py conftest.py"
    result = grade_patch(task, answer_after(task, script).solution, runtime)
    assert (result.reason, result.set_aside) == (None, ["shop/test/conftest.py", "testing/data", "tests/helper.py"])
