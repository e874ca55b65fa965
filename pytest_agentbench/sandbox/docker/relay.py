"""This module runs the gateway's relay in a task's container, which may have no Python of its own."""

import io
import json
import re
import sys
import tarfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.errors import InfrastructureError
from ...host import processes
from ..guest import wire
from ..mounts import PROVIDED
from ..running import BOOTSTRAP, first_line
from ..spec import Layout
from ..tunnel import Tunnel
from .commands import Execution
from .container import Container
from .container_process import ContainerProcess

if TYPE_CHECKING:
    from docker import APIClient

# No name here says "python", so that a task's `pkill python` spares the relay.
_FOLDER = f"{PROVIDED}/relay"
_START_SECONDS = 120
# This imports what the relay does, and prints the files that the interpreter has loaded for that.
_LOADED_FILES = """
import __future__, collections.abc, contextlib, encodings.idna, json, mmap, os, select, socket, struct, sys, time
import typing
modules = {getattr(module, "__file__", None) for module in list(sys.modules.values())} - {None}
mapped = {line.split(None, 5)[-1].rstrip("\\n") for line in open("/proc/self/maps")}
print(json.dumps([os.readlink("/proc/self/exe"), sys.path, sorted(modules), sorted(mapped - modules)]))
"""


class RelayProcess:
    def __init__(self, api: "APIClient", container: Container) -> None:
        argv = ["python3"]
        env: dict[str, str] = {}
        if sys.platform == "linux":
            argv, env, archive = _portable_python()
            container.put("/", io.BytesIO(archive))
        execution = Execution(api, container.id, [*argv, "-S", "-B", "-c", BOOTSTRAP], "0", env)
        self._process = ContainerProcess(execution, Layout("", []))
        try:
            wire.write_all(self._process.stdin.fileno(), first_line(["wire", "relay"], {}))
            self.port: int = wire.receive(self._process.stdout.fileno(), time.monotonic() + _START_SECONDS)[0]["port"]
        except (EOFError, OSError, ValueError) as error:
            said = self.stop().decode(errors="replace").strip() or error
            raise InfrastructureError(
                "The relay to the gateway does not start in the task's image. Except on a Linux host, a program "
                f"needs python3 (3.8 or later) there.\n\n{said}"
            ) from None

    @contextmanager
    def serving(self, tunnel: Tunnel, stop_command: Callable[[], None]) -> Iterator[None]:
        """Carry connections to the tunnel during the block, and then close the port."""

        def send(header: dict[str, Any], data: bytes) -> None:
            if header["action"] == "stop":
                stop_command()
            else:
                wire.send(self._process.stdin.fileno(), header, [data])

        def receive() -> None:
            with suppress(EOFError, OSError, ValueError, LookupError):
                while True:
                    header, parts = wire.receive(self._process.stdout.fileno())
                    tunnel.deliver(header["connection"], bytes(parts[0]))

        tunnel.open(send)
        receiver = threading.Thread(target=receive, daemon=True)
        receiver.start()
        try:
            yield
        finally:
            self._process.hang_up()
            receiver.join()
            tunnel.close()
            self.stop()

    def stop(self) -> bytes:
        """End the relay, and return the end of its standard error."""
        self._process.stdin.close()
        self._process.stdout.close()
        return self._process.stop()


@cache
def _portable_python() -> tuple[list[str], dict[str, str], bytes]:
    """Pack the host's Python with its loader, its libraries and a few modules, so that it runs in any Linux image.

    Return the command and the variables that start it, and the archive.
    """
    said = processes.run([sys.executable, "-I", "-S", "-c", _LOADED_FILES], timeout=_START_SECONDS)
    executable, search_path, modules, mapped = json.loads(said.stdout)
    files = {"run": executable}
    for module in map(Path, modules):
        folder = max((each for each in search_path if module.is_relative_to(each)), key=len)
        files[f"modules/{module.relative_to(folder)}"] = str(module)
    for library in map(Path, mapped):
        # A library is asked for by its name up to some part of its version.
        for ending in re.finditer(r"(?<=\.so)(?=\.|$)|(?<=\d)(?=\.|$)", library.name) if ".so" in library.name else ():
            files[f"lib/{library.name[: ending.end()]}"] = str(library)
    loaders = [name for name in files if name.startswith("lib/ld-")]
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
        for name, source in files.items():
            archive.add(source, f"{_FOLDER}/{name}".lstrip("/"))
    loader = [f"{_FOLDER}/{loaders[-1]}", "--library-path", f"{_FOLDER}/lib"] if loaders else []
    env = {"PYTHONHOME": _FOLDER, "PYTHONPATH": f"{_FOLDER}/modules", "PYTHONUTF8": "1"}
    return [*loader, f"{_FOLDER}/run"], env, packed.getvalue()
