"""Running a task's hidden tests on a patch, in a container that no agent has used."""

import secrets
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from ...core.attempt import Grade
from ...core.errors import InfrastructureError
from ...core.hashing import digest
from ...host.cache import cache_dir, remembered
from ...host.text import shorten
from ...sandbox.docker.task_container import TaskContainer
from ...sandbox.runtime import Runtime
from ...sandbox.spec import Limits
from .changes import DoesNotApply, carry_over, restore_test_files
from .parsers import parse_log
from .task import IssueTask, Row
from .testbed import Refused, image_of, spec_of, step
from .verdict import Verdict, judge

#: Raise this with every change that could alter a verdict.
GRADER_VERSION = 1
DEFAULT_TIMEOUT = 1800
_KEPT_OUTPUT = 12_000
_SCRIPT = "/eval.sh"
_KILLED = 137
# The counter is in the first file with version 2 of control groups, and in the second with version 1.
_MEMORY_RAN_OUT = "grep -qs '^oom_kill [1-9]' /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control"
_OFFLINE = "The tests ran without a network. If they need one, allow it with --agentbench-network=on."


@dataclass(frozen=True)
class Grader:
    task: IssueTask
    runtime: Runtime
    network: bool

    def grade(self, patch: str) -> Grade:
        verdict = self._try(patch)
        if verdict.was_killed or not verdict.has_results:
            # This may be the patch's fault or the machine's. If it is the machine's, trying the reference raises.
            self.reference_fault(trust_earlier_runs=False)
        if verdict.was_killed:  # Another task may have taken the memory.
            verdict = self._try(patch)
        return verdict.as_grade(image=self.task.image, image_id=self.runtime.image(image_of(self.task)).source_id)

    def reference_fault(self, *, trust_earlier_runs: bool = True) -> str | None:
        """Say why the reference patch does not resolve the task here, if it does not.

        A failure is remembered for this command only. So is a pass that may have depended on a service on the network.
        """
        image = self.runtime.image(image_of(self.task))
        key = digest(self.task.hash, image.id, GRADER_VERSION, self._timeout, self.network)

        def still_holds(known: dict[str, str | None]) -> bool:
            lasts = trust_earlier_runs and known["fault"] is None and not self.network
            return lasts or known["invocation"] == self.runtime.invocation

        return remembered(
            cache_dir() / "references" / "swebench" / f"{key}.json",
            lambda: {"fault": self._try_reference(), "invocation": self.runtime.invocation},
            still_holds,
        )["fault"]

    @property
    def _timeout(self) -> float:
        return self.runtime.grade_timeout or DEFAULT_TIMEOUT

    def _try_reference(self) -> str | None:
        if not (patch := self.task.read_row().patch).strip():
            return None
        verdict = self._try(patch)
        if verdict.reason and verdict.cause != "timeout":  # A flaky test must not excuse a wrong answer.
            verdict = self._try(patch)
        if verdict.was_killed:
            raise InfrastructureError(
                f"The tests of {self.task.id} are killed even with the reference patch, as when memory runs out. "
                f"Give Docker more memory, or use fewer workers.\n\n{verdict.output}"
            )
        if not verdict.reason:
            return None
        return verdict.explain() if self.network else f"{verdict.explain()}\n\n{_OFFLINE}"

    def _try(self, patch: str) -> Verdict:
        row = self.task.read_row()
        with closing(self.runtime.container(spec_of(self.task, network=self.network))) as testbed:
            restore_test_files(row, testbed)
            try:
                aside = carry_over(row, patch, partial(self.runtime.container, spec_of(self.task)), testbed)
            except DoesNotApply as refusal:
                return Verdict("the patch does not apply", "invalid_answer", output=shorten(str(refusal), _KEPT_OUTPUT))
            except Refused as refusal:
                return Verdict(f"the changes were refused: {refusal}", "invalid_answer")
            return replace(self._run_tests(row, testbed), set_aside=aside)

    def _run_tests(self, row: Row, testbed: TaskContainer) -> Verdict:
        # The script prints the patch, which may quote upstream's markers. So ours are random, and the tests' exit
        # status becomes the script's instead of a line in the log.
        mark = f">>>>> {secrets.token_hex(8)}"
        before, command = row.script_parts
        script = [before, f"{{ echo '{mark}'; }} 2>/dev/null", command]
        script += [f"{{ status=$?; echo '{mark}'; exit $status; }} 2>/dev/null\n"]
        step(testbed, "write the script", f"cat >{_SCRIPT}", "\n".join(script).encode(errors="backslashreplace"))
        env = {} if self.network else {"PIP_RETRIES": "0"}
        run = testbed.execute(f"bash {_SCRIPT}", timeout=self._timeout, user="0", env=env, keep=Limits().output)

        parts = run.output.split(f"{mark}\n")
        tests = parts[1] if len(parts) > 1 else run.output
        output = shorten(tests, _KEPT_OUTPUT)
        if run.exceeded:
            reason = f"the hidden tests {Limits().describe(run.exceeded, self._timeout)}"
            return Verdict(reason, "timeout" if run.exceeded == "time" else "limit", output=output)
        if len(parts) < 3:
            verdict = Verdict("the script ended before the hidden tests did", output=output)
        else:
            statuses = parse_log(row.log_parser, tests) or parse_log(row.log_parser, run.output)
            verdict = judge(row, statuses, run.status, output)
        if verdict.reason and (run.status == _KILLED or not testbed.execute(_MEMORY_RAN_OUT, timeout=60).status):
            reason = "the hidden tests were killed, as when memory runs out"
            return replace(verdict, reason=reason, cause="limit", was_killed=True)
        return verdict
