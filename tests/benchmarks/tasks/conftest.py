import uuid
from contextlib import closing

import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.benchmarks.tasks.checkout import TaskWorkspace
from pytest_agentbench.host.cache import in_use
from pytest_agentbench.sandbox import choose_sandbox
from pytest_agentbench.sandbox.runtime import Runtime


@pytest.fixture(scope="module")
def runtime(bwrap_problem):
    sandbox = choose_sandbox("local" if bwrap_problem else "bwrap")
    with in_use(), closing(Runtime(sandbox, lambda line: None, uuid.uuid4().hex)) as runtime:
        yield runtime


@pytest.fixture
def answer_after(runtime):
    """The answer of an agent that runs a script and returns a value."""

    def work(task, script, returned=None):
        workspace = TaskWorkspace(task, runtime)
        with closing(workspace._handle) as handle:
            result = workspace.run(f"set -e\n{script}")
            assert result.exit_code == 0, result.output
            return load_benchmark("tasks").collect_answer(task, returned, handle)

    return work
