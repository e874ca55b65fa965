"""What a person sees: short failures, and the live line, through a real pseudo-terminal and an emulator."""

import fcntl
import os
import pty
import re
import select
import shlex
import struct
import subprocess
import termios
import xml.etree.ElementTree as ET
from contextlib import contextmanager, suppress
from pathlib import Path

import pyte
import pytest

from pytest_agentbench.benchmarks.catalogue import listing_of
from pytest_agentbench.benchmarks.listing import ChosenBenchmark
from pytest_agentbench.cli import main
from pytest_agentbench.core.attempt import Attempt, Slot
from pytest_agentbench.models.budget import Budget
from pytest_agentbench.plugin.defaults import explain
from pytest_agentbench.reports.brief import brief
from pytest_agentbench.run import progress

from ..support import wait_until

WRONG = """
def agent(problem, workspace):
    if problem.prompt == "-crash":
        print(*range(99), "\\x1b[31mred\\x1b[0m\\x1b[2J" + "y" * 5000, sep="\\n")
        return {}["missing"]
    return "\\n".join(f"line {number}" for number in range(1, 10)) if problem.prompt == "long" else "wrong"
"""


@pytest.fixture
def wrong(project, monkeypatch):
    project.reverse()
    project.write("my_agent.py", WRONG)
    monkeypatch.setenv("WORDS", "long -crash")
    return project


def section(result, title):
    return re.search(rf"= {title} =+\n(.*?)\n=", result.stdout.str(), re.DOTALL)[1]


def test_a_failure_is_a_few_lines_and_the_command_for_the_rest(wrong, monkeypatch, capsys):
    monkeypatch.setenv("WORDS", " ".join(["long", "-crash", *(f"w{number}" for number in range(20))]))
    wrong.write("test_own.py", "def test_sum():\n    assert 1 + 1 == 3")
    result = wrong.run("--agent=my_agent", "--tb=auto", "-n1", "--junitxml=j.xml", results="my out")
    assert len(result.outlines) < 190  # With three longer failures beside the twenty.
    result.stdout.fnmatch_lines(
        [
            "wrong result: score 0 is below 1",
            "The answer:",
            *(f"line {number}" for number in (1, 2, 3)),
            "line 4 ...",
            "More: agentbench show 'my out' long",
        ],
        consecutive=True,
    )
    result.stdout.fnmatch_lines(
        [
            "exception: *KeyError: 'missing'",
            '  my_agent.py:5: return {}?"missing"?',
            "More: agentbench show -- 'my out' -crash",
            "*- Captured stdout call -*",
            "?92 earlier lines left out; --tb=long shows all?",
            "92",
        ],
        consecutive=True,
    )
    result.stdout.fnmatch_lines([r"red\x1b?2Jy* characters left out *y"])
    result.stdout.fnmatch_lines([">*assert 1 + 1 == 3", "FAILED reverse::test_task?long? - score 0 is below 1"])
    assert any("line 9" in each.text for each in ET.parse(wrong.path / "j.xml").iter("failure"))

    capsys.readouterr()
    for command in re.findall("^More: agentbench (.*)", result.stdout.str(), re.MULTILINE):
        assert main(shlex.split(command)) == 0
    assert {"  line 9", "  KeyError: 'missing'"} <= set(capsys.readouterr().out.splitlines())


def test_asking_for_more_shows_all(wrong):
    failures = section(wrong.run("--agent=my_agent", "--tb=auto", "-v"), "FAILURES")
    whole = {"line 9", "Traceback (most recent call last):", "0", r"red\x1b[2J" + "y" * 5000}
    assert whole <= set(failures.splitlines())


def test_a_style_of_traceback_overrules_verbosity(wrong):
    result = wrong.run("--agent=my_agent", "-v", "--tb=line", "-rN")
    first, second = section(result, "FAILURES").splitlines()
    assert first == "reverse::test_task[long]: score 0 is below 1"
    assert second.endswith("KeyError: 'missing'")
    result.stdout.no_fnmatch_line("*short test summary*")


def test_the_place_of_a_failure_is_the_last_frame_outside_a_library():
    frames = {"<tests>": "check()", "solution.py": "frame.sum()", "/v/lib/python3.10/site-packages/p.py": "raise"}
    trace = "".join(f'  File "{file}", line 7, in f\n    {source}\n' for file, source in frames.items())
    text = f"it failed\n\n--- test_a ---\nTraceback (most recent call last):\n{trace}KeyError\n\n--- output ---\nnoise"
    assert brief(text, 3, Path("/here")) == ["it failed", "  solution.py:7: frame.sum()"]
    inner = trace[trace.index('  File "/v') :]
    cause = f"Traceback (most recent call last):\n{inner}KeyError\n\nThe above exception was the direct cause:\n\n"
    assert brief(text.replace("---\n", f"---\n{cause}", 1), 3, Path("/here"))[1] == "  solution.py:7: frame.sum()"


# The live line

