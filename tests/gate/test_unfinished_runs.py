"""No report of an unfinished run says that the gate passes, and every report names what a run left out."""

import json
from http.server import BaseHTTPRequestHandler

import pytest

from pytest_agentbench.cli import main

from .quiz import GATE, SAVE

REPORTS = ["--junitxml=junit.xml", "--html=report.html", "--self-contained-html"]
LATE_INTERRUPTION = """
import pytest

@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtestloop():
    yield
    raise KeyboardInterrupt
"""
SKIPPING = """
import pytest

@pytest.fixture(autouse=True)
def not_here(bench_task):
    if bench_task.id == "q07":
        pytest.skip("not on this machine")
"""


def reports(project, result):
    files = ["out/summary.md", "junit.xml", "report.html"]
    return [result.stdout.str(), *((project.path / name).read_text() for name in files)]


@pytest.mark.parametrize("cause", ["SIGINT", "SIGTERM", "budget", "maxfail", "late"])
def test_a_run_that_is_stopped_does_not_pass_and_is_not_saved(project, quiz, cause, capsys):
    quiz.run(SAVE)
    options = [GATE, "--agentbench-save-baseline=next.json", *REPORTS]
    if cause == "budget":
        options.append("--agentbench-budget=19")
    elif cause == "maxfail":
        project.write("test_plain.py", "def test_it(): assert False")
        options += ["-x", "--agentbench-max-unpaired=1"]
    elif cause == "late":
        project.write("late.py", LATE_INTERRUPTION)
        project.write("conftest.py", (project.path / "conftest.py").read_text() + "pytest_plugins = ['late']")
        options.remove("--agentbench-save-baseline=next.json")
    result = quiz.run(*options, signal=cause if cause.startswith("SIG") else None, results="out")

    gate = project.summary()["gate"]
    assert (bool(result.ret), gate["verdict"], gate["passed"]) == (True, "invalid", False)
    terminal, markdown, junit, html = reports(project, result)
    assert all("the run is unfinished" in text for text in (terminal, markdown, html))
    assert "The gate passes" not in markdown + junit
    assert cause == "late" or "The gate passes" not in terminal + html
    assert (junit.count('"agentbench.verdict"'), '"agentbench.verdict" value="invalid"' in junit) == (1, True)
    assert not (project.path / "next.json").exists()
    capsys.readouterr()
    assert main(["compare", "base.json", "out", "--max-unpaired=1"]) == 1
    assert main(["merge", "out", "--output=merged", "--baseline=base.json", "--max-unpaired=1"]) == 1
    verdicts = [line for line in capsys.readouterr().out.splitlines() if line.startswith("The gate fails")]
    assert ["the run is unfinished" in line for line in verdicts] == [True, True]


def test_a_providers_refusal_of_the_last_attempt_leaves_the_run_unfinished(project, quiz, serve, monkeypatch):
    class Provider(BaseHTTPRequestHandler):
        answers = 20 + 19

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            Provider.answers -= 1
            reply = {"choices": [{"message": {"role": "assistant", "content": "right"}, "finish_reason": "stop"}]}
            body = json.dumps(reply if Provider.answers >= 0 else {"error": {"message": "Incorrect API key"}}).encode()
            self.send_response(200 if Provider.answers >= 0 else 401)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    monkeypatch.setenv("OPENAI_BASE_URL", serve(Provider))
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    assert quiz.run(SAVE, agent="openai/model").ret == 0
    result = quiz.run(GATE, agent="openai/model", results="out")
    assert (result.ret, project.figures("quiz")["counts"]["passed"]) == (1, 19)
    assert project.summary()["gate"]["benchmarks"]["quiz"]["reasons"] == ["the run is unfinished"]


def test_only_resuming_the_whole_run_finishes_it(project, quiz):
    quiz.run(SAVE)
    quiz.run(GATE, "--agentbench-budget=19", results="out")
    assert quiz.run(GATE, "-k", "q00", results="out").ret == 1
    assert quiz.run(GATE, "-n2", results="out").ret == 0


def test_an_attempt_that_its_test_skips_is_missing_but_leaves_the_run_finished(project, quiz):
    project.write("conftest.py", (project.path / "conftest.py").read_text() + SKIPPING)
    assert quiz.run(SAVE, results="out").ret == 0
    assert main(["merge", "out", "--output=merged", "--baseline=base.json"]) == 0
    assert quiz.run(GATE, "--agentbench-budget=0", results="merged").ret == 0
    assert project.summary("merged")["gate"]["benchmarks"]["quiz"]["missing"] == {"unrun": 1}


def test_every_report_says_what_the_run_left_out(project, quiz, capsys):
    quiz.run(SAVE, "--agentbench=quiz", "--agentbench=exam")
    result = quiz.run(GATE, "--agentbench-limit=3", *REPORTS, results="out")
    capsys.readouterr()
    assert main(["compare", "base.json", "out"]) == result.ret == 0
    for text in [*reports(project, result), capsys.readouterr().out]:
        assert "The run left out 17 tasks of quiz and all of exam, which the baseline has." in text
    assert project.summary()["gate"]["benchmarks"]["quiz"]["left_out"] == 17
