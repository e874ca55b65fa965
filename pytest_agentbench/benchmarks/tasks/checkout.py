"""A task's repository in a sandbox. All that this benchmark needs from sandboxes is here."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...core.attempt import FailureCause
from ...core.errors import InfrastructureError
from ...host.cache import build_once, cache_dir
from ...sandbox.docker import Docker
from ...sandbox.running import RunningSandbox
from ...sandbox.runtime import Runtime
from ...sandbox.sites import SandboxSite
from ...sandbox.snapshots import snapshot_workspace
from ...sandbox.spec import SYSTEM_PATH, Sandbox, Spec
from ...sandbox.venvs import Recipe
from ...sandbox.workspace import SandboxedWorkspace, WorkspaceHandle
from ..index import Index, commit_files, commit_of, index_of
from .calls import Refused, call
from .folder import files_hash
from .inside import files
from .setup_edits import start_after_setup
from .setups import HOME, Build, Setup, build_in, command_variables
from .task import Changes, Commit, PatchTask


class BrokenLimit(NamedTuple):
    words: str
    cause: FailureCause


class TaskWorkspace(SandboxedWorkspace):
    def __init__(self, task: PatchTask, runtime: Runtime, without_fix: str = "") -> None:
        sandbox = _sandbox(task, runtime)
        super().__init__(SandboxSite(sandbox, lambda: _spec(task, sandbox, runtime)))
        self._runtime, self._without_fix = runtime, without_fix
        if task.environment.setup:
            self._handle.at_start(self._relocate)

    def _relocate(self, box: RunningSandbox) -> None:
        """Point what the setup installed at this workspace. Only in a local sandbox is that somewhere else."""
        if (build := Checkout(self._handle).build).mentions:
            call(box, files.relocate, build.root, build.mentions)


class Checkout:
    """The harness's own use of a workspace, which no trajectory shows."""

    def __init__(self, handle: WorkspaceHandle) -> None:
        self._handle = handle

    @property
    def origin(self) -> Path:
        """The host's snapshot that the workspace began as. No sandbox can write to it."""
        project = self._handle.prepared_project()
        assert project
        return project

    @property
    def build(self) -> Build:
        return build_in(self.origin)

    @contextmanager
    def index(self) -> Iterator[Index]:
        """Yield an index that starts at the tracked files as the agent found them."""
        with index_of(self.origin / ".git" / "objects", commit_of(self.origin), self.origin) as index:
            start_after_setup(index, self.origin)
            yield index

    def run(self, command: str, timeout: float, env: Mapping[str, str]) -> tuple[int, BrokenLimit | None, str]:
        """Run a command. Return its exit status, the limit that it broke, and its output."""
        outcome = self._handle.use(lambda box: box.run(command, timeout=timeout, cwd=".", env=env, stdin=b""))
        limit = None
        if outcome.exceeded:
            words = self._handle.site.limits.describe(outcome.exceeded, timeout)
            limit = BrokenLimit(words, "timeout" if outcome.exceeded == "time" else "limit")
        return outcome.status, limit, outcome.output

    def read(self, paths: Iterable[str], most_bytes: int) -> dict[str, bytes]:
        """Read some files, unless together they hold more than so many bytes."""

        def read_all(box: RunningSandbox) -> dict[str, bytes]:
            contents, size = {}, 0
            for path in paths:
                contents[path] = box.read(path, follow_links=False)
                if (size := size + len(contents[path])) > most_bytes:
                    raise Refused(f"with {path!r}, the changed files hold more than {most_bytes >> 20} MiB")
            return contents

        try:
            return self._handle.use(read_all)
        except OSError as error:
            raise Refused(f"{error.filename!r}: {error.strerror}") from None

    def change(self, changes: Changes) -> None:
        deletions = [(path, None, "") for path, file in changes.items() if not file]
        writes = [(path, file.mode, base64.b64encode(file.data).decode()) for path, file in changes.items() if file]
        if changes:
            self.ask(files.change, [*deletions, *writes])

    def ask(self, function: Callable[..., object], *arguments: object) -> Any:
        """Call a function of ``inside`` in the sandbox."""
        return self._handle.use(lambda box: call(box, function, *arguments))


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
    spec = Spec(recipe, env=env, project=snapshot_workspace(url, revision, {}, runtime)._handle.prepared_project())
    if not task.environment.setup:
        return replace(spec, command_env=command_variables(task.environment))
    setup = Setup(task.environment, sandbox, spec, runtime.progress)
    ready = runtime.shared(f"setup {task.environment} {spec.project}", lambda: nullcontext(setup.ready_snapshot()))
    return replace(spec, project=ready, command_env=command_variables(task.environment, HOME in build_in(ready).made))
