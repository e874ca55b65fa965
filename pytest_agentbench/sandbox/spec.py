"""These types say what a sandbox is asked to provide, and what each kind of sandbox must implement."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from ..core.finding import Finding
from ..host.cache import Progress
from .venvs import Recipe, Venv

GIB = 1 << 30
NOBODY = 65534
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


@dataclass(frozen=True)
class Limits:
    """These limits apply to one command or one grading, together with all that it starts. Sizes are in bytes."""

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
    """This says what a new sandbox must contain, and which limits apply in it."""

    recipe: Recipe
    #: These folders are shown read-only. Each key is the environment variable that will name its folder.
    data: Mapping[str, Path] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    limits: Limits = Limits()
    #: The workspace starts with the content of this folder. The folder itself never changes.
    project: Path | None = None
    #: These files and folders of an agent's program are shown read-only, at their own paths.
    programs: Sequence[Path] = ()
    #: If this is true, the workspace must be a folder on the host.
    on_host: bool = False
    #: A folder on the host is named after this, if that name is free. Otherwise its name is random.
    label: str = ""
    #: Commands get these variables, and the programs that make the sandbox do not. In a value, ``$workspace`` stands
    #: for that folder, ``$PATH`` for the sandbox's own, and ``$$`` for a dollar sign.
    command_env: Mapping[str, str] = field(default_factory=dict)
    #: Only a sandbox that installs a task's dependencies has the network.
    network: bool = False


class HostFolder(NamedTuple):
    """This is a workspace as the host sees it."""

    path: str
    #: The sandbox reads and writes as this user of the host's.
    user: int


@dataclass(frozen=True)
class Layout:
    """This tells the guest where things are in its sandbox. Paths are as the guest sees them."""

    venv: str
    #: ``scratch`` lists the writable folders, and ``mounts`` lists what is mounted read-only.
    scratch: list[str]
    mounts: list[str] = field(default_factory=list)
    #: These writable folders are not file systems of their own, so the guest measures them by walking them.
    on_disk: list[str] = field(default_factory=list)
    #: This folder on the host is deleted when the sandbox ends.
    remove: str | None = None
    #: This is true if the sandbox has a user namespace. Without one, a limit on a user's processes counts those outside
    #: the sandbox too.
    own_users: bool = False
    #: This is None if the host cannot reach the workspace.
    host_folder: HostFolder | None = None


class GuestProcess(Protocol):
    """This is the Python process that runs the guest in a new sandbox, with the pipes that lead to it."""

    @property
    def layout(self) -> Layout: ...

    @property
    def stdin(self) -> IO[bytes]: ...

    @property
    def stdout(self) -> IO[bytes]: ...

    def stop(self) -> bytes:
        """Remove the sandbox, and return the end of its standard error. Both pipes must be closed first."""


class Sandbox(Protocol):
    """Each kind of sandbox implements this: bubblewrap, Docker and the local one."""

    name: str
    #: Users are shown this warning when the sandbox is in use. ``auto`` never takes a sandbox that has one.
    warning: str | None

    @property
    def description(self) -> str:
        """A stored run records this text, and can be resumed only in a sandbox that has the same."""

    def problem(self) -> str | None:
        """Say why the sandbox does not work on this machine and what to do, or return None if it works."""

    def prepare(self, progress: Progress) -> list[str]:
        """Get ready for a run, and return lines for its header."""

    def provide(self, recipe: Recipe, progress: Progress) -> Venv:
        """Return the recipe's environment, and build it if it does not exist.

        That may take minutes, so call this before ``launch``, which would build it without showing progress.
        """

    def diagnose(self, recipe: Recipe) -> list[Finding]:
        """Report what is there and what is missing for this recipe, without building anything."""

    def launch(self, spec: Spec, script: str) -> GuestProcess:
        """Start ``python -c script`` in the workspace."""


def sandbox_owner() -> int:
    """Return the id of the host's user that an isolating sandbox runs as: ours, or ``nobody`` if we are root."""
    return os.geteuid() or NOBODY


def base_environment(venv: str, home: str) -> dict[str, str]:
    """Return the environment variables that every sandbox starts with.

    None comes from the host, whose environment holds API keys and the current test's id.
    """
    return {
        "PATH": f"{venv}/bin:{SYSTEM_PATH}",
        "HOME": home,
        "USER": "agent",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "TERM": "dumb",
        "PAGER": "cat",
    }
