"""One run that meets its budget, loses workers, is interrupted and is killed, and still buys each reply once."""

import os
import signal
from collections import Counter

import psutil
import pytest

from ..models.support import PRICING
from ..scripted import Hang, Say
from ..support import counts, record, wait_until
from .test_faults import alive

WORKERS = 64 if os.environ.get("AGENTBENCH_TEST_WHOLE") else 4
TASKS = 8 * WORKERS
RIGHT = "def task_func(x): return 2 * x"


def test_budget_kills_and_resumes(project, server):
    project.defaults = [project.dataset(*(record(f"Own/{n}", instruct_prompt=f"Task {n}.") for n in range(TASKS)))]
    options = ["--agent=openai/m", PRICING, f"-n{WORKERS}"]

    def stored(file):
        return len(list(project.path.glob(f"out/*/*/*/{file}")))

    server.script = Say(RIGHT, delay=0.3)
    project.run(*options, f"--agentbench-budget={WORKERS / 10}")
    paid = len(server.requests)
    assert WORKERS <= paid <= 2 * WORKERS
    assert project.figures("bigcodebench")["counts"] == counts(passed=paid, unrun=TASKS - paid)
    assert project.summary()["usage"]["cost"] == pytest.approx(paid / 10)

    answered = [request.text for request in server.requests]
    for ending in (signal.SIGINT, signal.SIGKILL):
        server.script, before = [*[RIGHT] * WORKERS, Hang()], len(server.requests)
        answers = stored("answer.json") + WORKERS
        with project.start(*options) as run:
            try:
                wait_until(lambda: len(server.requests) > before + WORKERS, "the model hangs")  # noqa: B023
                wait_until(lambda: stored("answer.json") == answers, "the replies are stored")  # noqa: B023
                children = psutil.Process(run.pid).children()
                [each for each in children if each.num_threads() > 1][-1].kill()  # Only a worker has threads.
                wait_until(lambda: set(psutil.Process(run.pid).children()) - set(children), "it is replaced")  # noqa: B023
                family = psutil.Process(run.pid).children(recursive=True)
            finally:
                os.killpg(run.pid, ending)
        wait_until(lambda: not any(map(alive, family)), "all that the run started is gone")  # noqa: B023
        answered += [request.text for request in server.requests[before : before + WORKERS]]

    server.script, before = RIGHT, len(server.requests)
    project.run(*options).assert_outcomes(passed=TASKS)
    answered += [request.text for request in server.requests[before:]]
    assert (len(answered), max(Counter(answered).values())) == (TASKS, 1)
    assert project.summary()["usage"]["cost"] == pytest.approx(TASKS / 10)
