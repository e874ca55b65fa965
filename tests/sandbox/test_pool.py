"""Which warm sandbox a call gets."""

from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from pytest_agentbench.sandbox.local import Local
from pytest_agentbench.sandbox.pool import PoolFull, WarmCall, WarmSandboxes
from pytest_agentbench.sandbox.spec import Spec
from pytest_agentbench.sandbox.venvs import Recipe

PROGRAM = """
import os, sys
def main(payload, report):
    os.write(report, f"{os.getppid()} {'colorsys' in sys.modules}".encode())
"""


@pytest.fixture
def call(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    return WarmCall("kind", Local(), Spec(Recipe()), tmp_path / "program.py", [], b"", 60)


@pytest.fixture
def pool():
    with closing(WarmSandboxes()) as pool:
        yield pool


def test_a_sandbox_serves_its_own_kind_until_a_new_one_is_asked_for(pool, call):
    calls = [call, call, replace(call, kind="other"), replace(call, afresh=True), call]
    first, second, other, fresh, last = (pool.run(each).report for each in calls)
    assert (first, fresh) == (second, last)
    assert len({first, other, fresh}) == 3


def test_a_library_gets_one_sandbox_once_it_is_often_wanted_and_no_other_call_sees_it(pool, call):
    wanting = replace(call, library="colorsys")
    assert [pool.run(each).report.split()[1] for each in (*[wanting] * 3, call)] == b"False False True False".split()

    @contextmanager
    def meanwhile(box):
        assert pool.run(wanting).report.endswith(b"False")
        yield

    assert pool.run(wanting, meanwhile).report.endswith(b"True")


def test_a_full_pool_starts_no_sandbox_and_still_lends_those_it_has(call):
    with closing(WarmSandboxes(most=1)) as pool:
        first = pool.run(call).report
        with pytest.raises(PoolFull):
            pool.run(replace(call, kind="other"))
        assert pool.run(call).report == first
