"""What a sandbox is asked to provide, and what each kind of sandbox must do."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Protocol

from ..core.finding import Finding
from ..host.cache import Progress
from .venvs import Recipe, Venv

GIB = 1 << 30
NOBODY = 65534
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


@dataclass(frozen=True)
class Limits:
    """For one command or one grading, with all that it starts. Sizes are in bytes."""

    memory: int = 4 * GIB
    processes: int = 256
    disk: int = GIB
    output: int = 64 << 20

    def describe(self, exceeded: str, timeout: float) -> str:
        return {
            "time": f"timed out after {timeout:g} s",
            "memory": f"used more than {self.memory >> 20:,} MiB of memory",
            "processes": f"started more than {self.processes} processes",
            "disk": f"used more than {self.disk >> 20:,} MiB of disk space",
            "output": f"printed more than {self.output >> 20:,} MiB of output",
        }[exceeded]


@dataclass(frozen=True)
class Spec:
    recipe: Recipe
    #: Folders to show read-only, by the environment variable that will name each.
    data: Mapping[str, Path] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    limits: Limits = Limits()
    #: What the workspace starts with. The folder itself never changes.
    project: Path | None = None
    #: The files and folders of an agent's program, to show read-only at their own paths.
    programs: Sequence[Path] = ()


@dataclass(frozen=True)
class Layout:
    """What the guest must know of its sandbox. Paths are as seen inside."""

    venv: str
    #: The writable folders, and what is mounted read-only.
    scratch: list[str]
    mounts: list[str] = field(default_factory=list)
    #: The writable folders that are not a file system of their own.
    on_disk: list[str] = field(default_factory=list)
    #: A folder of the host's to delete at the end.
    remove: str | None = None
    #: Whether it has a user namespace. Without one, a limit on a user's processes counts those outside too.
    own_users: bool = False


class Launch(Protocol):
    """Python, running in a new sandbox."""

    @property
    def layout(self) -> Layout: ...

    @property
    def stdin(self) -> IO[bytes]: ...

    @property
    def stdout(self) -> IO[bytes]: ...

    def stop(self) -> bytes:
        """Remove the sandbox, once both pipes are closed. Returns the end of its standard error."""


class Sandbox(Protocol):
    name: str
    #: What users must be told when it is in use. ``auto`` never takes a sandbox that has one.
    warning: str | None

    @property
    def description(self) -> str:
        """For a stored run, which only the same sandbox may resume."""

    def problem(self) -> str | None:
        """Why it does not work on this machine, with the remedy; None if it works."""

    def prepare(self, progress: Progress) -> list[str]:
        """Get ready for a run, and return lines for its header."""

    def provide(self, recipe: Recipe, progress: Progress) -> Venv:
        """The recipe's environment. Building it may take minutes, so ask before ``launch`` has to."""

    def diagnose(self, recipe: Recipe) -> list[Finding]:
        """What ``provide`` would find. Builds nothing."""

    def launch(self, spec: Spec, script: str) -> Launch:
        """Start ``python -c script`` in the workspace."""


def sandbox_owner() -> int:
    """The host's user that an isolating sandbox runs as."""
    return os.geteuid() or NOBODY


def base_environment(venv: str, home: str) -> dict[str, str]:
    """Built from nothing, because the host's holds API keys and the current test's id."""
    return {
        "PATH": f"{venv}/bin:{SYSTEM_PATH}",
        "HOME": home,
        "USER": "agent",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "TERM": "dumb",
        "PAGER": "cat",
    }
