"""The workspace, through real sandboxes."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cache, partial
from pathlib import Path

import pytest
import typing_extensions
import uv

import pytest_agentbench
from pytest_agentbench import CommandResult
from pytest_agentbench.sandbox import choose_sandbox
from pytest_agentbench.sandbox.bwrap import Bubblewrap
from pytest_agentbench.sandbox.sites import SandboxSite
from pytest_agentbench.sandbox.spec import Limits, Spec
from pytest_agentbench.sandbox.venvs import Recipe
from pytest_agentbench.sandbox.workspace import SandboxedWorkspace

from ..support import running, unavailable, wait_until

SMALL = Limits(memory=200 << 20, processes=20, disk=20 << 20, output=4 << 20)


def open_in(stack, sandbox):
    workspace = SandboxedWorkspace(SandboxSite(sandbox, lambda: Spec(Recipe(), limits=SMALL)))
    stack.enter_context(closing(workspace._handle))
    return workspace


@pytest.fixture
def open_workspace():
    with ExitStack() as stack:
        yield partial(open_in, stack)


@pytest.fixture(scope="module")
def shared():
    """One workspace of each kind, for the tests that need no new one."""
    with ExitStack() as stack:
        yield cache(lambda name: open_in(stack, choose_sandbox(name)))


def choose(request):
    if needed := {"bwrap": "bwrap", "docker": "podman"}.get(request.param):
        request.getfixturevalue(needed)
    return choose_sandbox(request.param)


@pytest.fixture(params=["bwrap", "docker", "local"])
def sandbox(request):
    return choose(request)


@pytest.fixture
def workspace(shared, sandbox):
    return shared(sandbox.name)


@pytest.fixture(params=["bwrap", "docker"])
def isolated(shared, request):
    return shared(choose(request).name)


def python(code):
    return f"python -c {shlex.quote(code)}"


def unique_sleep():
    return f"sleep 300.{uuid.uuid4().int % 10**9}"


def test_commands(workspace):
    workspace.write("src/ä b.txt", "héllo\r\n")
    result = workspace.run('cat "ä b.txt" -; echo $WHO >&2; exit 3', cwd="src", env={"WHO": "me"}, stdin="in\n")
    assert result == CommandResult("héllo\r\nin\nme\n", 3, False)
    assert workspace.run("yes | head -n 1; printf '\\377' > raw").output == "y\n"
    assert workspace.read(Path("raw")) == "\ufffd"
    assert workspace.run("true", cwd="nowhere").exit_code == 126
    assert workspace.run("kill -TERM $$").exit_code == 143


def test_no_byte_is_special_on_the_way(workspace):
    for text in ("\x10", "\x11", "\x10", "q", "".join(map(chr, range(256)))):  # The first two detach from podman.
        workspace.write("file", text)
        assert workspace.read("file") == text


def test_large_input_and_output(workspace):
    result = workspace.run("cat", stdin="start" + "." * 3_000_000 + "end")
    assert (result.exit_code, result.output[:5], result.output[-3:]) == (0, "start", "end")
    assert "bytes left out" in result.output
    assert len(result.output) < 1_600_000


def test_a_command_may_be_longer_than_an_argument(workspace):
    result = workspace.run(f"wc -c <<'END'\n{'é' * 100_000}\nEND\ncat; exit 3", stdin="in")
    assert (result.output.split(), result.exit_code) == (["200001", "in"], 3)


def test_files_stay_inside(workspace, tmp_path):
    outside = tmp_path / "outside"
    outside.write_text("secret")
    workspace.run(f"ln -s {shlex.quote(str(outside))} link; echo fine > real; ln -s real inner")
    assert workspace.read("inner") == "fine\n"
    for path in ("link", "../x", outside):
        with pytest.raises(PermissionError):
            workspace.read(path)
        with pytest.raises(PermissionError):
            workspace.write(path, "changed")
    with pytest.raises(FileNotFoundError):
        workspace.read("missing")
    assert outside.read_text() == "secret"


def test_a_new_workspace_is_private_and_lasts_as_long_as_its_attempt(open_workspace, sandbox, workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-planted")
    new = open_workspace(sandbox)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda n: new.run(f"printf {n}").output, range(8))) == list("01234567")
    assert new.run("sleep 0.1; echo still").output == "still\n", "it ended with the thread that started it"

    seen = new.run("env; pwd").output
    assert "sk-planted" not in seen
    assert "test_a_new_workspace" not in seen

    folder = new.run('touch mine ~/mine "${TMPDIR:-/tmp}/mine"; pwd').output.strip()
    assert workspace.run('find . ~ "${TMPDIR:-/tmp}" -name mine').output == ""
    new._handle.close()
    assert not Path(folder, "mine").exists()
    with pytest.raises(RuntimeError, match="attempt has ended"):
        new.run("true")


def test_a_timeout_keeps_the_output_and_no_process(workspace):
    sleep = unique_sleep()
    result = workspace.run(f"echo so far; {sleep}", timeout=0.5)
    assert result == CommandResult("so far\n", 137, True)
    assert not running(sleep)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
class TestLimits:
    def test_a_daemon_does_not_outlive_its_command(self, workspace):
        sleep = unique_sleep()
        assert workspace.run(f"(setsid {sleep} &); sleep 0.1").exit_code == 0
        assert not running(sleep)

    @pytest.mark.parametrize(
        ("command", "reason"),
        [
            ("yes", "printed more than 4 MiB of output"),
            (python("import time; x = b'x' * (300 << 20); time.sleep(30)"), "used more than 200 MiB of memory"),
            ("for n in $(seq 30); do sleep 30 & done; wait", "started more than 20 processes"),
            ("head -c 26000000 /dev/zero > ~/big; sleep 30", "used more than 20 MiB of disk space"),
        ],
    )
    def test_each_is_named_and_the_workspace_goes_on(self, workspace, command, reason):
        result = workspace.run(command)
        assert result.output.endswith(f"[stopped: the command {reason}]\n")
        assert workspace.run("sleep 0.2; rm -f ~/big; echo fine").output == "fine\n"

    def test_forks_that_share_memory_are_not_charged_for_it_twice(self, workspace):
        code = "import os, time; x = b'x' * (100 << 20); os.fork(); os.fork(); time.sleep(0.4)"
        assert workspace.run(python(code)) == CommandResult("", 0, False)

    def test_nothing_survives_a_killed_host(self, sandbox):
        sleep = unique_sleep()
        script = f"""
