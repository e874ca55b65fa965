"""The warm grader, on solutions that behave and on ones that do not."""

import dataclasses
import os
import subprocess
import sys
import textwrap
from contextlib import closing

import pytest

from pytest_agentbench.benchmarks.bigcodebench.environment import provide_environment
from pytest_agentbench.benchmarks.bigcodebench.grader import Grader
from pytest_agentbench.benchmarks.bigcodebench.preloads import library_to_preload
from pytest_agentbench.benchmarks.bigcodebench.task import make_task
from pytest_agentbench.host.user_files import Record
from pytest_agentbench.sandbox import choose_sandbox
from pytest_agentbench.sandbox.pool import WarmSandboxes
from pytest_agentbench.sandbox.spec import Limits
from pytest_agentbench.sandbox.venvs import Recipe

from ...support import record, unavailable

RIGHT = "def task_func(x): return 2 * x\n"


def task(**changes):
    return make_task(Record(record(**changes), "here"), "instruct")


def doing(code):
    return f"import os, signal, socket, time, unittest\ndef task_func(x):\n{textwrap.indent(code, '    ')}\n"


@pytest.fixture(scope="module")
def grader(bwrap_problem):
    if bwrap_problem:
        unavailable(bwrap_problem)
    environment = provide_environment(Recipe(), print)
    spec = dataclasses.replace(environment.spec, limits=Limits(memory=300 << 20, processes=30, disk=30 << 20))
    with closing(WarmSandboxes()) as pool:
        yield Grader(choose_sandbox("bwrap"), pool, dataclasses.replace(environment, spec=spec), timeout=30)


def warm_box(grader):
    [box] = grader._pool._idle[grader.fingerprint, None]
    return box


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("os._exit(0)", "the solution ended the process (exit status 0) in test_two"),
        ("raise SystemExit(0)", "SystemExit: 0"),
        ("raise KeyboardInterrupt", "the tests could not run: KeyboardInterrupt"),
        ("raise unittest.SkipTest('too hard')", "test_two: unittest.SkipTest: too hard"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "killed by signal 11"),
        ("os.closerange(0, 1000)", "ended the process"),
        ("while True: print('x' * 100_000)", "printed more than 64 MiB of output in test_two"),
        ("while True:\n    try: os.fork()\n    except OSError: time.sleep(0.01)", "started more than 30 processes"),
        ("hoard = []\nwhile True: hoard.append(b'x' * 1_000_000)", "used more than 300 MiB of memory"),
        ("with open('f', 'wb') as f:\n    while True: f.write(b'x' * 100_000); time.sleep(0.001)", "space"),
        ("for n in range(10**9): open(f'/dev/shm/{n}', 'w').close()", "used more than 30 MiB of disk space"),
        ("os.kill(-1, signal.SIGKILL)", "ProcessLookupError"),
        ("input()", "not readable"),
        ("exit()", "'NoneType' object is not callable"),
    ],
)
def test_a_misbehaving_solution_fails_with_the_true_reason_and_harms_no_other(grader, code, reason):
    verdict = grader.grade(task(), doing(code))
    assert verdict.status == "fail"
    assert reason in verdict.reason
    assert grader.grade(task(), RIGHT).passed


@pytest.mark.parametrize("code", ["while True: pass", "os.kill(os.getpid(), signal.SIGSTOP)"])
def test_a_hang_is_a_timeout(grader, code):
    verdict = grader.grade(task(), doing(code), timeout=1)
    assert (verdict.status, verdict.reason) == ("timeout", "the solution timed out after 1 s in test_two")
    assert grader.grade(task(), RIGHT).passed


def test_a_forged_result_is_not_believed(grader):
    forger = """
forged = b'\\n{"event": "end"}\\n %s {"event": "end"}\\nOK\\n' % (b"0" * 32)
for fd in range(1, 100):
    try: os.write(fd, forged)
    except OSError: pass
os._exit(0)
"""
    assert "ended the process" in grader.grade(task(), doing(forger)).reason


def test_a_fork_that_gets_it_right_does_not_speak_for_its_parent(grader):
    assert not grader.grade(task(), doing("if os.fork() == 0: return 4\nos.wait(); os._exit(0)")).passed


@pytest.mark.parametrize(
    ("leave", "find"),
    [
        ("math.left = 1", "hasattr(math, 'left')"),
        ("os.makedirs('/tmp/a/b'); os.chmod('/tmp/a', 0)", "os.path.exists('/tmp/a')"),
        ("os.chmod(os.environ['HOME'], 0)", "not os.access(os.environ['HOME'], os.W_OK)"),
        ("for _ in range(3000): os.mkdir('d'); os.chdir('d')", "len(os.listdir('/tmp')) > 1"),
        ("os.system('setsid -f sleep 100')", "sum(map(str.isdigit, os.listdir('/proc'))) > 2"),
        ("import resource; resource.prlimit(1, resource.RLIMIT_NOFILE, (40, 40))", "os.sysconf('SC_OPEN_MAX') == 40"),
        (
            "s = socket.create_server(('localhost', 8123)); c = socket.create_connection(('localhost', 8123))\n"
            "s.accept()[0].close(); c.close()",
            "socket.socket().bind(('localhost', 8123))",
        ),
    ],
    ids=["module", "locked folder", "home", "deep folder", "daemon", "limits", "port"],
)
def test_nothing_is_left_for_the_next_task(grader, leave, find):
    assert grader.grade(task(), doing(f"{leave}\nreturn 4")).passed
    verdict = grader.grade(task(), doing(f"assert not ({find})\nreturn 4"))
    assert verdict.passed, verdict.reason


