"""This module finds, measures and kills the processes that a job started."""

from __future__ import annotations

import ctypes
import mmap
import os
import signal
import sys
from contextlib import suppress

_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36


def isolated() -> bool:
    """Tell whether this is the first process of its own namespace, in which case all others belong to a job."""
    return os.getpid() == 1


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def allow_inspection(allowed: bool) -> None:
    """Set whether processes of the same user may trace this one, or open its memory and descriptors."""
    _prctl(_PR_SET_DUMPABLE, int(allowed))


def descendants() -> list[int]:
    """Return the ids of all processes below this one. The list is empty on a system without /proc."""
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()] if os.path.isdir("/proc") else []
    if isolated():
        return [pid for pid in pids if pid != 1]
    children: dict[int, list[int]] = {}
    for pid in pids:
        with suppress(OSError, IndexError):
            children.setdefault(int(_proc(pid, "stat").rpartition(b")")[2].split()[1]), []).append(pid)
    found = list(children.get(os.getpid(), []))
    for pid in found:
        found += children.pop(pid, [])
    return found


def use_more_memory_than(limit: int, pids: list[int]) -> bool:
    # Forks share pages, which the quick figure counts once for each of them. As some exit, the others' shares grow
    # between two readings, so the slow figure is taken twice.
    return all(sum(map(measure, pids)) > limit for measure in (_resident, _proportional, _proportional))


def _resident(pid: int) -> int:
    with suppress(OSError, IndexError):
        return int(_proc(pid, "statm").split()[1]) * mmap.PAGESIZE
    return 0


def _proportional(pid: int) -> int:
    with suppress(OSError, IndexError):
        return int(_proc(pid, "smaps_rollup").partition(b"\nPss:")[2].split()[0]) * 1024
    return _resident(pid)


def kill_all(leader: int) -> None:
    """Kill a job and all that it started, and wait until they are gone."""
    while True:
        for target in [-1] if isolated() else [-leader, *descendants()]:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(target, signal.SIGKILL)
        try:
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return


def _proc(pid: int, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
        return file.read(4096)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)
