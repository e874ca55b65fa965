"""``workspace.path``, in every kind of sandbox."""

import os
from contextlib import ExitStack, closing

import pytest

from pytest_agentbench.core.transcript import Transcript
from pytest_agentbench.host.cache import in_use
from pytest_agentbench.sandbox.runtime import Runtime
from pytest_agentbench.sandbox.snapshots import snapshot_workspace

from ..benchmarks.tasks.support import commit, git, write_task
from ..support import counts, wait_until
from .test_workspace import sandbox  # noqa: F401 - A fixture.

USED = """set -e
echo changed > a; rm gone; mkdir -p locked/in; echo 1 > locked/in/f; ln locked/in/f twin; ln -s /etc/passwd link
printf '#!/bin/sh' > tool; chmod +x tool; mkfifo pipe; head -c 3000000 /dev/zero > big; chmod 0 locked/in/f locked
echo home > ~/h; echo tmp > "${TMPDIR:-/tmp}/t"
"""
EDITING_AGENT = """
import subprocess

def my_agent(problem, workspace):
    with open("calls", "a") as file:
        file.write(f"{workspace.path}\\n")
    if problem.kind == "code":
        (workspace.path / "solution.py").write_text("import statistics\\ntask_func = statistics.median")
        return
    calc = workspace.path / "calc.py"
    calc.write_text(calc.read_text().replace("+", "*"))
    subprocess.run(["git", "add", "."], cwd=workspace.path, check=True)
    workspace.run(f"git config core.fsmonitor 'touch {MARK}'; git config diff.external 'touch {MARK}'")
"""


@pytest.fixture
def workspace(sandbox, tmp_path):  # noqa: F811
    start = commit(tmp_path / "repository", {"a": "first\n", "gone": "", "src/kept": "kept\n"})
    with in_use(), ExitStack() as stack:
        runtime = stack.enter_context(closing(Runtime(sandbox, lambda line: None, "")))
        workspace = snapshot_workspace(str(tmp_path / "repository"), start, {}, runtime)
        stack.enter_context(closing(workspace._handle))
        yield workspace


def test_the_host_and_the_sandbox_work_on_the_same_files(workspace):
    path = workspace.path
    (path / "new").mkdir()
    (path / "new/b").write_text("host\n")
    git(path, "add", ".")
    git(path, "commit", "-qm", "From the host")
    assert workspace.run("echo sandbox >> new/b && touch new/c top && echo more >> src/kept").exit_code == 0
    assert (path / "new/b").read_text() == workspace.read("new/b") == "host\nsandbox\n"
    assert git(path, "status", "--short").split() == ["M", "new/b", "M", "src/kept", "??", "new/c", "??", "top"]
    if workspace.run("which git").exit_code == 0:
        assert workspace.run("git add . && git init -q inner").exit_code == 0
        assert git(path / "inner", "status", "--short") == ""
    workspace._handle.close()
    assert not path.parent.exists()
    with pytest.raises(RuntimeError, match="attempt has ended"):
        workspace.path  # noqa: B018


def test_earlier_work_survives_and_each_try_starts_afresh(workspace):
    workspace._handle.hand_over(Transcript())
    assert workspace.run(USED).exit_code == 0
    first = workspace.path
    assert sorted(os.listdir(first)) == [".git", "a", "big", "link", "locked", "pipe", "src", "tool", "twin"]
    assert ((first / "a").read_text(), (first / "big").stat().st_size) == ("changed\n", 3_000_000)
    seen = workspace.run('./tool && chmod 700 locked twin && cat locked/in/f ~/h "${TMPDIR:-/tmp}/t"; readlink link')
    assert seen.output.split() == ["1", "home", "tmp", "/etc/passwd"]

    workspace._handle.hand_over(Transcript())
    assert not first.exists()
    assert sorted(os.listdir(workspace.path)) == [".git", "a", "gone", "src"]


def test_what_a_test_sets_up_through_the_path_is_there_for_each_try(workspace):
    (workspace.path / "given").write_text("given")
    (workspace.path / "gone").unlink()
    for _ in range(2):
        workspace._handle.hand_over(Transcript())
        assert workspace.run("cat given; ls").output.split() == ["givena", "given", "src"]
        (workspace.path / "given").write_text("spoilt")


def test_links_lead_us_nowhere(workspace, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "secret").write_text("secret")
    os.link(outside / "secret", workspace.path / "hard")
    before = [(each.stat().st_uid, each.stat().st_mode) for each in (outside, outside / "secret")]
    workspace.run(f"rm -rf .git; ln -s {outside} .git; ln -s {outside}/secret answer; ln -s {outside} folder")
    for name in ("answer", "folder/secret"):
        with pytest.raises(OSError, match=r"link|outside"):
            workspace._handle.collect(name)
    workspace._handle.close()
    assert [(each.stat().st_uid, each.stat().st_mode) for each in (outside, outside / "secret")] == before


def test_edits_are_the_answer_and_no_input_of_the_agent(project):
    project.write("my_agent.py", f"MARK = '{project.path}/ran'\n{EDITING_AGENT}")
    write_task(project.path / "own/doubling")
    project.run(
        "--agent=my_agent", "--agentbench=tasks:own", "--agentbench=bigcodebench-samples", "-k", "doubl or median"
    )
    assert project.figures("tasks")["counts"] == counts(passed=1)
    assert "statistics.median" in next(project.path.glob("out/big*/*/run-01/solution.py")).read_text()
    assert len(project.calls()) == 2
    assert not [path for path in project.calls() if os.path.exists(path) or "doubl" in path or "median" in path]
    assert not (project.path / "ran").exists()
    assert not [file for file in project.path.glob("out/*.json") if "calc.py" in file.read_text()]


def test_a_killed_run_leaves_a_folder_that_is_pruned(project, empty_cache):
    project.reverse()
    project.write(
        "my_agent.py", "import time\ndef my_agent(_, box): open('calls', 'w').write(str(box.path)); time.sleep(60)"
    )
    with project.start("--agent=my_agent") as process:
        wait_until(project.calls, "the agent has its folder")
        process.kill()
    assert project.agentbench("cache", "prune").ret == 0
    assert not os.path.exists(project.calls()[0])