WAITING = """
import os, time
from pytest_agentbench.benchmarks.context import current_attempt
def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.02)
def agent(problem, workspace):
    if problem.prompt == "a":
        progress = current_attempt().runtime.progress
        progress("Cloning it.")
        progress("  Receiving objects: 50%\\x1b[2J")
        progress("As wide as the screen".ljust(80, "."))
        wait_for("cloned")
    workspace.record(model="m", cost=0.5)
    if problem.prompt == "c":
        wait_for("seen")
    return "wrong" if problem.prompt == "b" else problem.prompt
"""


class Terminal:
    def __init__(self, descriptor):
        self._descriptor = descriptor
        # It is low, so that the line is drawn on the last row, where the screen must scroll.
        self._screen = pyte.HistoryScreen(80, 6, history=1000)
        self._stream = pyte.ByteStream(self._screen)
        self.raw, self.closed = b"", False

    def lines(self):
        while not self.closed and select.select([self._descriptor], [], [], 0)[0]:
            data = b""
            with suppress(OSError):
                data = os.read(self._descriptor, 65536)
            self.raw, self.closed = self.raw + data, not data
            self._stream.feed(data)
        gone = ["".join(row[column].data for column in range(80)) for row in self._screen.history.top]
        return "\n".join(line.rstrip() for line in gone + self._screen.display).rstrip().splitlines() or [""]

    def wait_for_last_line(self, pattern):
        wait_until(lambda: re.fullmatch(pattern, self.lines()[-1]), f"the last line is {pattern}")

    def finish(self):
        wait_until(lambda: self.lines() and self.closed, "the run has ended")
        return "\n".join(self.lines())


@contextmanager
def on_a_terminal(project, *arguments, **variables):
    project.reverse()
    project.write("my_agent.py", WAITING)
    env = {**os.environ, "TERM": "xterm", "CI": "", "COLUMNS": "80", "WORDS": "a b c d", **variables}
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 6, 80, 0, 0))
    command = project.command("--agent=my_agent", *project.defaults, *arguments)
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        try:
            yield Terminal(ours)
        finally:
            process.kill()
            os.close(ours)


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_a_terminal_has_one_live_line_that_leaves_no_trace(project, workers):
    with on_a_terminal(project, workers, "--agentbench-budget=9", "--agentbench-progress=0.001") as terminal:
        terminal.wait_for_last_line(r"0 of 4 attempts \| Receiving objects: 50%\\x1b\[2J")
        project.write("cloned", "")
        terminal.wait_for_last_line(r"2 of 4 attempts, score 50.0%, spent \$1.50 of \$9.00, about \d+ (s|min) left")
        assert sum("of 4 attempts" in line for line in terminal.lines()) == 1
        project.write("seen", "")
        screen = terminal.finish()
    assert not re.search("of 4 attempts|Receiving", screen)
    assert f"\nCloning it.\n{'As wide as the screen':.<80}\n" in screen
    assert re.search(r"F\.\. +\[100%\]\n", screen), screen
    assert "1 failed, 3 passed" in screen.splitlines()[-1]


def test_ci_gets_plain_lines_even_on_a_terminal(project):
    for name in ("cloned", "seen"):
        project.write(name, "")
    with on_a_terminal(project, "--agentbench-progress=0.000001", "--color=no", CI="true") as terminal:
        screen = terminal.finish()
    assert b"\x1b[" not in terminal.raw
    assert "Cloning it.\n  Receiving objects: 50%" in screen
    assert "so far: 2 of 4 attempts, reverse 50.0%, spent $1.00, retries 0, about " in screen


def test_the_time_left_follows_the_pace_of_this_command(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    budget = Budget(None, None)
    budget.workers = 2
    line, one, two = progress.ProgressLine(30, budget), progress.Tally("agent1"), progress.Tally("agent2")
    line.begin(one, 12, [Attempt(Slot("b", "resumed", 1), "passed", 1.0)])
    line.begin(two, 12, [])
    clock[0] = 660  # Ten minutes went into installing.
    line.note(one, Attempt(Slot("b", "t", 1), "failed", 0.0, seconds=60))
    assert line.text() == "2 of 24 attempts, agent1 50.0%"
    line.note(two, Attempt(Slot("b", "t", 1), "error", seconds=60))
    clock[0] += 20
    assert line.text() == "3 of 24 attempts, agent1 50.0%, 1 in error, about 10 min left"


# What a command that names no benchmark took


@pytest.mark.parametrize(
    ("searched", "matched", "said", "fetch"),
    [
        ("bigcodebench-samples distdebug-samples", 1, "is fetched. It takes distdebug-samples.", "distdebug"),
        ("bigcodebench-hard", 0, "datasets: bigcodebench-hard. It matches no task there.", "codeassistbench distdebug"),
        ("bigcodebench distdebug", 1, "datasets: bigcodebench, distdebug. It takes distdebug.", "codeassistbench"),
    ],
)
def test_a_keyword_says_what_it_searched_and_what_to_fetch(searched, matched, said, fetch):
    benchmarks = [ChosenBenchmark(listing_of(name)) for name in searched.split()]
    first, second = explain(benchmarks, benchmarks[len(benchmarks) - matched :], "kafka")
    assert first.endswith(said)
    assert second.endswith(f": agentbench fetch {fetch}")
