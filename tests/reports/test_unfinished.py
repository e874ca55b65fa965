"""What every report says first: that a run is unfinished and how to finish it, or that pytest failed otherwise."""

import json
import os
import re
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from pytest_agentbench import load_benchmark
from pytest_agentbench.reports.markdown import markdown
from pytest_agentbench.reports.unfinished import notices
from pytest_agentbench.results.agent_record import agent_differences, recorded_argument
from pytest_agentbench.results.command import for_shell, without_secrets
from pytest_agentbench.results.store import StoredRun
from pytest_agentbench.results.summary import summarise

from ..support import counts
from .runs import NASTY, store, summary_of

AGENT = """
import os, signal
from pytest_agentbench import InfrastructureError
def agent(problem, workspace, note=""):
    if problem.prompt == "c" and os.path.exists("trouble"):
        trouble = open("trouble").read()
        os.remove("trouble")
        exec(trouble)
    with open("calls", "a") as file:
        file.write(problem.prompt + "\\n")
    workspace.record(model="m", cost=1.0)
    return "wrong" if problem.prompt == "b" else problem.prompt
"""


@pytest.fixture
def letters(project, monkeypatch):
    project.reverse()
    project.write("my_agent.py", AGENT)
    monkeypatch.setenv("WORDS", "a b c d")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return project


@pytest.mark.parametrize(
    ("trouble", "options", "left", "why"),
    [
        ("", ["--agentbench-budget", "2"], "2 not run", "The budget of $2.00 is spent. About $4.60 in all should be"),
        ("", ["-xq"], "2 not run", "pytest stopped after 1 failure, as -x or --maxfail asks."),
        ("raise KeyboardInterrupt", [], "2 not run", "The run was interrupted."),
        ("raise InfrastructureError('down')", ["--agentbench-budget=3"], "1 in error", "The budget of $3.00 is spent."),
        ("os._exit(1)", ["-n1", "--max-worker-restart=0"], "1 not run and 1 in error", "A worker of xdist crashed."),
    ],
)
def test_every_report_opens_with_the_command_that_finishes_the_run(letters, trouble, options, left, why):
    letters.write("trouble", trouble)
    note = "--agentbench-arg=note=it's `$HOME`\n```"
    result = letters.run("--agent=my_agent", note, "--junitxml=j.xml", *options, results="my out")
    heading = f"This run is unfinished, with {left} of its 4 attempts."

    terminal = result.stdout.str().partition("= agentbench =")[2].splitlines()[1:]
    assert terminal[0] == heading
    assert ("1 attempt ended with: down" in terminal) == ("down" in trouble)
    assert terminal[1].startswith(why)
    command = terminal[terminal.index("To finish this run:") + 1].strip()
    text = (letters.path / "my out/summary.md").read_text()
    assert text.splitlines()[3] == f"**{heading}**"
    assert [each.content for each in MarkdownIt().parse(text) if each.type == "fence"] == [f"{command}\n"]
    first, second, *_ = (each.get("value") for each in ET.parse(letters.path / "j.xml").iter("property"))
    assert first.startswith(f"{heading} {why}")
    assert second == command
    assert "other_failures" not in letters.summary("my out")

    finished = letters.pytester.run("bash", "-c", command)
    assert letters.figures("reverse", "my out")["counts"] == counts(passed=3, failed=1)
    assert sorted(letters.calls()) == ["a", "b", "c", "d"]
    assert "unfinished" not in finished.stdout.str() + (letters.path / "my out/summary.md").read_text()


def test_a_killed_run_can_be_finished_from_anywhere_after_a_move(letters, tmp_path):
    letters.write("trouble", "os.kill(os.getpid(), signal.SIGKILL)")
    letters.run("--agent=my_agent")
    run = StoredRun((letters.path / "out").rename(letters.path / "moved"))
    [notice] = notices(run, summarise(run, lambda name: load_benchmark("bigcodebench-samples")), tmp_path)
    assert notice.heading == "This run is unfinished, with 2 not run of its 4 attempts."
    assert "killed" in notice.details[0]
    subprocess.run(["bash", "-c", notice.command], cwd=tmp_path, capture_output=True, check=False)
    assert letters.summary("moved")["finished"]
    assert letters.calls() == ["a", "b", "c", "d"]


def test_several_agents_have_one_command_and_no_file_has_its_secret(letters):
    letters.write("other.py", "from my_agent import agent")
    secret = "--agentbench-arg=note=https://me:hunter2@127.0.0.1/"
    result = letters.run("--agent=my_agent", "--agent=other", secret, "--agentbench-budget=1", "--junitxml=j.xml")
    result.stdout.fnmatch_lines(
        [
            "my_agent: This run is unfinished, with 3 not run*",
            "other: This run is unfinished, with 4 not run*",
            "The budget of $1.00 is spent. About $9.80 in all should be enough.",
            "To finish this run, with the real value in place of ?secret?:",
            "  pytest *--agent=other*me:?secret?@127* --agentbench-budget=9.8 --agentbench-results=out",
        ],
        consecutive=True,
    )
    assert not [path for path in letters.path.glob("out/*/*.*") if "hunter2" in path.read_text()]
    assert "hunter2" not in result.stdout.str() + (letters.path / "j.xml").read_text()


