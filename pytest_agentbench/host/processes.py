"""This module starts programs on the host so that they, and all that they start, end with us, even after kill -9.

Each program leads a process group of its own, and has a watchdog beside it. The watchdog is a shell that waits on a
pipe from us and kills the group when the pipe closes, which the system does for us however we die. Unlike Linux's
"die with the parent", this reaches grandchildren and works on macOS.
"""

import errno
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_WATCHDOG = 'read -r group || exit; echo; read -r _; kill -s KILL -- "-$group"'
# The program starts only when the watchdog has answered, so there is no moment in which it runs unwatched.
_AWAIT_WATCHDOG = 'read -r _ < "/dev/fd/$1" && shift && exec "$@"'


@contextmanager
def started(
    argv: Sequence[str | Path], *, env: Mapping[str, str] | None = None, pass_fds: Sequence[int] = (), **options: Any
) -> Iterator["subprocess.Popen[Any]"]:
    """Start a program, with the options of ``Popen``. It has no terminal, so it cannot prompt.

    Leaving the block kills whatever still runs, so wait for the program inside it.
    """
    program = shutil.which(argv[0], path=os.pathsep.join(os.get_exec_path(env)))
    if program is None:
        raise FileNotFoundError(errno.ENOENT, "No such program", str(argv[0]))
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG],
        env={},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    ) as watchdog:
        assert watchdog.stdin
        assert watchdog.stdout
        answer = watchdog.stdout.fileno()
        command = ["/bin/sh", "-c", _AWAIT_WATCHDOG, "sh", str(answer), os.path.abspath(program), *argv[1:]]
        with subprocess.Popen(
            command, env=env, pass_fds=[answer, *pass_fds], start_new_session=True, **options
        ) as process:
            try:
                watchdog.stdin.write(b"%d\n" % process.pid)
                yield process
            finally:
                # We write a line, because closing the pipe is not enough while a fork of ours holds it too.
                with watchdog.stdin, suppress(BrokenPipeError):
                    watchdog.stdin.write(b"\n")


def run(
    argv: Sequence[str | Path], *, stdin: bytes = b"", timeout: float | None = None, **options: Any
) -> "subprocess.CompletedProcess[bytes]":
    """Run a program to its end, and capture its output."""
    with started(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        output, errors = process.communicate(stdin, timeout)
    return subprocess.CompletedProcess(argv, process.returncode, output, errors)
