"""An agent on each framework, with no line about us, is metered, stopped by the budget, killed and resumed."""

import importlib.util
import json
import os
import shutil
import signal
import threading
from collections import Counter

import pytest

from ..scripted import Fail, Hang, Say, shell_call
from ..support import ROOT, counts, opt_in, unavailable, wait_until
from .test_examples import LOOPBACK_ONLY, roles

#: Each example, with the package that it needs and a model at the scripted server.
EXAMPLES = {
    "frameworks/langgraph_agent.py": ("langchain", "openai:gpt-4o"),
    "frameworks/openai_agents_agent.py": ("agents", "gpt-4o"),
    "frameworks/pydantic_ai_agent.py": ("pydantic_ai", "anthropic:claude-opus-5-5"),
    "frameworks/litellm_agent.py": ("litellm", "anthropic/claude-opus-5-5"),
    "mini_swe_agent/my_agent.py": ("minisweagent", "openai/gpt-4o"),
}
#: Each task is a word, which names the example that is to solve it.
DISPATCHER = """
import importlib
def agent(problem, workspace):
    name, _, _ = problem.prompt.partition("-")
    module = importlib.import_module(name)
    return (getattr(module, "agent", None) or module.my_agent)(problem, workspace, model=MODELS[name])
"""
STEPS, PRICE = 3, 0.1


class Model:
    """Writes the answer in two commands, so that it is right only if a resumed attempt has rebuilt the workspace."""

    def __init__(self, words):
        self.words, self.served = words, Counter()
        self.hangs_after, self.hanging = None, threading.Event()
        self._lock = threading.Lock()

    def __call__(self, request):
        word, step = next(word for word in self.words if word in request.text), len(request.results)
        with self._lock:
            if self.hangs_after is not None and self.served.total() >= self.hangs_after:
                self.hanging.set()
                return Hang()
            self.served[word, step] += 1
        commands = [f"printf %s {word[::-1][:2]} > solution.py", f"printf %s {word[::-1][2:]} >> solution.py"]
        if word.startswith("my_agent"):
            commands.append("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
        return Say(calls=[shell_call(request, commands[step])]) if step < len(commands) else "Done."


@pytest.fixture
def prepare(project, server, monkeypatch, bwrap):
    def prepare(examples, tasks_each):
        models = {}
        for example in examples:
            package, models[os.path.basename(example)[:-3]] = EXAMPLES[example]
            if not importlib.util.find_spec(package):
                unavailable(f"{package} is not installed")
            shutil.copy(ROOT / "conftest_examples" / example, project.path)
        project.reverse(LOOPBACK_ONLY)
        project.write("any_agent.py", f"{DISPATCHER}\nMODELS = {models!r}\n")
        project.write("a.yaml", "agent: any_agent\npricing: {input: 800, output: 1000}")
        project.defaults.append("--agent=a.yaml")
        server.script = model = Model([f"{name}-{number}" for name in models for number in range(tasks_each)])
        monkeypatch.setenv("WORDS", " ".join(model.words))
        monkeypatch.setenv("ANTHROPIC_API_BASE", server.url)
        return model

    return prepare


def kill_when_the_model_hangs(project, model, *options):
    """Wait for the replies that were served to be stored, since one that is in flight is lost whatever we do."""
    process = project.start(*options)
    try:
        assert model.hanging.wait(300)
        wait_until(lambda: stored_calls(project) == model.served.total(), "every reply is stored")
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    model.hangs_after = None


def stored_calls(project):
    return sum(len(path.read_text().splitlines()) for path in project.path.glob("out/*/*/*/calls.jsonl"))


def check_finished(project, model):
    assert project.figures("reverse")["counts"] == counts(passed=len(model.words))
    assert model.served == {(word, step): 1 for word in model.words for step in range(STEPS)}
    assert project.summary()["usage"]["cost"] == pytest.approx(model.served.total() * PRICE)
    assert not (project.path / "contacted").exists()
    assert list(project.path.glob("out/**/journal.jsonl")) == []


def test_every_framework_in_one_process(project, server, prepare):
    """Importing them takes most of the time. In the first run each meets a refused key, and is resumed after it."""
    model = prepare(EXAMPLES, tasks_each=1)
    server.script = lambda request: Fail(401) if len(request.results) == STEPS - 1 else model(request)
    project.run()
    assert project.figures("reverse")["counts"] == counts(error=len(EXAMPLES))
    server.script = model
    project.run()
    check_finished(project, model)
    for path in project.path.glob("out/reverse/*/run-01/trajectory.json"):
        assert roles(json.loads(path.read_text())).startswith("suatata"), path


@opt_in
@pytest.mark.parametrize("example", EXAMPLES)
def test_four_workers_are_capped_killed_and_resumed(project, prepare, example):
    model = prepare([example], tasks_each=10)
    project.run("-n4", f"--agentbench-budget={6.5 * PRICE}")
    assert 7 <= model.served.total() <= 6 + 4
    assert project.summary()["usage"]["cost"] == pytest.approx(model.served.total() * PRICE)
    model.hangs_after = 17
    kill_when_the_model_hangs(project, model, "-n4")
    project.run("-n4")
    check_finished(project, model)
