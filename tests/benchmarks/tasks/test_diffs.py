import os
import re
import shutil
import subprocess

import pytest

from pytest_agentbench.benchmarks.tasks import answers
from pytest_agentbench.benchmarks.tasks.grader import try_patch
from pytest_agentbench.host import processes

from .support import FIX, commit, git, read_task, write_task

FILES = {
    "files/.gitignore": "build/\n*.log\n",
    "files/kept.log": "tracked all the same\n",
    "files/gone/only.txt": "1\n",
    "files/to-folder": "2\n",
    "files/to-file/inner": "3\n",
    "files/to-link": "4\n",
    "files/run.sh": "echo\n",
    "files/windows.txt": "a\r\nb\r\n",
    "files/latin.txt": b"caf\xe9\n",
    "files/image.bin": bytes(range(256)),
}
EDITS = r"""
echo more >> calc.py; echo more >> kept.log; printf 'c\r\n' >> windows.txt; printf '\351\n' >> latin.txt
printf '\0\1' >> image.bin; printf '\0\377' > new.bin; printf 'no newline' > 'a "b" é.txt'; : > ./:empty
chmod +x run.sh; echo x > tool; chmod +x tool; rm -r gone to-folder to-file to-link
mkdir to-folder; echo 5 > to-folder/inner; echo 6 > to-file; ln -s ../outside to-link
"""
LITTER = "mkdir -p build/x __pycache__; touch build/x/y new.log __pycache__/calc.pyc solution.patch; mkfifo pipe"
REPAIR = "sed -i.log 's/+ 2/* 2/' calc.py"


@pytest.fixture
def task(tmp_path):
    return read_task(write_task(tmp_path / "task", FILES))


def names(patch):
    return re.findall(r"^diff --git a/(\S+)", patch, re.MULTILINE)


def test_every_kind_of_change_reaches_git_and_the_grader(tmp_path, task, answer_after, runtime):
    patch = answer_after(task, f"{EDITS}\n{LITTER}").solution
    assert "+more" in patch

    edited, patched = (shutil.copytree(tmp_path / "task/files", tmp_path / name) for name in ("edited", "patched"))
    subprocess.run(["sh", "-ec", EDITS], cwd=edited, check=True)
    git(patched, "init", "-q")
    git(patched, "apply", stdin=patch.encode())
    for folder in (edited, patched):
        git(folder, "init", "-q")
        git(folder, "add", "-Af")
    assert git(patched, "ls-files", "-s") == git(edited, "ls-files", "-s")

    command = 'command = "test ! -e gone && git add -Af && git write-tree"'
    listing = read_task(write_task(tmp_path / "task", {"task.toml": command}))
    git(shutil.copytree(tmp_path / "task/hidden", edited, dirs_exist_ok=True), "add", "-Af")
    assert try_patch(listing, patch, runtime).output.split()[-1] == git(edited, "write-tree")


@pytest.mark.parametrize(
    "then",
    [
        "git checkout -qb other; git -c user.name=A -c user.email=a@example.invalid commit -qam Fix",
        "rm -rf .git",
        "echo junk | tee .git/HEAD .git/index .git/config",
        "git update-index --assume-unchanged calc.py; git init -q to-file",
        "chmod 0 calc.py gone",
    ],
)
def test_the_state_of_git_and_of_permissions_makes_no_difference(task, answer_after, then):
    patch = answer_after(task, f"{REPAIR}; {then}").solution
    assert names(patch) == ["calc.py"]
    assert patch.endswith(FIX)


def test_the_host_runs_git_only_in_its_own_folders(task, answer_after, monkeypatch):
    folders, run = [], processes.run

    def watched(command, **options):
        folders.extend(command[2:3] if os.path.basename(command[0]) == "git" else [])
        return run(command, **options)

    monkeypatch.setattr(processes, "run", watched)
    assert answer_after(task, REPAIR).solution.endswith(FIX)
    assert {os.path.relpath(each, os.environ["AGENTBENCH_CACHE"]).split("/")[0] for each in folders} - {"clones"} == {
        "snapshots"
    }


def test_converted_line_ends_and_submodules_are_no_change(tmp_path, answer_after, runtime):
    repository = tmp_path / "repository"
    first = commit(repository, {".gitattributes": "*.bat eol=crlf\n", "a.bat": "one\n", "b.bat": "one\n"})
    git(repository, "update-index", "--add", "--cacheinfo", f"160000,{first},vendor")
    git(repository, "commit", "-qm", "Vendor")
    settings = f'repository = "../repository"\ncommit = "{git(repository, "rev-parse", "HEAD")}"\ncommand = "cat a.bat"'
    task = read_task(write_task(tmp_path / "task", {"files/calc.py": None, "task.toml": settings}))
    patch = answer_after(task, r"printf 'two\r\n' >> a.bat; touch vendor/file").solution
    assert names(patch) == ["a.bat"]
    assert patch.endswith(" one\n+two\n")
    assert try_patch(task, patch, runtime).output.endswith("one\r\ntwo\r\n")


@pytest.mark.parametrize(
    ("script", "returned", "patch"),
    [
        (":", "It is fine as it is.", ""),
        (":", FIX.strip(), FIX),
        (":", f"Try this:\n```diff\n{FIX}```\nDone.", FIX),
        (f"printf %s '{FIX}' > solution.patch", None, FIX),
    ],
)
def test_an_agent_that_edits_nothing_may_give_a_diff(task, answer_after, script, returned, patch):
    assert answer_after(task, script, returned).solution == patch


def test_too_much_is_refused(task, answer_after, monkeypatch):
    assert "'big': It is larger than 16 MiB" in answer_after(task, "head -c 17000000 /dev/zero > big").failure
    monkeypatch.setattr(answers, "MOST_FILES", 2)
    assert "3 files changed, and the limit is 2" in answer_after(task, "touch a b c d.log").failure
