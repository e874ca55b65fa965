"""A site is where a workspace runs: in one of our sandboxes, or in a container of the task's own image."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import IO, Protocol, TypeVar

from ..core.errors import InfrastructureError
from .mounts import in_system
from .running import JobResult, RunningSandbox
from .spec import HostFolder, Limits, Sandbox, Spec
from .tunnel import Tunnel


class Box(Protocol):
    """This is what a workspace needs of a running sandbox or container. ``RunningSandbox`` describes the methods."""

    @property
    def host_folder(self) -> HostFolder | None: ...

    def run(
        self,
        command: str,
        *,
        timeout: float,
        cwd: str,
        env: Mapping[str, str],
        stdin: bytes,
        tunnel: Tunnel | None = None,
    ) -> JobResult: ...

    def listen(self) -> int: ...

    def stop_command(self) -> None: ...

    def read(self, path: str, *, follow_links: bool = True) -> bytes: ...

    def write(self, path: str, data: bytes) -> None: ...

    def exported(self) -> AbstractContextManager[list[IO[bytes]]]: ...

    def restore(self, archives: Sequence[IO[bytes]]) -> None: ...

    def close(self) -> None: ...


B = TypeVar("B", bound=Box)


class Site(Protocol[B]):
    @property
    def project(self) -> Path | None:
        """The folder that the workspace starts as, if there is one and it has been prepared."""

    @property
    def limits(self) -> Limits: ...

    @property
    def starts_slowly(self) -> bool:
        """Whether to start before the agent's time does, rather than on first use."""

    def prepare(self) -> object:
        """Build what starting needs, which may take minutes."""

    def start(self, programs: Sequence[Path], label: str, *, on_host: bool) -> B:
        """Start a box. It need not heed ``on_host``, which only saves a move."""

    def move_to_host(self, old: B, programs: Sequence[Path], label: str) -> B:
        """Start a box with the files of another, whose workspace is a folder on the host."""


class SandboxSite:
    starts_slowly = False

    def __init__(self, sandbox: Sandbox, spec: Callable[[], Spec]) -> None:
        self._sandbox = sandbox
        self._make_spec = spec
        self._spec: Spec | None = None

    @property
    def project(self) -> Path | None:
        return self._spec.project if self._spec else None

    @property
    def limits(self) -> Limits:
        return self.prepare().limits

    def prepare(self) -> Spec:
        self._spec = self._spec or self._make_spec()
        return self._spec

    def start(self, programs: Sequence[Path], label: str, *, on_host: bool) -> RunningSandbox:
        return self._start(replace(self.prepare(), on_host=on_host), programs, label)

    def move_to_host(self, old: RunningSandbox, programs: Sequence[Path], label: str) -> RunningSandbox:
        with old.exported() as archives:
            new = self._start(replace(self.prepare(), project=None, on_host=True), programs, label)
            new.restore(archives)
        return new

    def _start(self, spec: Spec, programs: Sequence[Path], label: str) -> RunningSandbox:
        shown = [path for path in programs if not in_system(path)]  # A sandbox has system folders of its own.
        try:
            return RunningSandbox(self._sandbox, replace(spec, programs=shown, label=label))
        except OSError as error:
            raise InfrastructureError(f"The sandbox does not start: {error}") from None
