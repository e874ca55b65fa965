"""A task's container through its phases: it starts, the agent or the solution works in it, and it is verified."""

import os
import time
from typing import IO

from ...core.errors import InfrastructureError, WorkspaceDestroyed
from ...core.workspace import CommandResult
from ...host.secrets import redact
from ...host.text import shorten
from ...sandbox.docker.archives import packed
from ...sandbox.docker.container_spec import ContainerSpec
from ...sandbox.docker.task_container import TaskContainer
from ...sandbox.docker.task_engine import ContainerSite
from ...sandbox.docker.task_images import TaskImage
from ...sandbox.runtime import Runtime
from ...sandbox.workspace import SandboxedWorkspace
from .files import copied_files
from .logs import read_logs
from .permissions import Permissions
from .settings import HealthCheck
from .task import DOCKERFILE, ENVIRONMENT, SOLUTION, VERIFIER, HarborTask
from .verification import OUTPUT, RESULTS, Verification, verification_from

_CHORE_SECONDS = 120
# Without a health check, nothing tells when the servers that an entry point has started are up.
_SETTLING_SECONDS = 1
_LOGS = "/logs /logs/agent /logs/verifier /logs/artifacts"
_MAKE_LOGS = f"mkdir -p {_LOGS} && chmod 777 {_LOGS}"
_CLEAR = f"[ -d /logs ] && [ ! -L /logs ] || rm -f /logs; rm -rf /tests /logs/verifier; {_MAKE_LOGS}"
_SOLVE = f"/{SOLUTION} >/logs/agent/oracle.txt 2>&1; status=$?; tail -c 100000 /logs/agent/oracle.txt; exit $status"


def image_of(task: HarborTask) -> TaskImage:
    environment = task.settings.environment
    context = None if environment.docker_image else task.folder / ENVIRONMENT
    return TaskImage(environment.docker_image or None, context, timeout=environment.build_timeout_sec)


class HarborWorkspace(SandboxedWorkspace):
    def __init__(self, task: HarborTask, permissions: Permissions, runtime: Runtime) -> None:
        settings, environment = task.settings, task.settings.environment
        spec = ContainerSpec(
            image_of(task),
            workdir=environment.workdir,
            user=_user(settings.agent.user),
            env=permissions.resolved(environment.env),
            network=permissions.connects(settings, environment),
            may_connect=any(permissions.connects(settings, phase) for phase in settings.phases),
            cpus=environment.cpus,
            memory=environment.memory_bytes,
            keeps_entrypoint=True,
        )
        super().__init__(ContainerSite(runtime.engine, spec))
        self._task, self._permissions = task, permissions
        #: An archive of what the image itself has in /tests, if anything.
        self._own_tests: IO[bytes] | None = None
        self._handle.at_start(self._set_up)
        self._handle.find_damage = TaskContainer.damage

    def run_solution(self, seconds: float) -> CommandResult:
        """Run the task's own solution, as the agent."""
        self._handle.use(lambda container: self._provide(container, SOLUTION))
        env = {"DEBIAN_FRONTEND": "noninteractive", **self._permissions.resolved(self._task.settings.solution.env)}
        try:
            return self.run(_SOLVE, timeout=seconds, env=env)
        except WorkspaceDestroyed as error:
            return CommandResult(str(error), 1, timed_out=False)

    def verify(self, seconds: float) -> Verification:
        """Run the verifier on whatever the container now holds."""
        try:
            verification: Verification = self._handle.use(lambda container: self._verify(container, seconds))
        except WorkspaceDestroyed as error:
            return Verification(doubt=f"could not run: {error}")
        return verification

    def logs(self) -> dict[str, str]:
        try:
            files: dict[str, str] = self._handle.use(lambda container: read_logs(container, "/logs"))
        except WorkspaceDestroyed:
            return {}
        return files

    def _set_up(self, container: TaskContainer) -> None:
        task, settings = self._task, self._task.settings
        made = container.execute(_MAKE_LOGS, timeout=_CHORE_SECONDS, user="0")
        if made.status:
            raise InfrastructureError(f"Cannot make /logs in the image of {task.id}.\n\n{made.output}")
        if not task.has(DOCKERFILE) and (task.folder / ENVIRONMENT).is_dir():
            files = copied_files(task.folder, ENVIRONMENT)
            with packed({os.path.relpath(name, ENVIRONMENT): path for name, path in files.items()}) as archive:
                container.put(container.workdir, archive)
        if check := settings.environment.healthcheck:
            _await_health(container, check)
        elif container.image.entrypoint:
            time.sleep(_SETTLING_SECONDS)
        for user in {_user(settings.agent.user), _user(settings.verifier.user)} - {None}:
            if refusal := _refusal_of(user, container):
                raise InfrastructureError(
                    f"Nothing runs in the image of {task.id} as the user {user!r}, whom its task.toml names. "
                    f"Add that user to the image.\n\n{refusal}"
                )
        archive = container.exits.enter_context(container.archive_of("/tests"))
        self._own_tests = archive if archive.read(1) else None
        container.set_network(self._permissions.connects(settings, settings.agent))

    def _verify(self, container: TaskContainer, seconds: float) -> Verification:
        settings, verifier = self._task.settings, self._task.settings.verifier
        cleared = container.execute(_CLEAR, timeout=_CHORE_SECONDS, user="0")
        # The agent may have replaced `rm`, so the engine is asked what is left.
        if cleared.status or RESULTS & set(read_logs(container, "/logs/verifier")) or read_logs(container, "/tests"):
            return Verification(doubt="could not be given empty folders", files={OUTPUT: cleared.output})
        container.set_network(self._permissions.connects(settings, verifier))
        if self._own_tests:
            self._own_tests.seek(0)
            container.put("/", self._own_tests)
        self._provide(container, VERIFIER)
        command, env = f"/{VERIFIER} >/logs/verifier/{OUTPUT} 2>&1", self._permissions.resolved(verifier.env)
        ended = container.execute(command, timeout=seconds, user=_user(verifier.user), env=env)
        files = {OUTPUT: ended.output, **read_logs(container, "/logs/verifier")}
        if ended.exceeded:
            return Verification(doubt=f"timed out after {seconds:g} s", timed_out=True, files=files)
        return verification_from(files, self._task.script(VERIFIER))

    def _provide(self, container: TaskContainer, script: str) -> None:
        """Copy a script's whole folder into the container, and make the script executable."""
        with packed(copied_files(self._task.folder, script.partition("/")[0]), programs=[script]) as archive:
            container.put("/", archive)


def _await_health(container: TaskContainer, check: HealthCheck) -> None:
    """Wait as Docker does: failures count only after the start period."""
    lenient_until, failures = time.monotonic() + check.start_period_sec, 0
    while True:
        is_starting = time.monotonic() < lenient_until
        ended = container.execute(check.command, timeout=check.timeout_sec)
        if not ended.status:
            return
        if not is_starting and (failures := failures + 1) >= check.retries:
            raise InfrastructureError(
                f"The task's health check does not pass: {check.command}\n\n{shorten(redact(ended.output), 2000)}"
            )
        time.sleep(check.start_interval_sec if is_starting else check.interval_sec)


def _refusal_of(user: str | None, container: TaskContainer) -> str | None:
    """Say why no command can run as this user, if none can. Engines differ in how they report that."""
    try:
        ended = container.execute("true", timeout=_CHORE_SECONDS, user=user)
    except InfrastructureError as error:
        return str(error)
    return f"{ended.output}(status {ended.status})" if ended.status else None


def _user(user: str | int | None) -> str | None:
    return None if user is None else str(user)
