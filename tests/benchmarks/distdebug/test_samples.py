"""The bundled incidents are real: each fault can be reproduced, its fix ends it, and its labels point at that fix.

A script in ``reproductions`` prints its incident's log, and exits with "fault reproduced" if it saw the fault.
"""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_agentbench.benchmarks.history import build_repository
from pytest_agentbench.core.errors import InfrastructureError

SAMPLES = Path(__file__).parents[3] / "fixtures" / "distdebug"
REPRODUCTIONS = Path(__file__).parent / "reproductions"
SYSTEMS = json.loads((SAMPLES / "benchmark" / "systems.json").read_text())
FOLDERS = sorted(path.parent for path in SAMPLES.glob("benchmark/bugs/*/*/report.json"))


def git(repository, *arguments):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", f"--git-dir={repository}", *arguments], env=env, text=True)


@dataclass(frozen=True)
class Incident:
    report: dict
    blocks: list
    log: Path
    repository: Path

    @property
    def snapshot(self):
        return self.report["branch"]

    @property
    def fix(self):
        return self.report["fix_link"].rpartition("/commit/")[2]

    def reproduce(self, revision, folder):
        archive = folder / "tree.zip"
        git(self.repository, "archive", f"--output={archive}", revision)
        script = REPRODUCTIONS / f"{self.report['system']}_{self.report['id']}.py"
        command = [sys.executable, "-S", script]
        return subprocess.run(command, env={"PYTHONPATH": str(archive)}, capture_output=True, text=True, timeout=60)


@pytest.fixture(scope="module")
def repositories(tmp_path_factory):
    built = {system: tmp_path_factory.mktemp(system) for system in SYSTEMS}
    for system, target in built.items():
        build_repository(SAMPLES / "repositories" / system, target)
    return built


@pytest.fixture(params=FOLDERS, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def incident(request, repositories):
    folder = request.param
    report = json.loads((folder / "report.json").read_text())
    assert (report["system"], report["id"]) == (folder.parent.name, folder.name)
    [log] = (folder / report["artifact_dir"]).iterdir()
    return Incident(report, json.loads((folder / "blocks.json").read_text()), log, repositories[report["system"]])


def test_the_snapshot_has_the_fault_and_prints_the_attached_log(incident, tmp_path):
    result = incident.reproduce(incident.snapshot, tmp_path)
    assert result.stderr == "fault reproduced\n"
    assert result.stdout == incident.log.read_text()


def test_the_fix_ends_the_fault(incident, tmp_path):
    result = incident.reproduce(incident.fix, tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert "ERROR" not in result.stdout


def test_the_fix_follows_the_snapshot_and_names_the_incident(incident):
    assert incident.fix in git(incident.repository, "rev-list", f"{incident.snapshot}..main").split()
    git(incident.repository, "merge-base", "--is-ancestor", incident.snapshot, incident.fix)
    subject = git(incident.repository, "log", "-1", "--format=%s", incident.fix)
    assert subject.startswith(f"{incident.report['system'].upper()}-{incident.report['id']}: ")


def test_each_block_lies_in_its_function(incident):
    assert incident.blocks
    for block in incident.blocks:
        node = ast.parse(git(incident.repository, "show", f"{incident.snapshot}:{block['file']}"))
        for name in block["function"].split("."):
            [node] = [child for child in node.body if getattr(child, "name", None) == name]
        assert node.lineno <= block["start_line"] < block["end_line"] <= node.end_lineno + 1


def test_each_block_overlaps_the_fix(incident):
    for block in incident.blocks:
        diff = git(incident.repository, "diff", "-U0", incident.snapshot, incident.fix, "--", block["file"])
        changed = set()
        for start, count in re.findall(r"^@@ -(\d+)(?:,(\d+))?", diff, re.MULTILINE):
            # An insertion replaces no lines, and counts as a change to the line before it.
            changed.update(range(int(start), int(start) + max(int(count or 1), 1)))
        assert changed & set(range(block["start_line"], block["end_line"]))


def test_nothing_that_the_agent_sees_names_the_incident_or_its_fix(incident):
    history = git(incident.repository, "log", "--patch", "--format=%B", incident.snapshot)
    report, log = incident.report, incident.log
    visible = "\n".join([report["title"], report["description"], log.name, log.read_text(), history])
    assert report["id"] not in visible
    assert incident.fix[:7] not in visible


def test_every_kind_of_branch_value_is_used(repositories):
    kinds = set()
    for folder in FOLDERS:
        branch = json.loads((folder / "report.json").read_text())["branch"]
        kind = git(repositories[folder.parent.name], "cat-file", "-t", branch).strip()
        kinds.add(kind if kind == "tag" else "full hash" if len(branch) == 40 else "short hash")
    assert kinds == {"tag", "full hash", "short hash"}


def test_the_hashes_do_not_depend_on_the_machine(repositories, tmp_path, monkeypatch):
    source = shutil.copytree(SAMPLES / "repositories" / "tinylease", tmp_path / "source")
    for path in [*source.rglob("*.py"), *source.rglob("*.md"), source / "history.yaml"]:
        path.write_text(path.read_text(), newline="\r\n")
    (tmp_path / ".gitconfig").write_text("[init]\ndefaultBranch = trunk\n[i18n]\ncommitEncoding = latin1\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(tmp_path / "elsewhere"))
    target = tmp_path / "target"
    target.mkdir()

    build_repository(source, target)

    assert git(target, "show-ref", "--head") == git(repositories["tinylease"], "show-ref", "--head")
    assert git(target, "rev-parse", "--is-bare-repository") == "true\n"
    git(target, "fsck", "--strict")


@pytest.mark.parametrize(("old", "matches"), [("three", 0), ("two", 2)])
def test_an_edit_must_match_exactly_once(tmp_path, old, matches):
    (tmp_path / "source").mkdir()
    (tmp_path / "source" / "a.txt").write_text("one two two\n")
    (tmp_path / "history.yaml").write_text(
        f"- {{message: Start, date: 2024-01-01T00:00:00Z, add: [a.txt], edit: [{{file: a.txt, old: {old}, new: x}}]}}"
    )
    with pytest.raises(InfrastructureError, match=f"matches a.txt {matches} times"):
        build_repository(tmp_path, tmp_path / "target")


def test_a_missing_git_is_an_infrastructure_error(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InfrastructureError, match="git is not installed"):
        build_repository(SAMPLES / "repositories" / "tinylease", tmp_path)


def test_a_failing_git_is_an_infrastructure_error(tmp_path):
    (tmp_path / "refs").write_text("a file where git needs a folder")
    with pytest.raises(InfrastructureError, match="Not a directory"):
        build_repository(SAMPLES / "repositories" / "tinylease", tmp_path)
