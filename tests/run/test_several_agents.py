"""Several agents in one command, and the history of runs."""

import json
import re
import subprocess
import xml.etree.ElementTree as ET

import pytest

from pytest_agentbench.cli import main
from pytest_agentbench.core.errors import InputError
from pytest_agentbench.run.folders import agent_folders

from ..support import counts

WORDS = [f"word{letter}" for letter in "abcdefghijkl"]
AGENT = """
from pathlib import Path

def agent(problem, workspace):
    with open("calls", "a") as file:
        print(__name__, problem.prompt, file=file)
    workspace.record(cost={cost})
    return problem.prompt[::-1] if problem.prompt in Path(__name__ + ".txt").read_text() else "no"
"""
THREE = ["--agent=good", "--agent=half", "--agent=poor"]


def line_up(project, monkeypatch):
    project.reverse()
    monkeypatch.setenv("WORDS", " ".join(WORDS))
    for name, cost, knows in [("good", 1, WORDS), ("half", 0.5, WORDS[:9]), ("poor", 0.5, [])]:
        project.write(f"{name}.py", AGENT.format(cost=cost))
        project.write(f"{name}.txt", " ".join(knows))


def rows(text):
    return [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()]


def test_they_share_a_budget_resume_and_end_with_a_table(project, monkeypatch, capsys):
    line_up(project, monkeypatch)
    result = project.run(*THREE, "--agentbench-budget=8")
    assert project.calls() == [f"{name} {word}" for word in WORDS[:4] for name in ("good", "half", "poor")]
    assert project.figures("reverse", "out/poor")["counts"] == counts(failed=4, unrun=8)
    result.stdout.fnmatch_lines(
        ["To finish this run:", "  pytest * --agentbench-results=out", "  In each case, the run is unfinished"]
    )

    # The budget counts what all of them have spent before.
    project.run(*reversed(THREE), "--agentbench-budget=8.5")
    assert project.calls()[12:] == ["poor worde"]

    result = project.run(*THREE, "-n2", "--junitxml=junit.xml", "--html=report.html")
    result.assert_outcomes(passed=21, failed=15)
    assert len(project.calls()) == len(set(project.calls())) == 36
    capsys.readouterr()
    assert main(["compare", "out/good", "out/half", "out/poor/summary.json"]) == 0
    for text in (result.stdout.str(), capsys.readouterr().out):
        good, half, poor = [[cell for cell in row if not cell.endswith(" s")] for row in rows(text) if len(row) > 6][1:]
        assert good == ["good", "100.0%", "75.8% to 100.0%", "12", "$1.00", "$1.00"]
        assert half[:2] + half[4:] == ["half", "75.0%", "-25.0", "-57.0 to +19.8", "cannot tell", "$0.50", "$0.67"]
        assert poor[4:] == ["-100.0", "-100.0 to -38.8", "worse", "$0.50", "none solved"]
        assert "corrected for 2 comparisons" in text
    assert "Comparison of 3 runs" in (project.path / "report.html").read_text()
    assert ET.parse("junit.xml").find(".//property[@name='agentbench.agent2.reverse.score']").get("value") == "0.75"

    # Each run is an ordinary one, which knows only of its own agent's files.
    assert list(project.summary("out/half")["agent"]["inputs"]) == ["half.txt"]
    (project.path / "calls").unlink()
    project.write("half.txt", "changed")
    before = project.summary("out/good")
    project.refused(project.run(*THREE), "*out/half cannot be resumed*")
    assert project.summary("out/good") == before
    assert project.run("--agent=good", results="out/good").ret == 0
    assert (project.calls(), project.summary("out/good")) == ([], before)