from pytest_agentbench.sandbox import choose_sandbox, sites, spec, venvs, workspace
site = sites.SandboxSite(choose_sandbox({sandbox.name!r}), lambda: spec.Spec(venvs.Recipe()))
host = workspace.SandboxedWorkspace(site)
host.run("(setsid {sleep} &); {sleep}")
"""
        with subprocess.Popen([sys.executable, "-"], stdin=subprocess.PIPE, text=True) as process:
            with process.stdin:
                process.stdin.write(script)
            wait_until(lambda: len(running(sleep)) >= 2, "the command runs")
            process.kill()
        wait_until(lambda: not running(sleep), "it is gone")


class TestIsolation:
    def test_no_network(self, isolated):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            result = isolated.run(python(f"import socket; socket.create_connection({listener.getsockname()})"))
        assert "ConnectionRefusedError" in result.output
        assert isolated.run(python("import socket; print(socket.if_nameindex())")).output == "[(1, 'lo')]\n"

    def test_no_privileges(self, isolated):
        status = dict(line.split(":", 1) for line in isolated.run("cat /proc/self/status").output.splitlines())
        assert {int(status[kind], 16) for kind in ("CapEff", "CapPrm", "CapBnd")} == {0}
        assert status["NoNewPrivs"].strip() == "1"
        assert isolated.run("id -un").output == "agent\n"

    def test_only_scratch_folders_are_writable(self, isolated):
        folders = "/ /usr /etc /dev /opt /run /var /home /opt/agentbench/venv . ~ /tmp"
        writable = isolated.run(f"for d in {folders}; do touch $d/x 2>/dev/null && echo $d; done").output
        assert writable.split() == [".", "/home/agent", "/tmp"]

    def test_the_kernel_caps_each_scratch_folder(self, isolated):
        if isolated._handle.site._sandbox.name == "bwrap" and not Bubblewrap()._if_known("--size"):
            pytest.skip("this bubblewrap cannot size a folder")
        code = "import shutil, sys; print(max(shutil.disk_usage(folder).total for folder in sys.argv[1:]))"
        assert int(isolated.run(f"{python(code)} . ~ /tmp /var/tmp /dev/shm").output) == 30 << 20

    def test_no_files_or_processes_of_the_host(self, isolated, tmp_path):
        (tmp_path / "secret").touch()
        for path in (tmp_path / "secret", __file__, pytest_agentbench.__file__, "/etc/shadow", "/run/lock"):
            assert isolated.run(f"test -e {shlex.quote(str(path))}").exit_code == 1
        shell, *visible = isolated.run("cd /proc; echo $$ [0-9]*").output.split()
        assert set(visible) == {"1", shell}

    def test_a_private_folder_inside_a_shown_one_is_hidden(self, open_workspace, bwrap):
        assert open_workspace(Bubblewrap()).run("ls /usr/share").output != ""
        assert open_workspace(Bubblewrap([Path("/usr/share")])).run("ls /usr/share").output == ""

    def test_the_kernel_caps_processes_even_when_root_started_it(self, isolated):
        threads = "import threading, time\nfor _ in range(200): threading.Thread(target=time.sleep, args=[1]).start()"
        assert "can't start new thread" in isolated.run(python(threads)).output

    def test_the_first_process_is_out_of_reach(self, isolated):
        result = isolated.run("kill -KILL 1; kill -INT 1; kill -STOP 1; echo forged > /proc/1/fd/4")
        assert "Permission denied" in result.output
        assert isolated.run("echo fine").output == "fine\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already ran as an ordinary user")
def test_as_an_ordinary_user(bwrap):
    if not os.access("/usr/bin/python3", os.X_OK):
        unavailable("needs a system Python that every user can run")
    script = """
