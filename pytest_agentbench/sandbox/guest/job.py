"""This module runs one piece of untrusted work in a child process, and enforces its limits."""

from __future__ import annotations

import os
import resource
import select
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from . import processes, wire
from .clock import Clock
from .relay import Relay
from .scratch import Scratch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_CHECK_SECONDS = 0.05
_KEPT_OUTPUT = 1 << 19
_KEPT_REPORT = 1 << 22
_ROOM_TO_CLEAR = 1 << 20
_THREADS_PER_PROCESS = 4


class Capture:
    """A capture drains a pipe, and keeps the start and the end of what comes through."""

    def __init__(self, keep: int) -> None:
        self.fd, self.child_fd = os.pipe()
        os.set_blocking(self.fd, False)
        self.total = 0
        self._keep = keep
        self._buffer = wire.private_buffer(3 * keep)
        self._filled = 0

    def read(self) -> bool:
        """Read what is waiting in the pipe, and tell whether there was anything."""
        keep, buffer = self._keep, self._buffer
        if self._filled == len(buffer):
            buffer[keep : 2 * keep] = buffer[2 * keep :]
            self._filled = 2 * keep
        try:
            size = os.readv(self.fd, [buffer[self._filled :]])
        except BlockingIOError:
            return False
        self._filled += size
        self.total += size
        return size > 0

    def finish(self) -> list[memoryview]:
        """Close the pipe, and return the start and the end of its data.

        If together they are shorter than ``total``, the middle was dropped.
        """
        for _ in range(1000):  # The loop is bounded, because without isolation a writer may have outlived the job.
            if not self.read():
                break
        os.close(self.fd)
        os.close(self.child_fd)
        cut = min(self._keep, self._filled)
        return [self._buffer[:cut], self._buffer[cut : self._filled]]


class Jobs:
    def __init__(self, limits: dict[str, int], scratch: Scratch, host: tuple[int, int], own_users: bool) -> None:
        self._limits = limits
        self._own_users = own_users
        self._scratch = scratch
        self._host = host
        #: The relay serves only the next job, and is closed when that ends.
        self.relay: Relay | None = None
        self._exits, self._exits_writer = os.pipe()
        os.set_blocking(self._exits_writer, False)
        signal.set_wakeup_fd(self._exits_writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)

    def run(self, work: Callable[[int], object], timeout: float) -> tuple[dict[str, Any], list[memoryview]]:
        """Call ``work`` in a child, with a descriptor for its report. No process outlives the call."""
        output, report = Capture(_KEPT_OUTPUT), Capture(_KEPT_REPORT)
        disk_before = self._scratch.used()
        pid = os.fork()
        if pid == 0:
            self._become_job(work, output, report)
        try:
            status, exceeded = self._watch(pid, output, report, timeout, disk_before)
        finally:
            with suppress(ProcessLookupError, ChildProcessError):
                if not os.waitpid(pid, os.WNOHANG)[0]:
                    os.kill(pid, signal.SIGKILL)
            processes.kill_all(pid)
            if self.relay:
                self.relay.close()
                self.relay = None
        parts = output.finish() + report.finish()
        return {"status": status, "exceeded": exceeded, "printed": output.total}, parts

    def _watch(
        self, pid: int, output: Capture, report: Capture, timeout: float, disk_before: int
    ) -> tuple[int, str | None]:
        """Wait for the job's exit status (negative for a signal), or the first limit that it breaks."""
        clock, checked = Clock(), time.monotonic()
        while True:
            readers, writers = self.relay.waits_for() if self.relay else ([], [])
            readers += [output.fd, report.fd, self._exits, self._host[0]]
            ready, writable, _ = select.select(readers, writers, [], _CHECK_SECONDS)
            if self.relay:
                self.relay.pump(ready, writable)
            if self._host[0] in ready:
                message, (data,) = wire.receive(self._host[0])  # This raises if the host is gone.
                if message["action"] == "stop" or not self.relay:
                    return -signal.SIGKILL, None
                self.relay.deliver(message["connection"], data)
            for capture in (output, report):
                if capture.fd in ready:
                    capture.read()
            if self._exits in ready:
                os.read(self._exits, 4096)
                while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                    if ended[0] == pid:
                        return os.waitstatus_to_exitcode(ended[1]), None
            exceeded = None
            if output.total + report.total > self._limits["output"]:
                exceeded = "output"
            elif time.monotonic() - checked >= _CHECK_SECONDS:
                clock.look_at(pids := processes.descendants())
                exceeded = "time" if clock.past(timeout) else self._exhausted(pids, disk_before)
                checked = time.monotonic()
            if exceeded:
                return -signal.SIGKILL, exceeded

    def _exhausted(self, pids: list[int], disk_before: int) -> str | None:
        """Name the limit on processes, memory or disk that the job has exceeded, if there is one."""
        if len(pids) > self._limits["processes"]:
            return "processes"
        if processes.use_more_memory_than(self._limits["memory"], pids):
            return "memory"
        # A command that finds the disk full must be able to clear it.
        if self._scratch.used() > max(self._limits["disk"], disk_before + _ROOM_TO_CLEAR):
            return "disk"
        return None

    def _become_job(self, work: Callable[[int], object], output: Capture, report: Capture) -> NoReturn:
        status, leave = 1, os._exit
        try:
            os.setsid()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            os.dup2(output.child_fd, 1)
            os.dup2(output.child_fd, 2)
            for fd in (*self._host, self._exits, self._exits_writer, output.fd, output.child_fd, report.fd):
                os.close(fd)
            processes.allow_inspection(True)
            self._restrict()
            work(report.child_fd)
            status = 0
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            leave(status)

    def _restrict(self) -> None:
        """Set the kernel's own limits, as a backstop for what can grow faster than ``_watch`` checks it."""
        lower_limit(resource.RLIMIT_CORE, 0)
        lower_limit(resource.RLIMIT_FSIZE, self._limits["memory"])
        # Before Linux 5.14 this counts the user's processes outside the sandbox too.
        if self._own_users and _kernel_version() >= (5, 14):
            lower_limit(resource.RLIMIT_NPROC, self._limits["processes"] * _THREADS_PER_PROCESS)
        with suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
            file.write("1000")


def lower_limit(which: int, value: int) -> None:
    """Set a resource limit, or keep the inherited one if that is lower."""
    inherited = resource.getrlimit(which)[1]
    if inherited != resource.RLIM_INFINITY:
        value = min(value, inherited)
    with suppress(ValueError, OSError):  # macOS refuses to set some limits.
        resource.setrlimit(which, (value, value))


def _kernel_version() -> tuple[int, ...]:
    return tuple(int(part) for part in os.uname().release.replace("-", ".").split(".")[:2] if part.isdigit())