def test_what_would_mislead_or_spend_by_accident_is_refused(project, monkeypatch):
    line_up(project, monkeypatch)
    for folder in ("old", "new"):
        project.write(f"{folder}/agent.py", "from prompts import agent")
        project.write(f"{folder}/prompts.py", AGENT.format(cost=1))
    project.refused(project.run("--agent=old/agent.py", "--agent=new/agent.py"), "*different modules named 'prompts'*")
    for folder in ("old", "new"):
        project.write(f"{folder}/packaged.py", f"from core_{folder} import agent")
        project.write(f"{folder}/core_{folder}/__init__.py", "from prompts import agent")
    result = project.run("--agent=old/packaged.py", "--agent=new/packaged.py")
    project.refused(result, "*different modules named 'prompts'*")
    # The second agent would find this file first, although the agent beside it does not import it.
    project.write("old/half.py", AGENT.format(cost=1))
    project.refused(project.run("--agent=good", "--agent=old/agent.py", "--agent=half"), "*modules named 'half'*")
    project.refused(project.run(*THREE, "--agentbench-save-baseline=base.json"), "*compared with the first*")
    monkeypatch.setenv("PYTEST_ADDOPTS", "--agent=poor --agentbench-sandbox=local")
    project.run("--agent=good", "--agent=half", "reverse::test_task[worda]", results="picked")
    assert project.calls() == ["good worda", "half worda"]


def test_fixture_agents_of_two_conftests_are_refused_for_their_other_fixtures(project):
    project.reverse()
    for name in "ab":
        project.write(f"test_{name}/__init__.py", "")
        project.write(f"test_{name}/conftest.py", f"import pytest\n@pytest.fixture\ndef agent_{name}(): return print")
    result = project.run("--agent=agent_a", "--agent=agent_b")
    project.refused(result, "*test_a/conftest.py*test_b/conftest.py*the other's fixtures*")


def test_a_keyword_selects_an_agent_only_by_its_whole_label(project, monkeypatch):
    def selected(keyword):
        tests = project.collected(*project.defaults, "--agent=good", "--agent=half", "-k", keyword)
        return [test.partition("[")[2] for test in tests]

    line_up(project, monkeypatch)
    monkeypatch.setenv("WORDS", "t1 t2 t3")
    assert selected("t2") == ["t2-agent1]", "t2-agent2]"]
    assert selected("agent2 and not t1") == ["t2-agent2]", "t3-agent2]"]
    project.refused(project.run(*THREE, "-k", "agent2 and t2"), "*'t2' is also part of 'agent2'*")


def test_each_agent_has_a_folder_of_its_own_whatever_its_spec():
    names = agent_folders(["openai/GPT-5", "replay:/data/a.jsonl", ".."])
    assert [name.partition("~")[0] for name in names] == ["openai-gpt-5", "replay-a.jsonl", "agent"]
    specs = ["a/b", "a:b", "A:b", "a-b", "/x/a.py", "/y/a.py", "a.py", "../a.py"]
    assert len(set(agent_folders(specs))) == len(specs)
    assert agent_folders(specs) == [agent_folders([spec])[0] for spec in specs]
    with pytest.raises(InputError, match="named twice"):
        agent_folders(["a", "b", "a"])


def test_the_history_has_each_runs_commit_and_whether_its_tree_was_dirty(project, monkeypatch, capsys):
    line_up(project, monkeypatch)
    git = ["git", "-c", "user.name=Someone", "-c", "user.email=someone@example.invalid"]
    for command in (["init", "-q"], ["add", "conftest.py", "good.*", "half.txt"], ["commit", "-qm", "Begin"]):
        subprocess.run([*git, *command], check=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True)[:8]
    project.pytest("--agent=good", "--agent=half", *project.defaults)  # The source of the second is untracked.
    project.write("good.txt", "worda")
    project.run("--agent=good", results="agentbench-results/0")
    (project.path / "agentbench-results/0/summary.json").unlink()
    project.write("agentbench-results/damaged/run.json", json.dumps({"format": 1}))

    capsys.readouterr()
    assert main(["runs"]) == 0
    printed = capsys.readouterr()
    assert [row[1:8] for row in rows(printed.out)[1:]] == [
        [f"{commit} (dirty)", "good", "reverse", "8.3%", "12", "$12.00", "unfinished"],
        [f"{commit} (dirty)", "half", "reverse", "75.0%", "12", "$6.00", "finished"],
        [commit, "good", "reverse", "100.0%", "12", "$12.00", "finished"],
    ]
    assert "damaged/run.json is damaged" in printed.err
    assert main(["runs", "absent"]) == 4
