"""The same trivial tasks for us, and an agent that only waits. A pytest plugin."""

import os
import time

from pytest_agentbench import Benchmark, Problem, Task, Workspace

WAIT = float(os.environ.get("TRIVIAL_WAIT", 0))


class Trivial(Benchmark):
    name = "trivial"

    def tasks(self) -> list[Task]:
        return [Task(id=f"t{n}", prompt=f"Say something about {n}.") for n in range(int(os.environ["TRIVIAL_TASKS"]))]

    def grade(self, task: Task, solution: str, workspace: Workspace) -> float:
        return "output" in solution


def agent(problem: Problem, workspace: Workspace) -> str:
    if WAIT:
        time.sleep(WAIT)
    return "Some output."


def pytest_agentbench_benchmarks() -> list[type[Benchmark]]:
    return [Trivial]
