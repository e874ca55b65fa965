"""Reading tasks, and refusing those that cannot run. None of this needs an engine."""

import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.benchmarks.harbor.checks import check
from pytest_agentbench.benchmarks.harbor.files import copied_files
from pytest_agentbench.benchmarks.harbor.permissions import Permissions
from pytest_agentbench.core.errors import InputError

from .support import OBEDIENT, OFFLINE, write_task

NOTHING = Permissions(None, ())
IN_FULL = """
version = "1.0"
artifacts = ["/app/out"]
[task]
name = "org/name"
keywords = ["shell"]
[metadata]
difficulty = "easy"
tags = ["files", 3]
written = 2025-01-02
[agent]
timeout_secs = 5
[environment]
docker_image = "some/image"
allow_internet = false
memory = "1.5G"
"""


def tasks_in(folder):
    return load_benchmark("harbor", folder).tasks()


def complaint(folder, permissions=NOTHING):
    with pytest.raises(InputError) as raised:
        check(tasks_in(folder), permissions)
    return str(raised.value)


def test_a_task_is_read_with_its_labels_and_without_its_canary(tmp_path):
    instruction = "<!-- A CANARY -->\n# the canary again\n\n  Do it.\n# A canary in the text stays.\n"
    write_task(tmp_path / "one", instruction, IN_FULL)
    (tmp_path / "README.md").touch()
    (tmp_path / "docs").mkdir()
    (task,) = tasks_in(tmp_path)
    assert (task.id, task.prompt) == ("org/name", "  Do it.\n# A canary in the text stays.\n")
    assert load_benchmark("harbor").facets(task) == {"difficulty": ["easy"], "tag": ["files", "shell"]}
    assert task.settings.environment.memory_bytes == 1536 << 20
    misspelt, ignored = check([task], NOTHING)
    assert (
        "(org/name): The key 'agent.timeout_secs' is unknown, and is ignored. Did you mean 'timeout_sec'?" in misspelt
    )
    assert "`artifacts`" in ignored
    assert tasks_in(tmp_path / "one") == [task]

    saved = {"task.toml": IN_FULL, "instruction.md": instruction}
    for encoding in ("utf-8-sig", "utf-16"):
        write_task(
            tmp_path / "one", files={name: text.replace("\n", "\r\n").encode(encoding) for name, text in saved.items()}
        )
        assert tasks_in(tmp_path) == [task]


def test_the_hash_covers_the_whole_task_but_not_what_tools_leave_in_its_folder(tmp_path):
    hashes = [tasks_in(write_task(tmp_path))[0].hash]
    parts = ["environment/data", "environment/Dockerfile", "tests/a/b.py", "solution/x", "README.md", "instruction.md"]
    for name in parts:
        hashes.append(tasks_in(write_task(tmp_path, files={name: "new"}))[0].hash)
    for more in ("cpus = 2", "[metadata]\ndifficulty = 'easy'"):
        hashes.append(tasks_in(write_task(tmp_path, settings=OFFLINE + more))[0].hash)
    (tmp_path / "environment/data").chmod(0o755)
    hashes.append(tasks_in(tmp_path)[0].hash)
    assert len(set(hashes)) == len(hashes)
    litter = dict.fromkeys(["tests/__pycache__/a.pyc", "results/run.json", "report.html"], "")
    assert tasks_in(write_task(tmp_path, None, None, None, files=litter))[0].hash == hashes[-1]


def test_ignored_files_are_not_copied_and_no_link_leaves_the_task(tmp_path):
    files = {"tests/.harborignore": "*.log\n/big/\n", "tests/sub/.harborignore": "!kept.log", "shared/lib.sh": ""}
    files |= dict.fromkeys(["tests/a.log", "tests/big/x", "tests/sub/kept.log", "tests/sub/b.log"], "")
    task = write_task(tmp_path / "task", files=files)
    (task / "tests/shared").symlink_to("../shared")
    assert list(copied_files(task, "tests")) == ["tests/shared/lib.sh", "tests/sub/kept.log", "tests/test.sh"]
    (tmp_path / "private").touch()
    for target, words in {"../../private": "leads out of its task", "..": "a folder that holds it"}.items():
        (task / "tests/link").symlink_to(target)
        with pytest.raises(InputError, match=words):
            tasks_in(task)
        (task / "tests/link").unlink()


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a/task.yaml": ""}, "Terminal-Bench 1"),
        ({"a/b/task.toml": ""}, "nor a folder directly in it"),
        ({"a/instruction.md": ""}, "Cannot read .*task.toml"),
        ({"a/task.toml": "[agent"}, "task.toml: not valid TOML"),
        ({"a/task.toml": "agent.timeout_sec = nan"}, "agent.timeout_sec is NaN"),
        ({"a/task.toml": "agent.network_mode = 'none'"}, "agent.network_mode .*'no-network'"),
        ({"a/task.toml": "environment.memory = '2 gigs'"}, "Write a size"),
        ({"a/task.toml": "environment = {memory = '2G', memory_mb = 2000}"}, "but memory_mb is 2000"),
        ({"a/task.toml": "task.name = 'o/n'", "b/task.toml": "task.name = 'o/n'"}, "both named 'o/n'"),
    ],
)
def test_a_folder_that_cannot_be_read_says_why(tmp_path, files, words):
    with pytest.raises(InputError, match=words):
        tasks_in(write_task(tmp_path, None, None, None, files=files))


