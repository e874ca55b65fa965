"""This module starts a sandbox, and sends requests to the guest program that runs inside it."""

import json
import marshal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from ..core.errors import InfrastructureError
from .guest import wire
from .guest.clock import LONGEST_STRETCH
from .spec import Sandbox, Spec
from .tunnel import Tunnel

# Each module is listed after those that it imports, because the bootstrap runs them in this order.
_GUEST_MODULES = ["wire", "processes", "scratch", "relay", "clock", "job", "transfer", "server"]
#: This reads the guest's modules from standard input. Its server then serves the host, or else the last module does.
BOOTSTRAP = """\
import sys
sys.path = [path for path in sys.path if path]
import json, marshal
sources, compiled, settings = json.loads(sys.stdin.buffer.readline())
sys.modules["_guest"] = package = type(sys)("_guest")
for name, source in sources.items():
    sys.modules["_guest." + name] = module = type(sys)("_guest." + name)
    module.__package__ = "_guest"
    setattr(package, name, module)
    code = compiled.get(sys.version, {}).get(name)
    exec(marshal.loads(bytes.fromhex(code)) if code else compile(source, "<sandbox>/" + name, "exec"), vars(module))
getattr(package, "server", module).serve(settings)
"""
# The guest gets this long for its own work, which is enough even on a badly overloaded machine.
_PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class JobResult:
    """This records how a command or a call in the sandbox ended, and what it printed."""

    #: The exit status is negative if a signal ended the job.
    status: int
    #: This names the limit for which the job was stopped, if there was one.
    exceeded: str | None
    output: str
    report: bytes


