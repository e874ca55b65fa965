"""Starting xdist's local workers as forks of one parent that has pytest loaded, which saves time and memory.

execnet starts a worker through its execution model's ``subprocess.Popen``, and that is all that is replaced here. The
parent is a new interpreter that runs ``fork_parent.py``. It loads no conftest, no agent and no plugin of the user's, so
each worker still does that itself. Whenever a fork could differ from a new process, the worker starts as usual.
"""

import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import IO, Any

import pytest

from ..host.cache import Progress
from ..host.secrets import redact
from ..models.endpoint import sdk_of
from ..run.options import RunOptions
from .fork_parent import READY, top_level_files
from .options import flag

# execnet's command runs the first line of its input as code. `serve` returns in a fork, which reads execnet's own line.
_FIRST_LINE = """\
path, sys.path = sys.path, [folder for folder in sys.path if folder]
try:
    from pytest_agentbench.plugin.fork_parent import serve
except BaseException:
    sys.exit()
serve()
sys.path = path
del path, serve
exec(eval(sys.stdin.readline()))
"""
_PR_SET_CHILD_SUBREAPER, _PR_GET_CHILD_SUBREAPER = 36, 37


class ForkedWorkers:
    def __init__(self, config: pytest.Config, agents: Sequence[RunOptions], say: Progress) -> None:
        self._agents, self._say = agents, say
        self._preload: list[str] = config.getoption("agentbench_preload") or config.getini("agentbench_preload")
        self._parent: _Parent | None = None

    @pytest.hookimpl(optionalhook=True, trylast=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: Sequence[Any]) -> None:
        local = [spec for spec in specs if spec.popen and not spec.via]
        # execnet applies these to a running worker, and expects that it has imported nothing yet.
        altered = any(spec.env or spec.chdir for spec in local)
        group = config.pluginmanager.getplugin("dsession").nodemanager.group
        # Elsewhere than on Linux, the system's own libraries are not safe to use in a fork.
        wanted = sys.platform == "linux" and os.environ.get("AGENTBENCH_FORK") != "0"
        if wanted and len(local) > 1 and not altered and not len(group):
            subprocess_module = SimpleNamespace(PIPE=subprocess.PIPE, Popen=self._start)
            forking = type("Forking", (type(group.execmodel),), {"subprocess": subprocess_module})
            group.set_execmodel(forking(), group.remote_execmodel)

    def pytest_unconfigure(self) -> None:
        if self._parent:
            self._parent.close()

    def _start(self, command: list[str], **pipes: Any) -> object:
        if command[:-1] == [sys.executable, "-u", "-c"]:
            if not self._parent:
                self._parent = _Parent(command)
                obstacle = self._parent.load(self._libraries(), self._preload)
                if obstacle and self._preload:
                    self._say(f"Each worker starts by itself, because {redact(obstacle)}. Check {flag('preload')}.")
            if worker := self._parent.fork():
                return worker
        return subprocess.Popen(command, **pipes)

    def _libraries(self) -> list[str]:
        """Name what our own code will import for these agents' model calls, and to take up stored work."""
        names = []
        for options in self._agents:
            kind = options.choice.kind if options.choice else "stored"
            if kind == "built-in":
                assert options.choice
                names.append(sdk_of(options.choice.spec))
            if kind in ("built-in", "command", "preset"):
                names += ["genai_prices.data", "httpx2"]
            if options.results:
                names.append("pydantic.type_adapter")
        return names


class _Parent:
    def __init__(self, command: list[str]) -> None:
        self._inherited = _inheritance()
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL)

    def load(self, ours: list[str], users: list[str]) -> str | None:
        """Have these modules imported. If the parent then cannot be forked, say why."""
        said = b""
        with suppress(OSError):
            self._socket.sendall(f"{_FIRST_LINE!r}\n{json.dumps([ours, users, top_level_files()])}\n".encode())
            said = self._socket.recv(4096)
        return None if said == READY else said.decode(errors="replace") or "the process that imports has ended"

    def fork(self) -> "_Fork | None":
        """Return a new worker, or None if it must start as usual."""
        if _inheritance() != self._inherited:
            return None
        with suppress(OSError, ValueError), ExitStack() as ours, ExitStack() as theirs, _adopting_orphans():
            (their_input, stdin), (stdout, their_output) = _pipe(theirs, ours), _pipe(ours, theirs)
            socket.send_fds(self._socket, [b"+"], [their_input.fileno(), their_output.fileno(), 2])
            worker = _Fork(int(self._socket.recv(32)), stdin, stdout)
            ours.pop_all()
            return worker
        return None

    def close(self) -> None:
        self._socket.close()
        self._process.kill()
        self._process.wait()


@dataclass
class _Fork:
    """What execnet needs of a ``Popen``."""

    pid: int
    stdin: IO[bytes]
    stdout: IO[bytes]
    returncode: int | None = None

    def wait(self) -> int:
        if self.returncode is None:
            self.returncode = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.returncode

    def kill(self) -> None:
        if self.returncode is None:
            os.kill(self.pid, signal.SIGKILL)


def _inheritance() -> object:
    """Describe what a new process would inherit, of all that a hook is likely to change between two workers."""
    return dict(os.environ), os.getcwd()


def _pipe(reading: ExitStack, writing: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    reader, writer = os.pipe()
    return reading.enter_context(open(reader, "rb")), writing.enter_context(open(writer, "wb"))


@contextmanager
def _adopting_orphans() -> Iterator[None]:
    """Become the parent of any descendant that loses its own. So a fork is this process's child, as any worker is."""
    prctl, before = ctypes.CDLL(None).prctl, ctypes.c_int()
    if prctl(_PR_GET_CHILD_SUBREAPER, ctypes.byref(before)) or prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)):
        raise OSError("This system lets no process adopt another.")
    try:
        yield
    finally:
        prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(before.value))
