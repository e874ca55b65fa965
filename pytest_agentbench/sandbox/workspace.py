"""An attempt's workspace: a sandbox that starts when it is first used, and a record of that use."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Generic

from typing_extensions import TypeVar

from ..core.errors import InfrastructureError, WorkspaceDestroyed
from ..core.transcript import Transcript
from ..core.workspace import CommandResult
from ..host.file_watch import WATCH
from .ownership import share_with
from .sites import Box, Site
from .spec import HostFolder

T = TypeVar("T")
B = TypeVar("B", bound=Box, default=Any)


class WorkspaceHandle(Generic[B]):
    """The harness's side of a workspace."""

    def __init__(self, site: Site[B]) -> None:
        self.site = site
        self.transcript = Transcript()
        #: What ``record`` calls. It outlasts the attempt, since a late call has cost money too.
        self.recorder: Callable[..., None] | None = None
        self._programs: Sequence[Path] = ()
        #: The sandbox's first failure. It is remembered, because an agent may catch it and go on to answer badly.
        self.fault: InfrastructureError | None = None
        #: Given a sandbox and its failure, this says what was done inside it to cause that, if anything was.
        self.find_damage: Callable[[B, InfrastructureError], str | None] = lambda box, error: None
        #: A cap on every command's timeout.
        self.longest_command = math.inf
        #: What the workspace's folder on the host is named after.
        self.label = ""
        self._prepared = False
        self._box: B | None = None
        #: What was done before the agent came. It is done again for each further try.
        self._set_up: list[Callable[[B], object]] = []
        self._pending: list[Callable[[B], object]] = []
        self._stubs: dict[str, str | None] = {}
        self._handed_over = False
        self._closed = False
        #: The workspace's folder on the host, once somebody has asked for it.
        self._shared: HostFolder | None = None
        self._archives = ExitStack()
        self._starting = threading.Lock()
        # Actions take turns, so that none is lost while the files move to the host.
        self._acting = threading.RLock()
        #: The thread that is in the middle of an action. Interrupting it would close the sandbox, and lose its files.
        self.acting_thread: int | None = None
        self._dismissal: BaseException | None = None

    def prepare(self) -> None:
        """Build what the sandbox needs, which may take minutes. Otherwise its first use does."""
        self.site.prepare()
        self._prepared = True

    def prepared_project(self) -> Path | None:
        self.prepare()
        return self.site.project

    def use(self, action: Callable[[B], T]) -> T:
        with self._running() as box:
            result = self._act(action, box)
        if not self._handed_over:
            self._set_up.append(action)
        return result

    def use_for_agent(self, action: Callable[[B], T]) -> T:
        with self._acting:
            self.check_dismissal()
            return self.use(action)

    def dismiss_agent(self, error: BaseException | None) -> None:
        """Stop the agent's command, and answer all that it asks from now on with this exception. None undoes that."""
        self._dismissal = error
        if error and (box := self._box):
            box.stop_command()

    def check_dismissal(self) -> None:
        if self._dismissal:
            raise self._dismissal

    def host_folder(self) -> Path:
        """Return the folder that holds the workspace on the host. If there is none yet, move the files to one."""
        shared = self._shared
        if shared is None or self._pending:
            with self._running(on_host=True) as box:
                shared = self._shared = box.host_folder
        assert shared
        WATCH.workspace = shared.path
        return Path(shared.path)

    def stage(self, path: str, content: str | Path) -> None:
        """Provide some text or a file of the host's, without starting the sandbox for it."""

        def write(box: B) -> None:
            box.write(path, content.read_bytes() if isinstance(content, Path) else _encode(content))

        self.at_start(write)

    def at_start(self, action: Callable[[B], object]) -> None:
        """Have something done before the sandbox's next use, without starting it for that."""
        self._pending.append(action)
        if not self._handed_over:
            self._set_up.append(action)

    def hand_over(self, transcript: Transcript, programs: Sequence[Path] = ()) -> None:
        """Begin a try: the workspace is as the test set it up, and shows the agent's programs."""
        if self._shared and not self._handed_over:
            # What the set-up did through the host's folder cannot be done again, so its result is kept.
            with self._running() as box:
                archives = self._archives.enter_context(box.exported())
            self._set_up = [lambda box: box.restore(archives)]
        with self._starting:
            if self._box and (self._handed_over or programs):
                self._box.close()
                self._box, self._shared, self._pending = None, None, list(self._set_up)
            self._handed_over, self.transcript, self._programs = True, transcript, programs
        if self._prepared and self.site.starts_slowly:
            self.use(lambda box: None)

    def collect(self, path: str) -> str | None:
        """Read a file that the agent left, if it did. Raises OSError for one that is refused."""
        if self._box is None:
            return None
        try:
            text = self.use(lambda box: box.read(path, follow_links=False)).decode("utf-8-sig", "replace")
        except FileNotFoundError:
            return None
        return None if text == self._stubs.get(path) else text

    def note_stub(self, path: str) -> None:
        """Remember what set-up has put in a file. While that is untouched, ``collect`` does not count the file."""
        with suppress(OSError):
            self._stubs[path] = self.collect(path)

    def close(self) -> None:
        with self._starting:
            self._closed, self._shared = True, None
            if self._box:
                self._box.close()
            self._archives.close()

    @contextmanager
    def _running(self, on_host: bool = False) -> Iterator[B]:
        """Yield the sandbox, started and set up. Before and after, let it and the host write to each other's files."""
        try:
            with self._acting, self._as_acting_thread():
                with self._starting:
                    if self._closed:
                        raise RuntimeError("This workspace's attempt has ended. Use the one passed to each call.")
                    box = self._box = self._box or self.site.start(self._programs, self.label, on_host=on_host)
                    if on_host and not box.host_folder:
                        self._box = self.site.move_to_host(box, self._programs, self.label)
                        box.close()
                        box = self._box
                    self._share_files()
                    self._catch_up(box)
                try:
                    yield box
                finally:
                    self._share_files()
        except InfrastructureError as error:
            self.fault = self.fault or error
            raise

    def _act(self, action: Callable[[B], T], box: B) -> T:
        try:
            return action(box)
        except InfrastructureError as error:
            if not (damage := self.find_damage(box, error)):
                raise
        raise WorkspaceDestroyed(damage)  # With the other error as its context, it would be taken for an outage.

    @contextmanager
    def _as_acting_thread(self) -> Iterator[None]:
        self.acting_thread = threading.get_ident()
        try:
            yield
        finally:
            self.acting_thread = None

    def _share_files(self) -> None:
        if shared := self._shared:
            share_with(shared.user, Path(shared.path))

    def _catch_up(self, box: B) -> None:
        try:
            while self._pending:
                self._pending.pop(0)(box)
        except OSError as error:
            raise InfrastructureError(f"Cannot set up the workspace: {error}") from None


