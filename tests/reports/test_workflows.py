"""The example workflows. Their own shell steps run here; GitHub's actions cannot."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pytest_agentbench.reports.markdown import MARKER

from ..support import COUNTING_AGENT, ROOT, SAMPLES, unavailable
from .runs import evidence_in

FOLDER = ROOT / "conftest_examples/github_actions"
FETCH = "Take the base branch's baseline"
# This stands in for gh, with each artifact as a folder.
ARTIFACTS = """#!/bin/sh
if [ "$1" = api ]; then [ ! -d ".artifacts/${2##*name=}" ] || echo 7; else cp -r ".artifacts/$7" "$9"; fi
"""


@pytest.fixture
def step(project):
    def step(file, job, name, **variables):
        workflow = yaml.safe_load((FOLDER / file).read_text())
        [script] = [each["run"] for each in workflow["jobs"][job]["steps"] if each.get("name") == name]
        path = os.pathsep.join([str(project.path / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = {**workflow["env"], **os.environ, "PATH": path, "BENCHMARK": SAMPLES}
        environment |= {"RUNNER_TEMP": str(project.path), **variables}
        # Workers would only cost time.
        command = ["bash", "-eo", "pipefail", "-c", script.replace("-n 4", "")]
        return subprocess.run(command, env=environment).returncode

    return step


def test_actionlint_accepts_them():
    program = shutil.which("actionlint") or unavailable("actionlint is not installed")
    files = sorted(FOLDER.glob("*.yml"))
    result = subprocess.run([program, *files], capture_output=True, text=True)
    assert (len(files), result.returncode, result.stdout) == (2, 0, "")


def test_a_baseline_then_a_gate_then_the_same_in_shards(project, step):
    project.write("my_agent.py", COUNTING_AGENT)
    assert step("agentbench.yml", "baseline", "Save a baseline") == 0
    assert step("agentbench.yml", "baseline", "Name the run", GITHUB_OUTPUT="output") == 0
    artifact = project.path / ".artifacts" / (project.path / "output").read_text().strip().removeprefix("artifact=")
    artifact.mkdir(parents=True)
    (project.path / "results").rename(artifact / "results")
    project.write("bin/gh", ARTIFACTS).chmod(0o755)
    git = ["git", "-c", "user.name=Someone", "-c", "user.email=someone@example.invalid"]
    for command in (["init", "-q"], ["add", "baseline.json"], ["commit", "-qm", "Base"], ["tag", "base"]):
        subprocess.run([*git, *command], check=True)
    project.write("baseline.json", "The pull request's own baseline is never read.")
    subprocess.run([*git, "commit", "-qam", "Lower the bar"], check=True)
    assert step("agentbench.yml", "gate", FETCH, BASE="base") == 0
    assert step("agentbench.yml", "gate", "Fetch the baseline's run", GITHUB_REPOSITORY="o/r") == 0
    assert step("agentbench.yml", "gate", "Run the gate", AGENT="null") == 1
    assert len(evidence_in((project.path / "report.html").read_text(), "baseline")) == 10
    assert project.summary("results")["gate"]["verdict"] == "regressed"
    (project.path / "results").rename("second")

    sharded = "agentbench-sharded.yml"
    assert step(sharded, "shard", FETCH, BASE="base", BASELINE="missing.json") != 0
    assert step(sharded, "shard", "Check the baseline") == 4
    assert step(sharded, "gate", FETCH, BASE="base") == 0
    assert step(sharded, "shard", "Run a shard", SHARD="1", SHARDS="2") == 0
    project.write("test_plain.py", "def test_it(): assert False")
    assert step(sharded, "shard", "Run a shard", SHARD="2", SHARDS="2") == 0
    shutil.rmtree(project.path / "baseline-run")
    assert step(sharded, "gate", "Fetch the baseline's run", GITHUB_REPOSITORY="o/r") == 0
    assert step(sharded, "gate", "Merge the shards, and run the gate") == 1, "An ordinary test failed."
    assert project.summary("results")["gate"]["passed"]
    assert step(sharded, "gate", "Draw the report") == 0
    assert len(evidence_in((project.path / "report.html").read_text(), "baseline")) == 10
    assert len(project.calls()) == 20
    assert "+0.0 points on 10 paired tasks" in (project.path / "report.html").read_text()


@pytest.mark.parametrize("file", ["agentbench.yml", "agentbench-sharded.yml"])
def test_one_comment_is_written_and_then_updated(project, step, file):
    project.write("bin/gh", '#!/bin/sh\nif [ "$2" = --paginate ]; then cat found; else echo "$4 $5" >sent; fi').chmod(
        0o755
    )

    def comment(found):
        project.write("found", found)
        assert step(file, "gate", "Write or update the comment", GITHUB_REPOSITORY="o/r", NUMBER="7", LINK="link") == 0
        return (project.path / "sent").read_text(), (project.path / "comment.md").read_text()

    without_results = f"{MARKER}\nThe run ended without results.\n\n[The report](link)\n"
    assert comment("") == ("POST repos/o/r/issues/7/comments\n", without_results)
    project.write("results/summary.md", "Fine.\n")
    assert comment("42\n") == ("PATCH repos/o/r/issues/comments/42\n", "Fine.\n\n[The report](link)\n")


@pytest.mark.parametrize("file", ["agentbench.yml", "agentbench-sharded.yml"])
def test_the_gate_fails_where_it_gets_no_key(step, file):
    job = yaml.safe_load((FOLDER / file).read_text())["jobs"]["gate"]
    assert job["if"] in ("github.event_name == 'pull_request'", "always()"), "a skipped job would count as passed"

    def status(head, actor):
        variables = {"HEAD_REPOSITORY": head, "GITHUB_REPOSITORY": "o/r", "GITHUB_ACTOR": actor}
        return step(file, "gate", job["steps"][0]["name"], **variables)

    assert [status("o/r", "someone"), status("fork/r", "someone"), status("o/r", "dependabot[bot]")] == [0, 1, 1]
