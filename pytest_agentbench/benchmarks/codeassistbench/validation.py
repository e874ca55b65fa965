"""This module builds a task's Dockerfile with the agent's edits, and runs the agent's test commands in the image."""

import time
from contextlib import ExitStack, nullcontext
from dataclasses import asdict, dataclass, replace
from typing import NoReturn

from ...core.attempt import FailureCause
from ...core.errors import InfrastructureError
from ...core.hashing import digest
from ...host.text import shorten
from ...sandbox.docker.images import Build, built_image, engine_problem
from ...sandbox.docker.outages import network_complaint, package_host_outage, registry_outage
from ...sandbox.runtime import Runtime
from .edits import Edits
from .issue import Issue

#: A build may take this many seconds, and so may all the commands together.
TIMEOUT = 900.0
#: One validation takes at most this many builds and rounds of commands, counting those of the untouched Dockerfile.
MOST_STEPS = 7
_START_SECONDS = 60
_LOG_END = 3000
_LOG_LIMIT = 6000
_REFUSED, _NOT_BUILT, _TIMED_OUT = "a file was refused", "the image did not build", "the test commands timed out"


@dataclass(frozen=True)
class Validation:
    """This is the result of trying the edits. Its fields are those of the original benchmark's ``docker_results``."""

    success: bool
    logs: str
    test_commands: list[str]
    #: This says which step failed. It holds none of the output, so it may be shown to the agent.
    error: str | None

    @property
    def cause(self) -> FailureCause:
        """Say what a failed attempt with these edits is put down to."""
        if self.error and self.error.startswith(_TIMED_OUT):
            return "timeout"
        return "invalid_answer" if self.error and self.error.startswith((_REFUSED, _NOT_BUILT)) else "wrong_result"

    @property
    def outcome(self) -> str:
        if self.error:
            return self.error
        return "the image built and every test command passed" if self.test_commands else "the image built"


def require_engine() -> None:
    if problem := engine_problem():
        raise InfrastructureError(
            f"This task has a Dockerfile to build. {problem} Or leave such tasks out with -k 'not dockerfile'."
        )


def validate(issue: Issue, edits: Edits, runtime: Runtime) -> Validation:
    """Build the image with these edits, and run their commands. The result is reused for the same edits."""
    key = f"validation {digest(issue.dockerfile, issue.files, asdict(edits))}"
    return runtime.shared(key, lambda: nullcontext(_validate(issue, edits, runtime)))


def untouched_fault(issue: Issue, runtime: Runtime) -> str | None:
    """Say why the task's own Dockerfile fails on this machine, or return None if it works."""
    result = validate(issue, Edits(), runtime)
    return None if result.success else f"with the untouched Dockerfile, {result.error}\n\n{result.logs}"


def _validate(issue: Issue, edits: Edits, runtime: Runtime) -> Validation:
    """Try the edits. A build counts as failed only if it fails twice and the network is not to blame."""
    timeout = runtime.grade_timeout or TIMEOUT
    dockerfile = f"{issue.dockerfile if edits.dockerfile is None else edits.dockerfile}\n{edits.extension}"
    files = issue.files | edits.files
    runtime.progress(f"Building a Dockerfile for {issue.project}. Builds use the network.")
    with ExitStack() as stack:
        try:
            build = stack.enter_context(built_image(dockerfile, files, timeout=timeout))
        except ValueError as error:
            return Validation(False, "", edits.commands, f"{_REFUSED}. {error}")
        if not build.ok:
            if edits != Edits():
                _check_hosts(issue, edits, build.log)
                _check_that_the_untouched_builds(issue, runtime, timeout)
            # The second build skips the cache, which may hold an `apt-get update` that exited with 0 in an outage.
            build = stack.enter_context(built_image(dockerfile, files, timeout=timeout, cached=False))
        if not build.ok:
            _check_hosts(issue, edits, build.log)
            if edits == Edits() and (complaint := network_complaint(build.log[-_LOG_END:])):
                _blame_the_network(f"the task's own Dockerfile fails with {complaint!r}", build.log)
            if edits.commands and replace(edits, commands=[]) == Edits() and not untouched_fault(issue, runtime):
                _blame_the_network("the task's own Dockerfile builds only at times", build.log)
        logs = [shorten(build.log, _LOG_LIMIT)]
        failure = _run_commands(build, edits.commands, timeout, logs) if build.ok else _NOT_BUILT
    return Validation(failure is None, shorten("\n".join(logs), 3 * _LOG_LIMIT), edits.commands, failure)


def _check_hosts(issue: Issue, edits: Edits, log: str) -> None:
    """Raise if a registry or a package host that the failed build used is down."""
    written = "\n".join([edits.dockerfile or "", edits.extension, *edits.files.values()])
    if outage := registry_outage(log, issue.dockerfile or "") or package_host_outage(log, written):
        _blame_the_network(outage, log)


def _check_that_the_untouched_builds(issue: Issue, runtime: Runtime, timeout: float) -> None:
    """Raise if the task's own Dockerfile, which has built here, fails now.

    That tries the network as builds see it, with the task's own hosts, and the agent has no say in the result.
    """
    if untouched_fault(issue, runtime):
        return
    with built_image(issue.dockerfile or "", issue.files, timeout=timeout, cached=False) as build:
        if not build.ok:
            _blame_the_network("the task's own Dockerfile builds only at times", build.log)


def _blame_the_network(cause: str, log: str) -> NoReturn:
    raise InfrastructureError(
        f"The Docker build cannot be judged, since {cause}. Check the network, and resume the run."
        f"\n\n{shorten(log, _LOG_LIMIT)}"
    )


def _run_commands(build: Build, commands: list[str], timeout: float, logs: list[str]) -> str | None:
    """Run the commands in the image, and add their output to ``logs``. Describe the first failure, if there is one."""
    if (started := build.run("true", timeout=_START_SECONDS)).exit_code:
        logs.append(shorten(started.output, _LOG_LIMIT))
        return "the image built, but no shell starts in it"
    deadline = time.monotonic() + timeout
    for command in commands:
        left = deadline - time.monotonic()
        result = build.run(command, timeout=left) if left > 0 else None
        logs.append(f"$ {command}\n{shorten(result.output, _LOG_LIMIT) if result else ''}")
        if result is None or result.timed_out:
            return f"{_TIMED_OUT} after {timeout:g} s, at `{shorten(command, 200)}`"
        if result.exit_code:
            return f"the test command `{shorten(command, 200)}` exited with {result.exit_code}"
    return None
