"""A benchmark of twenty quick tasks, and an agent that does what the variable ``QUIZ_PLAN`` says.

The plan is not a file, because a change in a file that the agent reads would make it another agent.
"""

import json

CONFTEST = """
import os
from pytest_agentbench import Benchmark, Task

class Quiz(Benchmark):
    name = "quiz"

    def tasks(self):
        return [Task(id=f"q{number:02}", prompt=str(number)) for number in range(int(os.getenv("QUIZ_SIZE", 20)))]

    def grade(self, task, solution, workspace):
        return float(solution == "right")

class Exam(Quiz):
    name = "exam"

def pytest_agentbench_benchmarks():
    return [Quiz, Exam]
"""
AGENT = """
import json, os, signal, time
from pytest_agentbench import InfrastructureError

def agent(problem, workspace):
    plan, number = json.loads(os.environ["QUIZ_PLAN"]), int(problem.prompt)
    with open("calls", "a") as file:
        print(number, file=file)
    workspace.record(cost=1, input_tokens=number)
    if number in plan["outage"]:
        raise InfrastructureError("the provider is down")
    if number in plan["crash"]:
        raise KeyError(number)
    if number == 19 and plan["signal"]:
        os.kill(os.getpid(), getattr(signal, plan["signal"]))
        time.sleep(60)
    return "wrong" if number in plan["wrong"] else "right"
"""
SAVE = "--agentbench-save-baseline=base.json"
GATE = "--agentbench-baseline=base.json"


class Quiz:
    def __init__(self, project, monkeypatch):
        self._monkeypatch = monkeypatch
        self.project = project
        self.file = project.path / "base.json"
        self._runs = 0
        project.defaults = ["-oagentbench_benchmarks=quiz", "--agentbench-sandbox=local"]
        project.write("conftest.py", CONFTEST)
        project.write("one.py", AGENT)
        project.write("two.py", AGENT)

    def run(self, *options, agent="one", wrong=(), outage=(), crash=(), signal=None, results=None):
        """Each run has a folder of its own, unless ``results`` names one."""
        plan = {"wrong": list(wrong), "outage": list(outage), "crash": list(crash), "signal": signal}
        self._monkeypatch.setenv("QUIZ_PLAN", json.dumps(plan))
        (self.project.path / "calls").unlink(missing_ok=True)
        self._runs += 1
        return self.project.run(f"--agent={agent}", *options, results=results or f"run{self._runs}")

    def baseline(self):
        return json.loads(self.file.read_text())
