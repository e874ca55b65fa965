"""This module measures and empties the writable folders, and detects what else a job left for the next one."""

from __future__ import annotations

import os
import resource
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from . import processes

# An empty file costs kernel memory too.
_BYTES_PER_FILE = 4096
# These kernel tables outlive processes.
_TABLES = ["sysvipc/shm", "sysvipc/sem", "sysvipc/msg", "self/oom_score_adj"]


class Scratch:
    def __init__(self, folders: list[str], mounts: list[str], on_disk: list[str], skeleton: str | None) -> None:
        self.folders = folders
        self.mounts = mounts
        self._on_disk = on_disk
        self._skeleton = skeleton
        self.start_measuring()
        self._fill_home()
        self._pristine, self._traffic = _kernel_state(), _tcp_counters()

    def start_measuring(self) -> None:
        """Take what the folders on disk hold now as given, so that only later changes count."""
        self._meters = [
            _FolderMeter(folder).used if folder in self._on_disk else partial(_file_system_usage, folder)
            for folder in self.folders
        ]

    def used(self) -> int:
        return sum(meter() for meter in self._meters)

    def reset(self) -> bool:
        """Undo a job's changes, and tell whether that worked. If it did not, the sandbox must be replaced."""
        try:
            for folder in self.folders:
                self.empty(folder)
            self._fill_home()
        except (OSError, RecursionError):
            return False
        return _kernel_state() == self._pristine and not self._holds_a_port()

    def empty(self, folder: str) -> None:
        if os.stat(folder).st_uid == os.getuid():  # A folder that is shared with the host may be root's.
            os.chmod(folder, 0o755)
        for entry in list(os.scandir(folder)):
            if entry.path in self.mounts:
                continue
            if not entry.is_dir(follow_symlinks=False):
                os.unlink(entry.path)
                continue
            self.empty(entry.path)
            if not any(mount.startswith(entry.path + "/") for mount in self.mounts):
                os.rmdir(entry.path)

    def _holds_a_port(self) -> bool:
        """Look for a closed connection, which keeps its port taken for a minute."""
        before, self._traffic = self._traffic, _tcp_counters()
        # Listing the connections takes 10 ms, as the kernel searches those of the whole machine.
        if not processes.isolated() or (before and before == self._traffic):
            return False
        return any(len(_table(name).splitlines()) > 1 for name in ("net/tcp", "net/tcp6"))

    def _fill_home(self) -> None:
        if self._skeleton and os.path.isdir(self._skeleton):
            shutil.copytree(self._skeleton, os.environ["HOME"], dirs_exist_ok=True)


def _file_system_usage(folder: str) -> int:
    """Return the bytes in use on the folder's file system. For an overlay, this counts only the changes."""
    disk = os.statvfs(folder)
    return (disk.f_blocks - disk.f_bfree) * disk.f_frsize + (disk.f_files - disk.f_ffree) * _BYTES_PER_FILE


class _FolderMeter:
    """This measures what was written to a folder on a shared disk, by walking the folder.

    It reuses its last result for long enough that walking takes at most a tenth of the time.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._since = time.time()
        self._total = 0
        self._due = time.monotonic() + (1 if os.listdir(folder) else 0)

    def used(self) -> int:
        started = time.monotonic()
        if started >= self._due:
            written = (file for file in _files_in(self._folder) if file.st_ctime >= self._since)
            self._total = sum(file.st_blocks * 512 + _BYTES_PER_FILE for file in written)
            self._due = started + 10 * (time.monotonic() - started)
        return self._total


def _files_in(root: str) -> Iterator[os.stat_result]:
    folders = [root]
    while folders:
        folder = folders.pop()
        for name in _names_in(folder):
            with suppress(OSError):
                status = os.lstat(path := os.path.join(folder, name))
                if stat.S_ISDIR(status.st_mode):
                    folders.append(path)
                else:
                    yield status


def _names_in(folder: str) -> list[str]:
    """List a folder, if possible without changing its access time, by which a setup's inputs are told."""
    for flag in (getattr(os, "O_NOATIME", 0), 0):  # Only the folder's owner may pass the first.
        with suppress(OSError):
            descriptor = os.open(folder, os.O_DIRECTORY | flag)
            try:
                return os.listdir(descriptor)
            finally:
                os.close(descriptor)
    return []


def _kernel_state() -> list[object]:
    if not processes.isolated():
        return []
    # A process may lower the limits and priority of any other of the same user, this one included.
    state: list[object] = [os.getpriority(os.PRIO_PROCESS, 0), os.sched_getaffinity(0)]
    state += [resource.getrlimit(value) for name, value in vars(resource).items() if name.startswith("RLIMIT_")]
    state += map(_table, _TABLES)
    with suppress(OSError):
        state.append(os.listdir("/dev/mqueue"))
    return state


def _tcp_counters() -> list[bytes]:
    return [line for line in _table("net/snmp").splitlines() if line.startswith(b"Tcp:")]


def _table(name: str) -> bytes:
    with suppress(OSError), open(f"/proc/{name}", "rb") as file:
        return file.read()
    return b""
