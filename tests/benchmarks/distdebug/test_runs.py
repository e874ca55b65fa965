"""Whole runs, as a user starts them."""

import json
import shutil

import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.benchmarks.distdebug.metrics import METRICS
from pytest_agentbench.benchmarks.distdebug.prompts import PAPER_PROMPT
from pytest_agentbench.cli import main
from pytest_agentbench.core.errors import InputError

from ...support import ROOT, counts
from .support import (
    METADATA,
    ON_SAMPLES,
    RIGHT,
    SAMPLES,
    SUBMISSION,
    WRONG,
    block,
    codex_log,
    diagnosis,
    opencode_log,
    runnable_copy,
    said,
    trajectory,
    write_incident,
    write_slot,
)

NAME = "minikafka-4127"
FOUND = diagnosis(block(file="minikafka/broker.py", start_line=40, end_line=43))
NEARLY = diagnosis(block(file="minikafka/broker.py", start_line=48, end_line=50), description="")

SCRIPTED_AGENT = f"""
import json, os, pathlib

FOUND, NEARLY = {FOUND!r}, {NEARLY!r}

def my_agent(problem, workspace):
    calls = pathlib.Path("calls")
    with calls.open("a") as file:
        file.write(json.dumps(problem.messages) + "\\n")
    step = pathlib.Path("script").read_text().split()[len(calls.read_text().splitlines()) - 1]
    assert workspace.run("test ! -e diagnosis.json && test ! -e scratch && touch scratch").exit_code == 0
    if step == "file":
        workspace.write("diagnosis.json", "\\ufeff" + json.dumps(FOUND))
        assert workspace.run("python3 .validate_diagnosis.py diagnosis.json").exit_code == 0
        return None
    if step == "invalid":
        return workspace.write("diagnosis.json", "{{}}")
    if step == "leak":
        workspace.run("git log --grep=MINIKAFKA-4127")
    if step == "crash":
        os._exit(1)
    return {{"reply": f"Found it: {{json.dumps(FOUND)}}", "nearly": NEARLY}}.get(step, FOUND)
"""

TEMPLATES = """
agent:
  system_template: Only diagnose.
  instance_template: "Why? {{task}} <host>{{system}} {{machine}}</host>"
"""


def scripted(project, script, *options):
    """Run an agent that takes one word of the script per call."""
    project.write("my_agent.py", SCRIPTED_AGENT)
    project.write("script", script)
    return project.run("--agent=my_agent", "-k4127", *options)


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.json"))


def test_the_first_command_needs_only_an_agent(project, empty_cache):
    shutil.copy(ROOT / "conftest_examples/searching_agent/my_agent.py", project.path)
    result = project.pytest("--agent=my_agent", "-n", "2", "-k", "kafka")
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*It takes distdebug-samples.", "For the real tasks: agentbench fetch distdebug"])
    result.stdout.fnmatch_lines(["Labelled:", "  miss  minikafka/replica.py:39-40 *", "Predicted:", "  miss *"])
    result.stdout.fnmatch_lines([f"{SAMPLES}: block_coverage 50.0% * over 3 of 5 tasks", "*bundled samples*"])

    assert main(["fetch", f"distdebug:{runnable_copy(project.path / 'data')}"]) == 0
    result = project.pytest("--agent=my_agent", "-k", "kafka")
    result.stdout.fnmatch_lines(
        [
            "*searched the fetched datasets: distdebug. It takes distdebug.",
            "distdebug: block_coverage 100.0% (95% interval 20.7% to 100.0%) over 1 task",
            "*not comparable*",
        ]
    )


def test_a_dict_a_file_and_a_reply_score_alike_and_are_exported(project):
    result = scripted(project, "dict file reply nearly invalid", ON_SAMPLES, "--agentbench-attempts=5")
    result.assert_outcomes(passed=3, failed=2)
    result.stdout.fnmatch_lines(
        [
            f"{SAMPLES}: block_coverage 60.0% *",
            "  By the official protocol: block_coverage 100.0%",
            f"*hangs on the scorer's unconfirmed boundary: 1 attempt ({NAME}/run-04).",
            f"*the official validator may refuse *: 1 attempt ({NAME}/run-04).",
        ]
    )
    assert project.figures(SAMPLES)["grading"]["scorer"] == "reconstruction"

    assert main(["export", "out"]) == 0
    for folder in (project.path / "out" / SAMPLES / NAME, project.path / "out/export" / SAMPLES / NAME):
        stored = [path.read_text() for path in sorted(folder.glob("*/diagnosis.json"))]
        assert stored == [json.dumps(each, indent=2) for each in (FOUND, FOUND, FOUND, NEARLY)]
        reasons = [json.loads(path.read_text())["failed_reason"] for path in sorted(folder.glob("*/session_stats.*"))]
        assert reasons[:4] == [None] * 4
        assert reasons[4].startswith("the diagnosis is invalid")
    assert files_in(folder / "run-01") == ["diagnosis.json", "session_stats.json", "trajectory.json"]
    assert main(["export", "out", "--output=out"]) == 4


