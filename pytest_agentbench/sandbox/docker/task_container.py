"""A container of a task's own image. Unlike a sandbox, all of it is writable, and processes outlast a command."""

import math
import re
import secrets
import shlex
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from ...core.errors import InfrastructureError
from ...host.text import encodable
from ..running import JobResult
from ..spec import HostFolder
from ..tunnel import Tunnel
from . import container_files
from .commands import Command
from .container import Container
from .container_spec import ContainerSpec, host_config
from .engine import engine_faults
from .log import BoundedLog
from .relay import RelayProcess
from .task_images import ReadyImage

if TYPE_CHECKING:
    from docker import APIClient

_READY = "agentbench: ready"
_INPUT_ENDED = 75
# This first process reaps orphans while it waits for its standard input to end, which happens when the worker dies.
# `read` takes over if a command kills `cat`.
_WAITING = f"trap '' INT TERM; echo {_READY}; cat >/dev/null; while read -r line; do :; done; exit {_INPUT_ENDED}"
_FIRST_PROCESS = ["/bin/sh", "-c", _WAITING]
# An engine cannot connect a container that was made without a network. So one that may get a network later starts with
# it, and this holds back its entry point until it has been taken away.
_GATE = ["/bin/sh", "-c", 'read -r line && exec "$@"', "sh"]
_HAS_NO_ROUTE = "! { read -r heading && read -r route; } </proc/net/route"
# Docker and podman say this when they cannot look up the container's user.
_NO_USER = re.compile("unable to find (?:user|group)|unknown user")
_ENTRY_POINT_SECONDS = 30
_KEPT_OUTPUT = 1 << 19
# Linux refuses a variable of 128 KiB, and a character takes up to four bytes.
_LONGEST_VARIABLE = 30_000
_FILE_SECONDS = 120