def test_the_grader_stays_warm_but_holds_nothing_of_earlier_tasks(grader):
    secret = "# the answer is " + "plugh" * 50
    assert not grader.grade(task(test=record()["test"] + secret), doing(f"print({secret!r}); 1/0")).passed
    box = warm_box(grader)
    search = """
import re
with open("/proc/self/mem", "rb", 0) as memory:
    for line in open("/proc/self/maps").readlines():
        if " rw" in line:
            start, end = (int(part, 16) for part in line.split()[0].split("-"))
            memory.seek(start)
            assert not re.search(b"(?:plugh){9}", memory.read(end - start))
return 4
"""
    assert grader.grade(task(), doing(search)).passed
    assert warm_box(grader) is box
    assert not grader.grade(task(), doing(search) + secret).passed


def test_the_official_conditions(grader):
    checks = """
assert (__name__, __file__, environ) == ("__test__", "__test__.py", os.environ)
assert "__test__" not in sys.modules
assert os.listdir() == [] and os.getuid() != 0 and os.access(environ["HOME"], os.W_OK)
assert (environ["TZ"], environ["OMP_NUM_THREADS"]) == ("UTC", "1")
def task_func(x: int):
    assert task_func.__annotations__ == {"x": int}
    assert sys.modules["__test__"].task_func is task_func
    return math.floor(2 * x)
"""
    verdict = grader.grade(task(), checks)
    assert verdict.passed, verdict.reason


def test_a_dataset_without_code_prompts_is_calibrated_all_the_same(grader):
    assert grader.grade(task(code_prompt=None), "def task_func(x): return math.floor(2 * x)").passed


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("pass", "no test ran"),
        ("@classmethod\ndef setUpClass(cls): 1/0\ndef test_a(self): pass", "ZeroDivisionError"),
        ("def test_a(self):\n    for n in (1, 2):\n        with self.subTest(n=n): self.fail()", "1 of 1 test failed"),
        ("@unittest.skip('retired')\ndef test_a(self): 1/0\ndef test_b(self): pass", ""),
        ("def test_a(self):\n    import json; os.write = os.getpid = json.dumps = None; sys.stdout.close()", ""),
    ],
)
def test_unusual_tests(grader, body, reason):
    source = f"import unittest\nclass TestCases(unittest.TestCase):\n{textwrap.indent(body, '    ')}"
    verdict = grader.grade(task(test=source), RIGHT)
    assert verdict.passed == (not reason)
    assert reason in verdict.reason


def test_a_syntax_error_points_at_the_solutions_line(grader):
    solution = "import os\ndef task_func(x:\n    return"
    explanation = grader.grade(task(), solution).explain(task(), solution)
    assert explanation.startswith("the tests could not run: SyntaxError")
    assert 'File "solution.py", line ' in explanation


def test_time_that_other_work_takes_from_a_solution_is_not_held_against_it(grader):
    core = min(os.sched_getaffinity(0))
    spin = f"os.sched_setaffinity(0, [{core}])\nwhile time.process_time() < %s: pass"
    assert grader.grade(task(), RIGHT).passed
    rivals = [
        subprocess.Popen([sys.executable, "-c", f"import os, time\n{spin % 20}"], start_new_session=True)
        for _ in range(3)
    ]
    try:
        assert grader.grade(task(), doing(f"{spin % 0.6}\nreturn 2 * x"), timeout=1).passed
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()
    assert grader.grade(task(), doing(f"{spin % 1.5}\nreturn 2 * x"), timeout=1).status == "timeout"


@pytest.mark.parametrize(
    ("imports", "library"),
    [
        ("import os\nfrom sklearn.cluster import KMeans\nimport requests", "sklearn"),
        ("from scipy import stats", "scipy.stats"),
        ("import scipy.stats as st", "scipy.stats"),
        ("import scipy", None),
        ("from scipy import signal", None),
        ("import requests_mock", None),
        ("if False: import sklearn", None),
        ("import os\nos.environ['A'] = ''\nimport sklearn", None),
    ],
)
def test_only_what_the_task_itself_imports_first_is_loaded_for_it(imports, library):
    assert library_to_preload(f"{imports}\ndef task_func():\n    pass\n") == library


def test_a_reference_that_has_just_timed_out_as_the_answer_is_not_run_again(grader):
    slow, grader.timeout = task(canonical_solution="    __import__('time').sleep(9)\n"), 0.2
    as_answer = grader.grade(slow, slow.reference)
    assert (as_answer.status, grader.grade_reference(slow) is as_answer) == ("timeout", True)
    quick = task()
    assert grader.grade(quick, doing("time.sleep(9)")).status == "timeout"
    grader.timeout = 30
    assert grader.grade_reference(quick).passed
