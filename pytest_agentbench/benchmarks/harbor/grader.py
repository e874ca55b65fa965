"""Grading a container, and telling a verifier that the agent has broken from one that does not work anyway."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from ...core.attempt import FailureCause, Grade
from ...core.errors import InfrastructureError
from ...core.hashing import digest
from ...host.cache import cache_dir, remembered
from ...host.secrets import redact
from ...host.text import count, shorten
from ...sandbox.docker.outages import network_complaint
from ...sandbox.runtime import Runtime
from .permissions import Permissions
from .task import SOLUTION, HarborTask
from .verification import OUTPUT, RESULTS, Verification, failed_download
from .workspace import HarborWorkspace, image_of

GRADER_VERSION = 1
_UNLIMITED_SOLUTION_SECONDS = 3600
# These bound what is stored of an attempt's logs. Sizes are in characters.
_LONGEST_LOG = 20_000
_MOST_LOGS = 20
_MOST_TESTS = 200
_SHOWN_FAILURES = 10
_SHOWN_LINES = 5


class Grader:
    def __init__(self, task: HarborTask, permissions: Permissions, runtime: Runtime) -> None:
        self._task, self._permissions, self._runtime = task, permissions, runtime
        self._seconds = runtime.grade_timeout or task.settings.verifier.timeout_sec

    def grade(self, workspace: HarborWorkspace) -> Grade:
        verification = workspace.verify(self._seconds)
        if verification.doubt:
            self._check_verifier()
            verification = workspace.verify(self._seconds)  # The first may have met an outage that is over.
        if not 0 <= verification.score <= 1:
            raise InfrastructureError(
                f"The verifier of {self._task.id} gave the reward {verification.score:g}. Scale it to lie from 0 to 1."
            )
        tests = sorted(verification.tests(), key=lambda test: test["status"] != "failed")
        details = {
            "rewards": verification.rewards,
            "tests": tests[:_MOST_TESTS],
            "output": shorten(verification.output, _LONGEST_LOG),
            "logs": _bounded(workspace.logs()),
            "image": self._image_id(),
        }
        cause: FailureCause = "timeout" if verification.timed_out else "wrong_result"
        return Grade(verification.score, details, _explain(verification), cause)

    def check_tools(self) -> None:
        """Raise if the verifier cannot install its tools. No agent need be paid to find that out."""

        def check() -> str | None:
            untouched = self._verify_untouched()
            return self._complaint(untouched) if untouched.lacks_tools else None

        # With a network, the answer may change from one minute to the next.
        if complaint := check() if self._permissions.network else self._remembered("tools", check):
            raise InfrastructureError(complaint)

    def reference_fault(self) -> str | None:
        def check() -> str | None:
            return self._try_solution() and self._try_solution()  # A flaky test must not excuse a wrong answer.

        return self._remembered("solution", check) if self._task.has(SOLUTION) else None

    def _check_verifier(self) -> None:
        """Raise unless the verifier works right now in a container that the agent never had."""
        untouched = self._verify_untouched()
        if not untouched.doubt:
            return
        # Some verifiers stop short wherever the task is unsolved. An error would then hide every failure.
        if self._task.has(SOLUTION) and not untouched.lacks_tools:
            with self._fresh_workspace() as workspace:
                workspace.run_solution(self._solution_seconds())
                if not workspace.verify(self._seconds).doubt:
                    return
        raise InfrastructureError(self._complaint(untouched))

    def _verify_untouched(self) -> Verification:
        with self._fresh_workspace() as workspace:
            return workspace.verify(self._seconds)

    def _try_solution(self) -> str | None:
        """Say why the solution fails, if it does. Raise if an outage may be the cause."""
        with self._fresh_workspace() as workspace:
            solved = workspace.run_solution(self._solution_seconds())
            verification = workspace.verify(self._seconds)
        if verification.score >= 1:
            return None
        if verification.doubt:
            raise InfrastructureError(f"the verifier {verification.doubt}")
        if solved.timed_out:
            raise InfrastructureError(f"it timed out after {self._solution_seconds():g} s")
        if failure := failed_download(solved.output + verification.output) or network_complaint(solved.output):
            raise InfrastructureError(f"a download failed ({failure})")
        return _explain(verification).partition("\n")[0]

    def _complaint(self, untouched: Verification) -> str:
        settings = self._task.settings
        if untouched.timed_out:
            remedy = "Resume the run, or start another with a higher --agentbench-grade-timeout."
        elif self._permissions.connects(settings, settings.verifier):
            remedy = "Check the network and the task, then resume the run."
        elif settings.asks_for_network(settings.verifier):
            remedy = "If it installs its tools, pass --agentbench-network=on."
        else:
            remedy = "Check the task."
        return (
            f"The verifier of {self._task.id} does not work even in a fresh container: it {untouched.doubt}. {remedy}"
            f"\n\n{shorten(untouched.output, 3000)}"
        ).strip()

    def _remembered(self, what: str, check: Callable[[], str | None]) -> str | None:
        """Make a check once for all workers. A pass is remembered for good, and a fault for this command only."""
        key = digest(what, GRADER_VERSION, self._task.hash, self._image_id(), self._seconds, vars(self._permissions))
        invocation = self._runtime.invocation
        known: dict[str, Any] = remembered(
            cache_dir() / "references" / "harbor" / f"{key}.json",
            lambda: {"fault": redact(check()), "invocation": invocation},
            lambda known: known["fault"] is None or known["invocation"] == invocation,
        )
        fault: str | None = known["fault"]
        return fault

    @contextmanager
    def _fresh_workspace(self) -> Iterator[HarborWorkspace]:
        workspace = HarborWorkspace(self._task, self._permissions, self._runtime)
        with closing(workspace._handle):
            yield workspace

    def _image_id(self) -> str:
        return self._runtime.image(image_of(self._task)).id

    def _solution_seconds(self) -> float:
        return self._task.settings.agent.timeout_sec or _UNLIMITED_SOLUTION_SECONDS


def _explain(verification: Verification) -> str:
    """Give the reason for a low score in one line, and then the evidence."""
    output = shorten("\n".join(verification.output.strip().splitlines()[-_SHOWN_LINES:]), 3000)
    if verification.doubt and not verification.rewards:
        return f"the verifier works in a fresh container, but in the agent's it {verification.doubt}\n\n{output}"
    reason = f"reward {verification.score:g}"
    if len(verification.rewards) > 1 and "reward" not in verification.rewards:
        reason += f", the mean of {', '.join(f'{name} {value:g}' for name, value in verification.rewards.items())}"
    tests = verification.tests()
    if failed := [test for test in tests if test["status"] == "failed"]:
        output = "\n\n".join(f"{test['name']}\n{_gist(test['message'])}" for test in failed[:_SHOWN_FAILURES])
        reason += f": {len(failed):,} of {count(len(tests), 'test')} failed"
    elif verification.doubt:
        reason += f": the verifier works in a fresh container, but in the agent's it {verification.doubt}"
    return f"{reason}\n\n{output}".strip()


def _gist(message: str) -> str:
    """Take the error's own lines from a traceback of pytest's, which begins with the test's source."""
    return "\n".join(line for line in message.splitlines() if line.startswith("E  ")) or message


def _bounded(logs: Mapping[str, str]) -> dict[str, str]:
    """Keep some of the text files. Secrets are hidden first, since half of one would not be recognised."""
    stored_apart = {f"verifier/{name}" for name in (OUTPUT, *RESULTS)}
    names = [name for name, text in logs.items() if text and "\0" not in text and name not in stored_apart]
    return {shorten(redact(name), 300): shorten(redact(logs[name]), _LONGEST_LOG) for name in names[:_MOST_LOGS]}