class RunningSandbox:
    """This is the host's handle on one running sandbox.

    Threads may share it, because requests take turns. An interrupted request closes the sandbox, since its reply could
    otherwise be taken for that of the next one.
    """

    def __init__(self, sandbox: Sandbox, spec: Spec, program: Path | None = None, preload: Sequence[str] = ()):
        """Start the sandbox, and import the ``preload`` modules in it.

        ``program`` is a Python file. Each ``call`` runs its ``main(payload, report_fd)`` in a fork of the guest.
        """
        self.closed = False
        self._lock = threading.Lock()
        self._sending = threading.Lock()
        self._runs_a_command = False
        self._stderr = b""
        self._sandbox = sandbox  # Its connection to an engine lasts only while something refers to it.
        self._guest = guest = sandbox.launch(spec, BOOTSTRAP)
        self.layout, self.host_folder = guest.layout, guest.layout.host_folder
        self._requests, self._replies = guest.stdin, guest.stdout
        settings = {**asdict(guest.layout), "limits": asdict(spec.limits), "preload": list(preload)}
        settings["command_env"] = dict(spec.command_env)
        self._exchange(first_line(_GUEST_MODULES, settings, program))

    def listen(self) -> int:
        """Open a port on the sandbox's loopback, and return its number.

        The connections that the next command makes to it are carried to that command's tunnel.
        """
        return int(self._exchange(b"", {"action": "listen"})[0]["port"])

    def run(
        self,
        command: str,
        *,
        timeout: float,
        cwd: str,
        env: Mapping[str, str],
        stdin: bytes,
        tunnel: Tunnel | None = None,
    ) -> JobResult:
        request = {"action": "run", "command": command, "cwd": cwd, "env": dict(env), "timeout": timeout}
        return _job_result(*self._exchange(stdin, request, tunnel))

    def stop_command(self) -> None:
        """Kill the command or call that another thread is waiting for, if any. A command's files stay as they are."""
        with self._sending, suppress(OSError, ValueError):  # The command's own reply will show a dead sandbox.
            if self._runs_a_command:
                wire.send(self._requests.fileno(), {"action": "stop"}, [b""])

    def call(self, payload: bytes, *, timeout: float) -> JobResult:
        """Run the program once, and then undo its changes. If they cannot be undone, close the sandbox."""
        reply, parts = self._exchange(payload, {"action": "call", "timeout": timeout})
        if not reply["clean"]:
            self.close()
        return _job_result(reply, parts)

    def read(self, path: str, *, follow_links: bool = True) -> bytes:
        return bytes(self._file(b"", {"action": "read", "path": path, "follow_links": follow_links})[0])

    def write(self, path: str, data: bytes) -> None:
        self._file(data, {"action": "write", "path": path})

    @contextmanager
    def exported(self) -> Iterator[list[IO[bytes]]]:
        """Yield an archive of each writable folder, for ``restore`` in another sandbox of the same kind."""
        with ExitStack() as stack:
            archives: list[IO[bytes]] = [stack.enter_context(tempfile.TemporaryFile()) for _ in self.layout.scratch]
            for number, archive in enumerate(archives):
                with self._turn():
                    wire.send(self._requests.fileno(), {"action": "export", "folder": number}, [b""])
                    while pieces := self._await_reply(_PATIENCE_SECONDS, None)[1]:
                        archive.write(pieces[0])
            yield archives

    def restore(self, archives: Sequence[IO[bytes]]) -> None:
        """Replace what the writable folders hold."""
        for number, archive in enumerate(archives):
            archive.seek(0)
            with self._turn():
                wire.send(self._requests.fileno(), {"action": "restore", "folder": number}, [b""])
                while piece := archive.read(wire.PIECE):
                    wire.send(self._requests.fileno(), {}, [piece])
                wire.send(self._requests.fileno(), {}, [b""])
                self._await_reply(_PATIENCE_SECONDS, None)

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        self._requests.close()  # The guest kills what is running, and exits.
        self._replies.close()
        self._stderr = self._guest.stop()

    def _file(self, data: bytes, request: dict[str, Any]) -> list[memoryview]:
        reply, parts = self._exchange(data, request)
        if "errno" in reply:
            raise OSError(reply["errno"], reply["strerror"], request["path"])
        return parts

    def _exchange(
        self, data: bytes, request: dict[str, Any] | None = None, tunnel: Tunnel | None = None
    ) -> tuple[dict[str, Any], list[memoryview]]:
        """Send a request and wait for its reply. Without a request, send the bare data that the bootstrap reads."""
        with self._turn():
            if request is None:
                wire.write_all(self._requests.fileno(), data)
            else:
                wire.send(self._requests.fileno(), request, [data])
                self._runs_a_command = request["action"] in ("run", "call") and tunnel is None
            patience = (request or {}).get("timeout", 0) * LONGEST_STRETCH + _PATIENCE_SECONDS
            try:
                return self._await_reply(patience, tunnel)
            finally:
                with self._sending:
                    self._runs_a_command = False

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Have the pipes for one request and its reply. If the block fails, close the sandbox."""
        with self._lock:
            if self.closed:
                raise InfrastructureError("The sandbox is closed.")
            try:
                yield
            except (EOFError, OSError, ValueError) as error:
                self.close()
                said = self._stderr.decode(errors="replace").strip()
                cause = said.rpartition("\n")[2] or error
                raise InfrastructureError(
                    f"The sandbox failed: {cause}\nRun `agentbench doctor` to check this machine.\n\n{said}".strip()
                ) from None
            except BaseException:
                self.close()
                raise

    def _await_reply(self, patience: float, tunnel: Tunnel | None) -> tuple[dict[str, Any], list[memoryview]]:
        deadline = time.monotonic() + patience
        if tunnel is None:
            return wire.receive(self._replies.fileno(), deadline)
        tunnel.open(lambda header, data: wire.send(self._requests.fileno(), header, [data]))
        try:
            while "connection" in (reply := wire.receive(self._replies.fileno(), deadline))[0]:
                tunnel.deliver(reply[0]["connection"], bytes(reply[1][0]))
            return reply
        finally:
            tunnel.close()


def first_line(modules: Sequence[str], settings: Mapping[str, object], program: Path | None = None) -> bytes:
    """Return what the bootstrap reads. The modules also go as bytecode, in case the sandbox has this very Python."""
    sources = {name: _source(Path(wire.__file__).with_name(f"{name}.py")) for name in modules}
    if program:
        sources["program"] = _source(program)
    compiled = {sys.version: {name: _bytecode(name, source) for name, source in sources.items()}}
    return json.dumps([sources, compiled, settings]).encode() + b"\n"


@cache
def _bytecode(name: str, source: str) -> str:
    return marshal.dumps(compile(source, f"<sandbox>/{name}", "exec", dont_inherit=True, optimize=0)).hex()


@cache
def _source(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _job_result(reply: dict[str, Any], parts: list[memoryview]) -> JobResult:
    start, end, *report = map(bytes, parts)
    dropped = reply["printed"] - len(start) - len(end)
    gap = f"\n[... {dropped:,} bytes left out ...]\n".encode() if dropped else b""
    output = (start + gap + end).decode(errors="replace")
    return JobResult(reply["status"], reply["exceeded"], output, b"".join(report))
