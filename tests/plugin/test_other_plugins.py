"""Among other plugins and strict settings, the result is the same."""

import sys
from pathlib import Path

import pytest

from ..support import COUNTING_AGENT, counts, unavailable

PLUGINS = Path(sys.prefix, "plugins")

ASYNC_TEST = """
import pytest
from pytest_agentbench import assert_unittests_pass

@pytest.mark.asyncio
@pytest.mark.agentbench("bigcodebench")
async def test_it(bench_task, bench_agent, library_venv):
    assert_unittests_pass(bench_agent.solve(bench_task, library_venv), bench_task, library_venv)
"""


@pytest.mark.parametrize(
    ("plugin", "options"),
    [
        (None, "-pno:xdist -pno:timeout -pno:html -pno:html_fixtures -pno:cacheprovider"),
        (None, "-Werror --strict-markers --strict-config -n2 --html=r.html --junitxml=j.xml"),
        (None, "-Werror --import-mode=importlib -s --agentbench-save-baseline=b.json"),
        ("randomly", "-n2"),
        ("rerunfailures", "--reruns=2"),
        ("rerunfailures", "--reruns=2 -n2"),
        ("cov", "--cov=my_agent"),
        ("asyncio", "--asyncio-mode=auto -oasyncio_default_fixture_loop_scope=function -Werror"),
    ],
)
def test_each_attempt_is_made_once_and_scores_the_same(project, monkeypatch, plugin, options):
    if plugin:
        if not (PLUGINS / plugin).is_dir():
            unavailable(f"pytest-{plugin} is not in {PLUGINS}, where `make test` puts it")
        monkeypatch.setenv("PYTHONPATH", str(PLUGINS / plugin))
    project.write("my_agent.py", COUNTING_AGENT.replace("def my_agent", "async def my_agent"))
    if plugin == "asyncio":
        project.write("test_async.py", ASYNC_TEST)
    result = project.run("--agent=my_agent", *options.split())
    assert not plugin or f"{plugin}-" in result.stdout.str()
    assert result.ret == ("baseline" not in options)
    assert (project.figures()["counts"], len(project.calls())) == (counts(passed=1, failed=9), 10)
    assert not {"errors", "warnings"} & result.parseoutcomes().keys()
    assert "Warning" not in result.stderr.str()