import os
from pytest_agentbench.sandbox.bwrap import Bubblewrap
from pytest_agentbench.sandbox.sites import SandboxSite
from pytest_agentbench.sandbox.spec import Spec
from pytest_agentbench.sandbox.venvs import Recipe
from pytest_agentbench.sandbox.workspace import SandboxedWorkspace
workspace = SandboxedWorkspace(SandboxSite(Bubblewrap(), lambda: Spec(Recipe())))
workspace.write("a", "b")
print(os.getuid(), workspace.run("cat a; id -u; touch /usr/x").output)
(workspace.path / "c").write_text((workspace.path / "a").read_text())
print(workspace.run("echo d >> c").exit_code, (workspace.path / "c").read_text())
"""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for module in ("pytest_agentbench", "filelock", "platformdirs"):
            shutil.copytree(Path(__import__(module).__file__).parent, Path(folder, module))
        shutil.copy(typing_extensions.__file__, folder)
        os.chown(folder, 65534, 65534)
        shutil.copy(uv.find_uv_bin(), Path(folder, "installer"))
        Path(folder, "uv.py").write_text(f"def find_uv_bin(): return '{folder}/installer'")
        env = {"PATH": os.defpath, "HOME": folder}
        as_nobody = {"user": 65534, "group": 65534, "extra_groups": [], "env": env}
        result = subprocess.run(
            ["/usr/bin/python3", "-c", script], cwd=folder, capture_output=True, text=True, **as_nobody
        )
    assert result.stdout.startswith("65534 b1000\n"), result.stderr
    assert "Read-only file system" in result.stdout
    assert result.stdout.endswith("0 bd\n\n")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root has an outer sandbox")
def test_a_start_does_not_touch_the_hosts_other_mounts_which_may_be_ending(bwrap, tmp_path):
    outer, _ = Bubblewrap()._move_mounts({}, [])
    script = 'mount -t tmpfs passing "$0" && exec "$@" cat /proc/self/mountinfo'
    mounts = subprocess.check_output(["unshare", "--mount", "sh", "-c", script, tmp_path, *outer], text=True)
    assert " /usr " in mounts
    assert "passing" not in mounts


def test_apparmors_refusal_comes_with_its_remedy(tmp_path, monkeypatch):
    for name in ("bwrap", "setpriv"):
        (tmp_path / name).write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "kernel.apparmor_restrict_unprivileged_userns=0" in Bubblewrap().problem()


def test_a_command_that_is_given_no_input_does_not_seem_to_have_any(workspace):
    """If it did, ripgrep would search that input in place of the folder."""
    assert workspace.run("test -c /dev/stdin").exit_code == 0
    assert workspace.run("test -c /dev/stdin", stdin="text").exit_code == 1
