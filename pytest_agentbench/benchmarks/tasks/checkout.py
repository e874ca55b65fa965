"""A task's repository in a sandbox. All that this benchmark needs from sandboxes is here."""

import base64
import errno
import json
import shlex
import zlib
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from ...core.errors import InfrastructureError
from ...host.cache import build_once, cache_dir
from ...sandbox.docker import Docker
from ...sandbox.running import JobResult, RunningSandbox
from ...sandbox.runtime import Runtime
from ...sandbox.snapshots import snapshot_workspace
from ...sandbox.spec import SYSTEM_PATH, Sandbox, Spec
from ...sandbox.venvs import Recipe
from ...sandbox.workspace import SandboxedWorkspace, WorkspaceHandle
from . import program
from .folder import files_hash
from .index import Index, commit_files, index_of
from .task import Changes, Commit, PatchTask

_PATIENCE_SECONDS = 600
_CANNOT_ENTER = 126


class Refused(Exception):
    """The agent's changes cannot be taken, through its own doing."""


class TaskWorkspace(SandboxedWorkspace):
    def __init__(self, task: PatchTask, runtime: Runtime, without_fix: str = "") -> None:
        sandbox = _sandbox(task, runtime)
        super().__init__(sandbox, lambda: _spec(task, sandbox, runtime))
        self._without_fix = without_fix


class Checkout:
    """The harness's own use of a workspace, which no trajectory shows."""

    def __init__(self, handle: WorkspaceHandle) -> None:
        self._handle = handle

    @property
    def origin(self) -> Path:
        """The host's snapshot that the workspace began as. No sandbox can write to it."""
        project = self._handle.prepare().project
        assert project
        return project

    def index(self) -> AbstractContextManager[Index]:
        commit = (self.origin / ".git" / "HEAD").read_text(encoding="ascii").strip()
        return index_of(self.origin / ".git" / "objects", commit, self.origin)

    def run(self, command: str, timeout: float) -> tuple[str | None, str]:
        """Run a command. Return how it went wrong, if it did, and its output."""
        outcome = self._run(command, timeout)
        if outcome.exceeded:
            return self._handle.prepare().limits.describe(outcome.exceeded, timeout), outcome.output
        return f"failed (exit status {outcome.status})" if outcome.status else None, outcome.output

    def read(self, paths: Iterable[str], most_bytes: int) -> dict[str, bytes]:
        """Read some files, unless together they hold more than so many bytes."""

        def read_all(box: RunningSandbox) -> dict[str, bytes]:
            files, size = {}, 0
            for path in paths:
                files[path] = box.read(path, follow_links=False)
                if (size := size + len(files[path])) > most_bytes:
                    raise Refused(f"with {path!r}, the changed files hold more than {most_bytes >> 20} MiB")
            return files

        try:
            return self._handle.use(read_all)
        except OSError as error:
            raise Refused(f"{error.filename!r}: {error.strerror}") from None

    def change(self, changes: Changes) -> None:
        deletions = [(path, None, "") for path, file in changes.items() if not file]
        writes = [(path, file.mode, base64.b64encode(file.data).decode()) for path, file in changes.items() if file]
        if changes:
            self.ask("change", [*deletions, *writes])

    def ask(self, function: str, argument: object) -> Any:
        """Call a function of ``program`` inside."""
        source = Path(program.__file__).read_text(encoding="utf-8")
        request = json.dumps([function, argument]).encode()
        outcome = self._run(f"python3 -I -c {shlex.quote(source)}", _PATIENCE_SECONDS, request)
        if outcome.status == _CANNOT_ENTER:
            raise Refused("the workspace can no longer be entered")
        if outcome.status:
            raise InfrastructureError(f"Cannot work on the workspace's files.\n\n{outcome.exceeded or outcome.output}")
        if "bytes left out" in outcome.output:
            raise Refused("there are too many files to list")
        reply = json.loads(zlib.decompress(base64.b64decode(outcome.output.split()[-1])))
        if reply.get("errno") in (errno.ENOSPC, errno.EDQUOT, errno.EIO):
            raise InfrastructureError(f"Cannot work on the workspace's files: {reply['strerror']}. Check the disk.")
        if "errno" in reply:
            raise Refused(f"{reply['path']!r}: {reply['strerror']}")
        return reply["result"]

    def _run(self, command: str, timeout: float, stdin: bytes = b"") -> JobResult:
        return self._handle.use(lambda box: box.run(command, timeout=timeout, cwd=".", env={}, stdin=stdin))


def _sandbox(task: PatchTask, runtime: Runtime) -> Sandbox:
    sandbox, image = runtime.sandbox, task.environment.image
    if image is None:
        return sandbox
    if not isinstance(sandbox, Docker):
        raise InfrastructureError(
            f"The task {task.id} needs the image {image}, which the {sandbox.name} sandbox cannot run. "
            "Pass --agentbench-sandbox=docker."
        )
    return runtime.shared(f"image {image}", lambda: nullcontext(sandbox.with_image(image)))


def _spec(task: PatchTask, sandbox: Sandbox, runtime: Runtime) -> Spec:
    recipe = Recipe(task.environment.requirements, task.environment.python)
    runtime.shared(f"environment {task.environment}", lambda: nullcontext(sandbox.provide(recipe, runtime.progress)))
    env = {}
    if task.environment.image and isinstance(sandbox, Docker):
        # The sandbox's own Python would come first, and has none of the image's libraries.
        env["PATH"] = sandbox.provide(recipe, runtime.progress).base.env.get("PATH") or SYSTEM_PATH
    start = task.start
    if isinstance(start, Commit):
        url, revision = start
    else:
        clone = cache_dir() / "clones" / f"files-{files_hash(start)}.git"
        url, revision = str(build_once(clone, lambda folder: commit_files(folder, start))), "main"
    return Spec(recipe, env=env, project=snapshot_workspace(url, revision, {}, runtime)._handle.prepare().project)