def test_invalid_and_flagged_answers_are_set_aside_and_a_resumed_run_counts_them(project):
    script, options = "invalid leak crash dict leak leak leak", [ON_SAMPLES, "--agentbench-retries=2"]
    folder = project.path / "out" / SAMPLES / NAME
    assert scripted(project, script, *options).ret == 1
    result = scripted(project, script, *options, "--agentbench-attempts=2")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(
        [
            "flagged for leakage: the trajectory names 'MINIKAFKA-4127'*",
            "*Not in the score: 4 invalid or flagged answers*",
            f"*Flagged for leakage and scored 0: 1 attempt ({NAME}/run-02).",
        ]
    )
    assert project.figures(SAMPLES)["tasks"][NAME]["scores"] == [1, 0]
    assert [file for file in files_in(folder) if "leakage" in file or "diagnosis" in file] == [
        "run-01/diagnosis.json",
        "run-01/tries/02/leakage.json",
        *(f"run-02/tries/0{number}/leakage.json" for number in (1, 2, 3)),
    ]
    # The official tools look here, and refuse a run in which they find a flagged trajectory.
    (visible,) = folder.glob("run-*/trajectory.json")
    assert "MINIKAFKA-4127" not in visible.read_text()
    scripted(project, script, *options, "--agentbench-attempts=2").assert_outcomes(passed=1, failed=1)
    assert len(project.calls()) == 7


def test_an_official_run_goes_all_the_way_to_a_submission(project, capsys):
    data = runnable_copy(project.path / "data")
    project.write(f"data/{PAPER_PROMPT}", TEMPLATES)
    result = scripted(project, "invalid dict leak nearly dict", "--agentbench=distdebug:data", "--agentbench-official")
    result.assert_outcomes(passed=2, failed=1)
    figures = project.figures("distdebug")
    assert (figures["official"]["block_coverage"], figures["retries"]) == (2 / 3, 2)
    assert (figures["grading"]["retries"], figures["grading"]["longest_command"]) == (9, 60)
    assert not [caveat for caveat in figures["caveats"] if "prompt" in caveat]
    system, user = json.loads(project.calls()[0])
    assert system == {"role": "system", "content": "Only diagnose."}
    assert user["content"].startswith("Why? Title: Partition takes no writes")
    assert "- cluster.log\n <host>" in user["content"]

    project.write("metadata.yaml", json.dumps(METADATA))
    package = ["submit", "package", "out", "--metadata=metadata.yaml", f"--benchmark={data}"]
    assert main(package) == 0
    assert main(["submit", "check", f"submissions/{SUBMISSION}", f"--benchmark={data}"]) == 0
    assert "is consistent: block coverage 66.7% over 1 incident" in capsys.readouterr().out
    project.write("data/benchmark/bugs/minikafka/4127/blocks.json", json.dumps(NEARLY["buggy_blocks"]))
    assert main([*package, "--output=again"]) == 4
    assert "made on other data or labels" in capsys.readouterr().err


def test_the_papers_prompt_is_used_only_where_it_is_asked_for_and_present(tmp_path):
    write_incident(tmp_path, description="{{ 7 * 7 }}")
    (ours,) = load_benchmark("distdebug", tmp_path).tasks()
    without = load_benchmark("distdebug", tmp_path).official()
    assert (without.tasks(), without.rules.attempts) == ([ours], 3)
    assert "The prompt is not the paper's" in without.caveats()[1]

    (tmp_path / PAPER_PROMPT).parent.mkdir()
    (tmp_path / PAPER_PROMPT).write_text(TEMPLATES)
    assert load_benchmark("distdebug", tmp_path).tasks() == [ours]
    (papers,) = load_benchmark("distdebug", tmp_path / "benchmark").official().tasks()
    assert papers.prompt.startswith("Only diagnose.\n\nWhy? Title: Lease lost\n\n{{ 7 * 7 }} <host>")
    assert papers.hash != ours.hash
    for wrong, message in [("{{tsak}}", "cannot be filled in"), ("", "has no {{task}}")]:
        (tmp_path / PAPER_PROMPT).write_text(TEMPLATES.replace("{{task}}", wrong))
        with pytest.raises(InputError, match=message):
            load_benchmark("distdebug", tmp_path).official().tasks()


