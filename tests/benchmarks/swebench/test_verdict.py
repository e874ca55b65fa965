import pytest

from pytest_agentbench.benchmarks.swebench.parsers import parse_log
from pytest_agentbench.benchmarks.swebench.task import Row
from pytest_agentbench.benchmarks.swebench.verdict import judge

DJANGO = """\
test_a (m.C) ... Testing against Django installed in '/testbed'
System check identified some issues (2 silenced).
ok
test_b (m.C) ... printed
ok
A docstring. ... skipped 'no database'
test_c (m.C) ... FAIL
test_d (m.C) ...  OK
  Applying sites.0002_alter_domain_unique...test_no_migrations (m.C) ... ok
ERROR: test_e (m.C)
ERROR:
"""


@pytest.mark.parametrize(
    ("parser", "log", "passed", "others"),
    [
        (
            "pytest",
            "PASSED t::a[x y]\nFAILED t::b - Error\nSKIPPED [3] t.py\nXPASS t::c\nPASSED\nPASSED [100%]\n PASSED t::d",
            ["t::a[x", "[100%]"],
            {"t::b": "FAILED"},
        ),
        ("pytest", "PASSED a\nERROR a", [], {"a": "ERROR"}),
        ("pytest", "50% done\rPASSED a\r\n", ["a"], {}),
        ("pylint", "PASSED a[/tmp/x/y]z\nPASSED b[//h/y]\nPASSED c[/x/*]", ["a[/y]", "b[//h/y]", "c[/x/*]"], {}),
        ("matplotlib", "PASSED a[MouseButton.LEFT-MouseButton.RIGHT]", ["a[1-3]"], {}),
        ("sphinx", "\x1b[32mPASSED\x1b[0m a[x  y]\r\nFAILED b c - d\ne f PASSED", ["a[x y]", "e f"], {"b c": "FAILED"}),
        ("seaborn", "a PASSED [1%]\nb c PASSED [2%]\nPASSED d\nFAILED e - x\nERROR f", ["a", "d"], {"e": "FAILED"}),
        (
            "sympy",
            "test_a ok\n test_b E\ntest_c f\n__ t.py:test_b __",
            ["test_a"],
            {"test_b": "ERROR", "t.py:test_b": "FAILED"},
        ),
        (
            "django",
            DJANGO,
            ["test_a (m.C)", "test_b (m.C)", "test_d (m.C)", "test_no_migrations (m.C)"],
            {"A docstring.": "SKIPPED", "test_c (m.C)": "FAILED", "test_e": "ERROR"},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isalpha() else "",
)
def test_a_parser_keeps_upstreams_quirks(parser, log, passed, others):
    assert parse_log(f"parse_log_{parser}", log) == dict.fromkeys(passed, "PASSED") | others


def verdict_on(statuses, to_fix=("new",), to_keep=("old",), exit_status=0, output=""):
    return judge(Row("", "", "", list(to_fix), list(to_keep), "", ""), statuses, exit_status, output)


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        ("PASSED", ""),
        ("XFAIL", ""),
        ("SKIPPED", "1 test not fixed"),
        *((status, "1 test not fixed, 1 test broken") for status in ("FAILED", "ERROR", "ERROR:", None)),
    ],
)
def test_what_each_status_counts_as(status, reason):
    statuses = dict.fromkeys(["new", "old"] if status else [], status) | {"other": "FAILED"}
    assert verdict_on(statuses, exit_status=1).reason == reason


@pytest.mark.parametrize(
    ("name", "statuses", "is_fixed"),
    [
        ("t[a", {"t[a b]": "PASSED", "t[a c]": "XFAIL"}, True),
        ("t[a", {"t[a b]": "PASSED", "t[a c]": "FAILED"}, False),
        ("t[a", {"t[a": "FAILED", "t[a b]": "PASSED"}, False),
        ("t", {"t[a]": "PASSED"}, False),
    ],
)
def test_a_truncated_name_stands_for_those_that_agree(name, statuses, is_fixed):
    assert verdict_on(statuses, [name], []).fixed == ([name] if is_fixed else [])


def test_a_log_without_trustworthy_results_resolves_nothing():
    crashed = verdict_on({"new": "PASSED", "old": "PASSED"}, exit_status=2)
    assert (crashed.has_results, crashed.reason) == (
        False,
        "the hidden tests exited with status 2, but reported no failure",
    )
    silent = verdict_on({}, output="E   ImportError: cannot import name 'x'")
    assert (silent.has_results, silent.reason, silent.cause) == (
        False,
        "the hidden tests reported no results",
        "failed_import",
    )
