"""This module builds a task's own Dockerfile, and runs commands in the resulting image."""

import io
import math
import re
import tarfile
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from ...core.errors import InfrastructureError
from ...core.workspace import CommandResult
from ..spec import Limits
from .container import Container
from .engine import connect, engine_faults, engine_problem, find_image
from .leftovers import BUILD, LABEL, labels, sweep
from .log import BoundedLog
from .races import build_lost_a_race

if TYPE_CHECKING:
    from docker import APIClient

__all__ = ["Build", "built_image", "engine_problem"]

_LIMITS = Limits()
# This script kills the command when standard input ends. That happens when the worker dies, after which nobody would
# enforce the time limit.
_SHELL = """exec 3<&0 </dev/null 2>&1
(read -r line <&3; kill -9 -1) &
"$(command -v bash || echo /bin/sh)" -c "$1" 3<&-
exit $?"""
_HOST = {
    "network_mode": "none",
    "mem_limit": _LIMITS.memory,
    "memswap_limit": _LIMITS.memory,
    "pids_limit": 4 * _LIMITS.processes,
    "cap_drop": ["ALL"],
    # Images expect root to be able to change any of their files, and to switch to their other users.
    "cap_add": ["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID"],
}
_IMAGES_FAULT = re.compile(r'exec: "/bin/sh"|executable file|unable to find (user|group)|argument list too long')
_KILLED = 137
_FULL_DISK = "no space left on device"
_REBUILDS = 2


@dataclass(frozen=True)
class Build:
    ok: bool
    #: This holds the start and the end of what the build printed.
    log: str
    _api: "APIClient" = field(repr=False)
    _image: str = field(repr=False)

    def run(self, command: str, *, timeout: float = 600) -> CommandResult:
        """Run a shell command in a new container, without a network. It may write to its own copy of the image."""
        if not self.ok:
            raise RuntimeError("The build failed, so there is no image to run a command in.")
        if "\0" in command:
            return CommandResult("Cannot run the command: it holds a NUL character\n", 126, False)
        argv = ["/bin/sh", "-c", _SHELL, "sh", command]
        try:
            with closing(Container(self._api, self._image, argv, "command", _HOST)) as container:
                container.start()
                return _await_result(container, timeout)
        except InfrastructureError as error:
            if not _IMAGES_FAULT.search(str(error)):
                raise
            return CommandResult(f"Cannot run the command in this image. {error}\n", 127, False)


@contextmanager
def built_image(
    dockerfile: str, files: Mapping[str, str], *, timeout: float = 900, cached: bool = True
) -> Iterator[Build]:
    """Build an image from these texts alone, with the network, and remove it when the block ends.

    ``dockerfile`` replaces any file named Dockerfile. If ``cached`` is false, every step runs anew. A build that fails
    or times out is not ``ok``. A path outside the build context raises ValueError, and a failure of the engine raises
    InfrastructureError.
    """
    context, image = _context(dockerfile, files), f"{LABEL}-build:{uuid.uuid4().hex}"
    with connect() as api:
        try:
            with engine_faults():
                sweep(api)
                source = {"fileobj": context, "custom_context": True, "nocache": not cached}
                log, failure = build(api, source, image, BUILD, timeout)
                # The engine's message quotes the step that failed, so the Dockerfile's own words do not count.
                if failure and failure.rstrip().endswith(_FULL_DISK) and _FULL_DISK not in dockerfile:
                    raise InfrastructureError(f"The Docker engine's disk is full. Free some space.\n\n{failure}")
                if failure is None and find_image(api, image) is None:
                    raise InfrastructureError(f"The Docker engine ended a build without a result.\n\n{log}")
            yield Build(failure is None, f"{log}{failure or ''}", api, image)
        finally:
            with suppress(InfrastructureError), engine_faults():
                api.remove_image(image, noprune=True)  # Its layers stay cached, though podman 4 deletes them.


def _context(dockerfile: str, files: Mapping[str, str]) -> io.BytesIO:
    texts = {}
    for name, text in files.items():
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
            raise ValueError(f"The path {name!r} is not inside the build's folder. Use a relative one without '..'.")
        texts[path] = text
    texts[PurePosixPath("Dockerfile")] = dockerfile
    if clash := next((folder for path in texts for folder in path.parents if folder in texts), None):
        raise ValueError(f"The path {str(clash)!r} is both a file and a folder. Rename one.")
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as archive:
        for path, text in sorted(texts.items()):
            data = text.encode(errors="backslashreplace")
            member = tarfile.TarInfo(str(path).encode(errors="backslashreplace").decode())
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    context.seek(0)
    return context


def build(
    api: "APIClient", source: Mapping[str, Any], image: str, purpose: str, timeout: float
) -> tuple[BoundedLog, str | None]:
    """Run the build, and return its log with the reason for its failure, which is None if it succeeded.

    ``source`` holds the Docker SDK's arguments that say what to build.
    """
    log, failure = _build_once(api, source, image, purpose, timeout)
    for _ in range(_REBUILDS):
        if not (failure and build_lost_a_race(failure)):
            break
        if "fileobj" in source:
            source["fileobj"].seek(0)
        log, failure = _build_once(api, {**source, "nocache": True}, image, purpose, timeout)
    return log, failure


def _build_once(
    api: "APIClient", source: Mapping[str, Any], image: str, purpose: str, timeout: float
) -> tuple[BoundedLog, str | None]:
    from docker.errors import APIError

    log, failure, deadline = BoundedLog(), None, time.monotonic() + timeout
    limits: Any = {"memory": _LIMITS.memory, "memswap": _LIMITS.memory}
    options: dict[str, Any] = {"tag": image, "labels": labels(purpose), "rm": True, "forcerm": True, **source}
    try:
        with _hanging_up(api, deadline):
            for event in api.build(container_limits=limits, decode=True, timeout=math.ceil(timeout), **options):
                log.add(event.get("stream", "").encode(errors="replace"))
                failure = event.get("error", failure)
    except APIError as error:  # The engine refuses a Dockerfile that it cannot parse.
        failure = str(error.explanation or error)
    except Exception:
        if time.monotonic() < deadline:
            raise
    if time.monotonic() >= deadline:
        failure = f"\n[stopped: the build timed out after {timeout:g} s]\n"
    if failure is not None:
        api.ping()  # This raises if the engine is down, in which case the Dockerfile is not to blame.
        failure = failure[-4000:]
    return log, failure


@contextmanager
def _hanging_up(api: "APIClient", deadline: float) -> Iterator[None]:
    """Cut off the block's calls to the engine at the deadline, which cancels a build.

    The SDK's own timeout applies only while the engine is silent.
    """
    undo = ExitStack()

    def interrupt(response: Any) -> None:
        with suppress(OSError, ValueError, RuntimeError):  # The response may have just ended.
            response.raw.shutdown()

    def watch(response: Any, **_: object) -> None:
        timer = threading.Timer(deadline - time.monotonic(), interrupt, [response])
        undo.callback(response.close)
        undo.callback(timer.cancel)
        timer.start()

    with undo:
        api.hooks["response"].append(watch)
        undo.callback(api.hooks["response"].remove, watch)
        yield


def _await_result(container: Container, timeout: float) -> CommandResult:
    log, expired = BoundedLog(), threading.Event()
    for data in container.output_within(timeout, expired):
        log.add(data)
        if log.size > _LIMITS.output:
            return CommandResult(f"{log}\n[stopped: the command {_LIMITS.describe('output', 0)}]\n", _KILLED, False)
    if expired.is_set():
        return CommandResult(str(log), _KILLED, True)
    return CommandResult(str(log), container.wait(), False)