class TaskContainer:
    """This is the host's handle on one running container. An interrupted command closes it."""

    def __init__(
        self, api: "APIClient", spec: ContainerSpec, image: ReadyImage, host: Mapping[str, Any] | None = None
    ) -> None:
        """Start the container. ``host`` adds to its host configuration, as mounts do."""
        self.image = image
        self.workdir = spec.workdir or image.workdir
        self.host_folder: HostFolder | None = None
        #: These are undone when the container has been removed.
        self.exits = ExitStack()
        self._api = api
        self._user = spec.user or ""
        self._preamble = spec.preamble
        self._command: Command | None = None
        self._relay: RelayProcess | None = None
        self._closed = False
        self._is_connected = spec.network or spec.may_connect
        self._networks: list[str] = []
        self._printed = BoundedLog(2000)
        self._ready = threading.Event()
        gate = _GATE if spec.may_connect and not spec.network else []
        entrypoint = image.entrypoint if spec.keeps_entrypoint else ()
        self._damage: str | None = None
        argv = [*gate, *entrypoint, *_FIRST_PROCESS]
        options = {"user": image.user or "0", "hostname": "sandbox", "working_dir": self.workdir}
        config = {**host_config(api, spec), **(host or {})}
        self._container = Container(
            api, image.id, argv, "task", config, environment=dict(spec.env), platform=image.platform, **options
        )
        self.id = self._container.id
        try:
            self._container.start()
            threading.Thread(target=self._drain, daemon=True).start()
            if gate:
                self.set_network(False)
                with engine_faults():
                    self._container.send(b"\n")
            if entrypoint:  # Most prepare something, and then run their arguments. Some never do.
                self._ready.wait(_ENTRY_POINT_SECONDS)
        except BaseException:
            self.close()
            raise

    def run(
        self,
        command: str,
        *,
        timeout: float,
        cwd: str = ".",
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        tunnel: Tunnel | None = None,
    ) -> JobResult:
        """Run a command as the agent.

        One with a tunnel is the agent's whole program. The tunnel serves its connections to the port that ``listen``
        opened.
        """
        script = "; ".join(filter(None, [self._preamble.strip(), f"cd -- {shlex.quote(cwd)} || exit 126", command]))
        with ExitStack() as stack:
            if tunnel:
                assert self._relay
                stack.enter_context(self._relay.serving(tunnel, self.stop_command))
            status, ended = self._execute(script, timeout, self._user, env or {}, stdin, is_program=bool(tunnel))
        self._give_files_to_host()
        return JobResult(status, ended.exceeded, str(ended.log), b"")

    def execute(
        self,
        command: str,
        *,
        timeout: float,
        user: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        keep: int = _KEPT_OUTPUT,
    ) -> JobResult:
        """Run a command in the working directory, as this user or else the image's.

        Of a long output, ``keep`` bytes from each end are returned.
        """
        status, ended = self._execute(command, timeout, user or "", env or {}, stdin, keep)
        return JobResult(status, ended.exceeded, str(ended.log), b"")

    def stop_command(self) -> None:
        """Kill the command that another thread is waiting for, if there is one, with all that it started."""
        if command := self._command:
            command.stop()

    def damage(self, error: InfrastructureError) -> str | None:
        """Say what was done in the container to cause this error. Return None if it may be an outage."""
        if self._damage is None and _NO_USER.search(str(error).partition("\n")[0]):
            self._damage = "the container's list of users was damaged"
        if self._damage is None and self._stopped_itself():
            self._damage = "the container was stopped from inside, or ran out of memory"
        return self._damage

    def listen(self) -> int:
        """Open a port on the container's loopback for the next command that has a tunnel, and return its number."""
        self._relay = RelayProcess(self._api, self._container)
        self.exits.callback(self._relay.stop)
        return self._relay.port

    def set_network(self, connected: bool) -> None:
        """Take the network away, or give it back."""
        if connected == self._is_connected:
            return
        with engine_faults():
            if connected:
                for name in self._networks:
                    self._api.connect_container_to_network(self.id, name)
            else:
                self._networks = list(self._api.inspect_container(self.id)["NetworkSettings"].get("Networks") or ())
                for name in self._networks:
                    self._api.disconnect_container_from_network(self.id, name)
        if not connected and self.execute(_HAS_NO_ROUTE, timeout=_FILE_SECONDS, user="0").status:
            raise InfrastructureError(
                "This engine cannot take the network from a running container. Pass --agentbench-network=off."
            )
        self._is_connected = connected

    def read(self, path: str, *, follow_links: bool = True) -> bytes:
        """Read a regular file, as the agent's user."""
        return container_files.read(self._shell, path, follow_links=follow_links)

    def write(self, path: str, data: bytes) -> None:
        """Create or replace a regular file, as the agent's user."""
        container_files.write(self._shell, path, data)
        self._give_files_to_host()

    def put(self, folder: str, archive: IO[bytes]) -> None:
        """Unpack a tar archive into a folder that exists. The engine does that, so no program in the image is used."""
        self._container.put(folder, archive)

    @contextmanager
    def archive_of(self, path: str, most: float = math.inf) -> Iterator[IO[bytes]]:
        """Yield a tar archive of a path, cut off after ``most`` bytes. It is empty if there is no such path."""
        from docker.errors import NotFound

        with tempfile.TemporaryFile() as archive:
            with engine_faults():
                try:
                    chunks = self._api.get_archive(self.id, path)[0]
                except NotFound:
                    self._api.inspect_container(self.id)  # This raises if it is the container that is gone.
                else:
                    archive.writelines(takewhile(lambda chunk: archive.tell() < most, chunks))
            archive.seek(0)
            yield archive

    @contextmanager
    def exported(self) -> Iterator[list[IO[bytes]]]:
        """Yield an archive of the working directory, for ``restore`` in another container."""
        with tempfile.TemporaryFile() as archive:
            with engine_faults():
                archive.writelines(self._api.get_archive(self.id, self.workdir)[0])
            yield [archive]

    def restore(self, archives: Sequence[IO[bytes]]) -> None:
        """Replace what the working directory holds."""
        self.execute("rm -rf ./* ./.[!.]* ./..?*", timeout=_FILE_SECONDS, user="0")
        archives[0].seek(0)
        self.put(str(Path(self.workdir).parent), archives[0])
        self._give_files_to_host()

    def save(self, name: str, changes: Sequence[str] = ()) -> None:
        """Save the container's files as an image. ``changes`` are lines of a Dockerfile."""
        repository, _, tag = name.partition(":")
        with engine_faults():
            self._api.commit(self.id, repository, tag, changes=list(changes) or None)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._container.close()
            self.exits.close()

    def _execute(
        self,
        command: str,
        timeout: float,
        user: str,
        env: Mapping[str, str],
        stdin: bytes,
        keep: int = _KEPT_OUTPUT,
        *,
        is_program: bool = False,
    ) -> tuple[int, Command]:
        if self._closed:
            raise InfrastructureError("The task's container is closed.")
        running = Command(self._api, self.id, keep, spares_servers=is_program)
        if "\0" in command or any("\0" in name + value or "=" in name or not name for name, value in env.items()):
            running.log.add(b"Cannot run the command: it holds a NUL character, or a variable has no valid name\n")
            return 126, running
        command = encodable(command)
        if len(command) > _LONGEST_VARIABLE:
            file = f"/tmp/.command-{secrets.token_hex(8)}"
            self._execute(f"cat >{file}", _FILE_SECONDS, user, {}, command.encode(), keep)
            command = f"exec 9<{file}; rm {file}; . /dev/fd/9"
        self._command = running
        try:
            script = f"cd {shlex.quote(self.workdir)} || exit 126; {command}"
            return running.run(script, user, env, stdin, timeout), running
        except InfrastructureError as error:
            self.close()
            printed = f"\n\nThe container printed:\n{self._printed}" if self._printed.size else ""
            raise InfrastructureError(f"{error}{printed}") from None
        except BaseException:
            self.close()
            raise
        finally:
            self._command = None

    def _stopped_itself(self) -> bool:
        """Say whether the container has ended because of what ran in it, and not because of the engine or a user."""
        events = self._container.events()
        if "die" not in events or "kill" in events or "stop" in events:
            return False
        status = events["die"].get("exitCode")
        # podman does not always note a stop. So SIGKILL needs a witness: the engine, or an entry point's shell.
        if status == "137":
            return "oom" in events or "Killed" in str(self._printed)
        return status not in (None, str(_INPUT_ENDED))

    def _shell(self, script: str, stdin: bytes) -> tuple[int, bytes]:
        status, ended = self._execute(script, _FILE_SECONDS, self._user, {}, stdin, container_files.LARGEST)
        return status, bytes(ended.log)

    def _give_files_to_host(self) -> None:
        """Let the host's user edit and delete what root has written to the folder that they share."""
        if self.host_folder and (user := self.host_folder.user):
            self.execute(f"find . ! -user {user} -exec chown -h {user} {{}} +", timeout=_FILE_SECONDS, user="0")

    def _drain(self) -> None:
        """Read what the image's entry point prints, or else it would block."""
        for _, data in self._container.output():
            before, ready, after = data.partition(f"{_READY}\n".encode())
            self._printed.add(before + after)
            if ready:
                self._ready.set()
        self._ready.set()