def test_a_budget_that_cannot_be_estimated_is_left_to_the_reader_and_never_dropped(letters):
    result = letters.run("--agent=my_agent", "--agentbench-budget=0", "--agentbench-shard=1/2")
    result.stdout.fnmatch_lines(
        [
            "This shard's part of the budget, $0.00, is spent.",
            "To finish this run, with your budget in place of USD:",
            "  pytest * --agentbench-shard=1/2 --agentbench-budget=USD --agentbench-results=out",
        ],
        consecutive=True,
    )


def test_secrets_are_known_by_name_or_form():
    words = ["--agentbench-arg", "api_key=a b", "--agentbench-arg=token=1", "--db-password", "x", "--api-key=y"]
    words += ["--agent=cmd:run --token z --fast", "-o", "agentbench_arg=secret=w", "-k", "token", "--agent=key"]
    assert " ".join(without_secrets(words)).replace("[secret]", "*") == (
        "--agentbench-arg api_key=* --agentbench-arg=token=* --db-password * --api-key=* "
        "--agent=cmd:run --token * --fast -o agentbench_arg=secret=* -k token --agent=key"
    )


def test_a_secret_at_any_depth_of_a_json_argument_is_in_neither_the_command_nor_the_record():
    value = '{"Auth": "zq1", "headers": [["x-api-key", "zq2"]], "credentials": {"user": "zq3"}, "sort_key": "day"}'
    for shown in (*without_secrets([f"--agentbench-arg=client={value}"]), recorded_argument("client", value)):
        assert "zq" not in shown
        assert '"x-api-key", "[secret]"' in shown
    earlier = f"{value} {recorded_argument('client', value)[-15:]}"
    before, now = ({"spec": "a", "source": None, "args": {"client": each}} for each in (earlier, value))
    assert agent_differences(before, now) == []
    assert agent_differences(before, {**now, "args": {"client": value.replace("zq2", "zq9")}}) != []


def test_a_shell_reads_the_words_back():
    words = ["", "é 字 \u202e", "it's \\ !1 $(id)\n\x1b[2J", *(f"{chr(code)}a" for code in range(1, 170))]
    line = for_shell(["printf", "%s\\0", *words])
    assert line.isprintable()
    assert subprocess.check_output(["bash", "-c", line]).decode().split("\0")[:-1] == words


def test_whatever_else_fails_a_passing_gate_is_told_first(letters):
    letters.write("trouble", "raise InfrastructureError('down')")
    tolerant = ["--agentbench-max-unpaired=0.5", "--agentbench-save-baseline=base.json"]
    letters.run("--agent=my_agent", *tolerant, "--agentbench-budget=3", results="base")
    assert "stopped" in letters.summary("base")
    assert "stopped" not in json.loads((letters.path / "base.json").read_text())
    letters.reverse("""
        @pytest.fixture(autouse=True)
        def untidy(request):
            yield
            if request.node.name.endswith("[a]"):
                raise OSError("still mounted")
    """)
    letters.write("test_broken.py", "import nothing_like_this")
    letters.write("test_own.py", "import os\ndef test_sum(): assert 1 + 1 == 3\ndef test_crash(): os._exit(1)")
    options = [
        "--agentbench-baseline=base.json",
        "--agentbench-max-unpaired=0.5",
        "--agentbench-save-baseline=new.json",
    ]
    result = letters.run("--agent=my_agent", *options, "--continue-on-collection-errors", "-n1")

    assert result.ret == 1
    assert letters.summary()["gate"]["passed"]
    failures = {each["test"]: each["reason"] for each in letters.summary()["other_failures"]}
    assert "crashed" in failures.pop("test_own.py::test_crash")
    assert failures == {
        "test_broken.py": "error in collection: ModuleNotFoundError: No module named 'nothing_like_this'",
        "test_own.py::test_sum": "assert (1 + 1) == 3",
        "reverse::test_task[a]": "error in teardown: OSError: still mounted",
    }
    text = (letters.path / "out/summary.md").read_text()
    assert text.index("**pytest failed") < text.index("(1 + 1) == 3") < text.index("The gate passes")
    result.stdout.fnmatch_lines(["*= agentbench =*", "pytest failed, *"], consecutive=True)
    assert "other_failures" not in json.loads((letters.path / "new.json").read_text())


def test_a_plugin_that_fails_the_session_at_its_very_end_is_told(letters, monkeypatch):
    letters.reverse("""
        @pytest.hookimpl(trylast=True)
        def pytest_sessionfinish(session):
            session.exitstatus = 7
    """)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "step.md")
    assert letters.run("--agent=oracle").ret == 7
    for name in ("out/summary.md", "step.md"):
        assert "exited with status 7, although no test failed" in (letters.path / name).read_text()


def test_an_older_run_has_no_command_and_hostile_text_stays_text(tmp_path):
    run = store(tmp_path / "run", {"t": [1]})
    summary = {**summary_of(run), "finished": False, "stopped": {"reason": NASTY, "budget": None}}
    summary["other_failures"] = [{"test": NASTY, "reason": NASTY}] * 12
    stopped, failed = found = notices(run, summary, tmp_path)
    assert stopped.details[-1] == "To finish this run, repeat the command with --agentbench-results=run"
    assert failed.details[-1] == "summary.json lists 2 more."
    html = MarkdownIt().render(markdown(summary, found))
    assert not re.search("<(img|script|h1)|\x1b|@you", html)
