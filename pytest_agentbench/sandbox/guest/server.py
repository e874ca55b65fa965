"""This is the guest's main loop. It answers the host's requests one at a time, until the host hangs up."""

from __future__ import annotations

import errno
import gc
import importlib
import os
import shutil
import signal
import stat
import sys
from contextlib import suppress
from string import Template

from . import processes, transfer, wire
from .job import Jobs
from .relay import Relay
from .scratch import Scratch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Reply = tuple[dict[str, Any], list[memoryview]]

_LARGEST_FILE = 16 << 20
# Linux refuses an argument of 128 KiB, and a character takes up to four bytes.
_LONGEST_ARGUMENT = 30_000


class Server:
    def __init__(self, settings: dict[str, Any], host: tuple[int, int]) -> None:
        self._root = os.getcwd()
        self._host = host
        places = {"workspace": self._root, "PATH": os.environ["PATH"]}
        self._env = {name: Template(value).substitute(places) for name, value in settings["command_env"].items()}
        skeleton = f"{settings['venv']}/home"
        self._scratch = Scratch(settings["scratch"], settings["mounts"], settings["on_disk"], skeleton)
        for name in settings["preload"]:
            importlib.import_module(name)
        self._jobs = Jobs(settings["limits"], self._scratch, host, settings["own_users"])
        # Otherwise each fork's first collection would touch, and so copy, every preloaded page.
        gc.freeze()

    def listen(self, _: memoryview) -> Reply:
        self._jobs.relay = Relay(self._host)
        return {"port": self._jobs.relay.port}, []

    def run(self, stdin: memoryview, command: str, cwd: str, env: dict[str, str], timeout: float) -> Reply:
        def shell(report: int) -> None:
            if stdin:  # Otherwise it stays /dev/null. ripgrep would search an empty file in place of the folder.
                os.dup2(_file_holding(stdin), 0)
            for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(ignored_by_python, signal.SIG_DFL)
            program = shutil.which("bash") or "/bin/sh"
            try:
                os.chdir(cwd)
                script = command
                if len(command) > _LONGEST_ARGUMENT:
                    os.set_inheritable(fd := _file_holding(os.fsencode(command)), True)
                    script = f". /dev/fd/{fd}"
                os.execve(program, [os.path.basename(program), "-c", script], {**os.environ, **self._env, **env})
            except (OSError, ValueError) as error:
                print(f"Cannot run the command: {error}", file=sys.stderr)
                os._exit(126)

        return self._jobs.run(shell, timeout)

    def call(self, payload: memoryview, timeout: float) -> Reply:
        """Run the ``main`` of the program that the host sent at the start, then tidy up after it."""
        program = sys.modules[f"{__package__}.program"]
        outcome, parts = self._jobs.run(lambda report: program.main(bytes(payload), report), timeout)
        return {**outcome, "clean": self._scratch.reset()}, parts

    def read(self, _: memoryview, path: str, follow_links: bool) -> Reply:
        if not follow_links and os.path.islink(path):
            raise OSError(errno.ELOOP, "It is a symbolic link")
        with open(self._regular_file(path), "rb") as file:
            data = file.read(_LARGEST_FILE + 1)
        if len(data) > _LARGEST_FILE:
            raise OSError(errno.EFBIG, f"It is larger than {_LARGEST_FILE >> 20} MiB")
        return {}, [memoryview(data)]

    def write(self, data: memoryview, path: str) -> Reply:
        target = self._regular_file(path)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(target, "wb") as file:
            file.write(data)
        return {}, []

    def export(self, _: memoryview, folder: int) -> Reply:
        transfer.send_folder(self._scratch.folders[folder], self._scratch.mounts, self._host[1])
        return {}, []

    def restore(self, _: memoryview, folder: int) -> Reply:
        self._scratch.empty(self._scratch.folders[folder])
        transfer.receive_folder(self._scratch.folders[folder], self._host[0])
        self._scratch.start_measuring()
        return {}, []

    def _regular_file(self, path: str) -> str:
        # No job is running, so nothing can change between this check and the use.
        if "\0" in path:
            raise OSError(errno.EINVAL, "The name holds a NUL character")
        real = os.path.realpath(path)
        if os.path.commonpath([self._root, real]) != self._root:
            raise OSError(errno.EACCES, "It is outside the workspace")
        if os.path.exists(real) and not stat.S_ISREG(os.stat(real).st_mode):
            raise OSError(errno.EISDIR if os.path.isdir(real) else errno.EINVAL, "It is not a regular file")
        return real


def _file_holding(data: bytes | memoryview) -> int:
    """Return the descriptor of a nameless file from which the data can be read."""
    import tempfile

    with tempfile.TemporaryFile() as file:
        wire.write_all(file.fileno(), data)
        file.seek(0)
        return os.dup(file.fileno())


def serve(settings: dict[str, Any]) -> None:
    # Stray prints must not reach the host as messages, nor may jobs inherit its pipes.
    host = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # The kernel shields a first process from every signal that it has no handler for.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.umask(0o022)
    processes.adopt_orphans()
    processes.allow_inspection(False)
    try:
        server = Server(settings, host)
        with suppress(EOFError, BrokenPipeError):
            wire.send(host[1], {})
            while True:
                _answer(server, host)
    finally:
        if settings["remove"] and not processes.isolated():
            shutil.rmtree(settings["remove"], ignore_errors=True)
    os._exit(0)


def _answer(server: Server, host: tuple[int, int]) -> None:
    request, (data,) = wire.receive(host[0])
    action = request.pop("action")
    if action in ("relay", "stop"):  # These messages were meant for a job that has just ended.
        return
    try:
        reply = getattr(server, action)(data, **request)
    except OSError as error:
        if action not in ("read", "write"):
            raise
        reply = {"errno": error.errno, "strerror": error.strerror}, []
    wire.send(host[1], *reply)