class SandboxedWorkspace:
    """The agent's side of a workspace. See ``Workspace`` for what the methods promise."""

    def __init__(self, site: Site[Any]) -> None:
        self._handle: WorkspaceHandle = WorkspaceHandle(site)

    @property
    def path(self) -> Path:
        return self._handle.host_folder()

    def run(
        self,
        command: str,
        *,
        timeout: float = 60,
        cwd: str | os.PathLike[str] = ".",
        env: Mapping[str, str] | None = None,
        stdin: str = "",
    ) -> CommandResult:
        if not isinstance(command, str):
            raise TypeError(f"The command must be a string, not {type(command).__name__}. Try shlex.join().")
        if not isinstance(timeout, int | float) or not timeout > 0:
            raise ValueError(f"The timeout must be a positive number of seconds, not {timeout!r}.")
        timeout = min(timeout, self._handle.longest_command)
        folder, data = os.fsdecode(cwd), _encode(stdin)
        variables = {str(name): str(value) for name, value in (env or {}).items()}
        outcome, seconds = self._timed(
            lambda box: box.run(command, timeout=timeout, cwd=folder, env=variables, stdin=data)
        )
        output = outcome.output
        if outcome.exceeded not in (None, "time"):
            output += f"\n[stopped: the command {self._handle.site.limits.describe(outcome.exceeded, timeout)}]\n"
        exit_code = outcome.status if outcome.status >= 0 else 128 - outcome.status
        result = CommandResult(output, exit_code, timed_out=outcome.exceeded == "time")

        # The environment is not recorded, since that is where an agent would put a secret.
        arguments: dict[str, object] = {"command": command}
        if folder != ".":
            arguments["cwd"] = folder
        if stdin:
            arguments["stdin"] = stdin
        recorded = {"returncode": exit_code, "output": output, "timed_out": result.timed_out}
        self._handle.transcript.add_step("bash", arguments, recorded, seconds)
        self._handle.check_dismissal()
        return result

    def read(self, path: str | os.PathLike[str]) -> str:
        name = os.fsdecode(path)
        data, seconds = self._timed(lambda box: box.read(name))
        text: str = data.decode(errors="replace")
        self._handle.transcript.add_step("read", {"path": name}, {"output": text}, seconds)
        return text

    def write(self, path: str | os.PathLike[str], text: str) -> None:
        name, data = os.fsdecode(path), _encode(text)
        _, seconds = self._timed(lambda box: box.write(name, data))
        self._handle.transcript.add_step("write", {"path": name, "text": text}, {}, seconds)

    def record(self, response: object = None, **details: Any) -> None:
        if self._handle.recorder is None:
            raise RuntimeError("Only a Python agent records calls, on the workspace that it is given.")
        self._handle.recorder(response, **details)

    def _timed(self, action: Callable[[Any], T]) -> tuple[T, float]:
        """Act, and also return the seconds that it took, without any wait for the sandbox to start."""

        def timed(box: Any) -> tuple[T, float]:
            started = time.monotonic()
            return action(box), time.monotonic() - started

        return self._handle.use_for_agent(timed)


def _encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"Expected a string, not {type(text).__name__}.")
    return text.encode("utf-8", "backslashreplace")