@pytest.mark.parametrize(
    ("more", "files", "words"),
    [
        ("[[steps]]\nname = 'a'", {"instruction.md": None, "tests/test.sh": None}, "needs several steps"),
        ("", {"environment/docker-compose.yaml": ""}, "needs several containers"),
        ("[verifier]\nenvironment_mode = 'separate'", {}, "needs a separate verifier"),
        ("[verifier.environment]", {}, "needs a separate verifier"),
        ("os = 'windows'", {}, "needs Windows"),
        ("gpus = 1", {}, "needs a GPU"),
        ("tpu = {type = 'v4'}", {}, "needs a TPU"),
        ("mcp_servers = [{name = 'a'}]", {}, "needs tool servers"),
        ("skills_dir = '/skills'", {}, "needs skills"),
        ("[agent]\nnetwork_mode = 'allowlist'", {}, "needs a network allowlist"),
        ("", {"trajectory.json": "{}"}, "needs an earlier conversation"),
        ("", {"instruction.md": "# canary\n"}, "has no instruction.md, or an empty one"),
        ("", {"tests/test.sh": None}, "has no tests/test.sh"),
        ("", {"task.toml": ""}, "has neither a docker_image"),
        ("", {"tests/test.sh": b"#!/bin/sh\r\n"}, "has a tests/test.sh that no shell can run"),
        ("", {"solution/solve.sh": b"\xef\xbb\xbf#!/bin/sh\n"}, "has a solution/solve.sh that no shell can run"),
        ("[verifier.env]\nKEY = '${HOME}'", {}, "reads this machine's variable HOME: allow that with"),
    ],
)
def test_a_task_that_cannot_run_is_refused_by_name(tmp_path, more, files, words):
    write_task(tmp_path / "odd", settings=OFFLINE + more, files=files)
    write_task(tmp_path / "fine", settings=f"{OFFLINE}gpus = 0\nmcp_servers = []")
    heading, reason, remedy = complaint(tmp_path).splitlines()
    assert (heading, remedy) == ("1 task cannot run:", "To run the rest, pass -k 'not odd'")
    assert reason.startswith(f"  odd {words}")


@pytest.mark.parametrize(
    ("settings", "asks"),
    [
        ("", [True, True, True]),
        ("allow_internet = false", [False, False, False]),
        ("allow_internet = false\nnetwork_mode = 'public'\n[agent]\nnetwork_mode = 'no-network'", [True, False, True]),
        ("network_mode = 'no-network'\n[verifier]\nnetwork_mode = 'public'", [False, False, True]),
    ],
)
def test_a_phase_has_a_network_only_if_it_asks_and_the_user_allows(tmp_path, settings, asks):
    (task,) = tasks_in(write_task(tmp_path, settings=f"[environment]\ndocker_image = 'i'\n{settings}"))
    for allowed in (True, False):
        permissions = Permissions(allowed, ())
        assert check([task], permissions) == []
        connected = [permissions.connects(task.settings, phase) for phase in task.settings.phases]
        assert connected == [allowed and each for each in asks]
    if any(asks):
        assert "--agentbench-network=on" in complaint(tmp_path)
    else:
        assert check([task], NOTHING) == []


def test_only_listed_variables_are_read(monkeypatch):
    monkeypatch.setenv("LISTED", "yes")
    monkeypatch.setenv("OTHER", "no")
    monkeypatch.delenv("UNSET", raising=False)
    permissions = Permissions(None, ("LISTED", "UNSET"))
    env = {"A": "${LISTED:-d}", "B": "${OTHER:-d}", "C": "${UNSET:-}", "D": "in ${LISTED}"}
    assert permissions.resolved(env) == {"A": "yes", "B": "d", "C": "", "D": "in ${LISTED}"}
    assert list(permissions.lacking({**env, "E": "${OTHER}", "F": "${UNSET}"})) == ["OTHER", "UNSET"]


def test_only_selected_tasks_are_refused_and_no_pytest_command_imports_a_tasks_files(project):
    project.write("my_agent.py", OBEDIENT)
    bomb = dict.fromkeys(["tests/test_it.py", "tests/conftest.py", "environment/test_app.py"], "open('calls', 'w')")
    write_task(project.path / "tasks/online", settings="environment.docker_image = 'i'", files=bomb)
    write_task(project.path / "tasks/gpu", settings=f"{OFFLINE}gpus = 1")
    assert project.collected("--agentbench=harbor:tasks") == ["harbor::test_task[gpu]", "harbor::test_task[online]"]
    result = project.run("--agent=my_agent", "--agentbench=harbor:tasks", "-k", "not gpu")
    project.refused(result, "ERROR: A network is asked for, * by 1 task (online). *")
    assert project.pytest().ret == pytest.ExitCode.NO_TESTS_COLLECTED
    assert not {"calls", "out"} & {path.name for path in project.path.iterdir()}