def test_a_replay_of_an_official_folder_needs_no_clone(project):
    for name in ("hbase-41872", "hbase-5000", "hbase-6000", "hbase-7000"):
        write_incident(project.path / "data", name)
    theirs = project.path / "theirs"
    write_slot(theirs, "hbase-41872", 1, stats={"failed_reason": "Out of money"})
    write_slot(theirs, "hbase-41872", 2, RIGHT, trace=trajectory(said("Their own words")))
    (write_slot(theirs, "hbase-41872", 3) / "diagnosis.json").write_bytes(b"\xe9")
    write_slot(theirs, "hbase-41872", 10, WRONG)
    for number, text in enumerate(["Reading", "It is HBASE-5000"], 1):
        slot = write_slot(theirs, "hbase-5000", number, RIGHT)
        (slot / "codex_exec.log").write_text(codex_log({"id": "1", "type": "agent_message", "text": text}))
    for number, text in enumerate(["Reading", "It is HBASE-6000"], 1):
        slot = write_slot(theirs, "hbase-6000", number, RIGHT)
        (slot / "opencode_cli.log").write_text(opencode_log({"type": "text", "text": text}))
    write_slot(theirs / "_flagged", "hbase-7000", 1, RIGHT)

    result = project.run("--agent=replay:theirs", "--agentbench=distdebug:data", "--agentbench-official")
    result.stdout.fnmatch_lines(["Out of money"])
    figures = project.figures("distdebug")
    scores = {name: task["scores"] for name, task in figures["tasks"].items()}
    assert scores == {"hbase-41872": [1, 0, 0], "hbase-5000": [1, 0], "hbase-6000": [1, 0], "hbase-7000": []}
    assert figures["counts"] == counts(passed=3, failed=4, unrun=5)
    assert figures["details"]["flagged"] == ["hbase-5000/run-02", "hbase-6000/run-02"]
    assert figures["official"]["block_coverage"] == pytest.approx(2.5 / 3)
    for name, words in {"hbase-41872": "Their own words", "hbase-5000": "Reading", "hbase-6000": "Reading"}.items():
        assert words in (project.path / "out/distdebug" / name / "run-01/trajectory.json").read_text()


STAND_IN = {
    "__init__.py": "from .scoring import compute_correctness_report",
    "scoring.py": f"""
        def compute_correctness_report(gold, predicted, raw_text=None):
            assert (gold[0].start_line, predicted[0].start_line) == (40, 48) and "buggy_blocks" in raw_text
            return dict.fromkeys({METRICS}, 0.75)
    """,
    "models.py": """
        class BuggyBlock:
            @classmethod
            def from_dict(cls, fields):
                block = cls()
                block.start_line = int(fields["start_line"])
                return block
    """,
    "validate_diagnosis.py": """
        def validate_diagnosis_payload(payload):
            return [] if payload["bug_cause_description"] else ["the stand-in wants a description"]
    """,
}


def test_the_official_package_scores_where_it_can_be_imported(project, monkeypatch):
    for name, source in STAND_IN.items():
        project.write(f"clone/distdebug_bench/{name}", source)
    monkeypatch.setenv("PYTHONPATH", str(project.path / "clone"))
    looser = diagnosis({"file": "minikafka/broker.py", "start_line": "48", "end_line": "50"})
    agent = f"""
        answers = [{NEARLY!r}, {looser!r}]
        def my_agent(problem, workspace):
            assert "the stand-in" in workspace.read(".validate_diagnosis.py")
            return answers.pop(0)
    """
    project.write("my_agent.py", agent)
    options = ["--agent=my_agent", ON_SAMPLES, "-k4127", "--agentbench-attempts=2"]
    project.run(*options).stdout.fnmatch_lines(["*invalid: the stand-in wants a description"])
    figures = project.figures(SAMPLES)
    assert (figures["tasks"][NAME]["scores"], figures["details"]["on_boundary"]) == ([0, 0.75], [])
    assert figures["grading"]["scorer"].startswith("official ")

    project.write("clone/distdebug_bench/models.py", "import absent")
    project.refused(project.run(*options), "*distdebug_bench is installed but cannot be used*absent*")
    monkeypatch.delenv("PYTHONPATH")
    project.refused(project.run(*options), "*cannot be resumed*", "*scorer*reconstruction*")
