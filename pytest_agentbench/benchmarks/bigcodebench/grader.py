"""The warm grader: a sandbox that has the common libraries loaded, and forks for each solution."""

import json
import os
import secrets
from collections import Counter
from pathlib import Path

from ...core.errors import InfrastructureError
from ...core.hashing import digest
from ...sandbox.running import RunningSandbox
from ...sandbox.spec import Sandbox
from .environment import Environment
from .preloads import library_to_preload
from .task import CodeTask
from .verdict import UnitTestResult, read_verdict

#: Raise this with every change that could alter a verdict.
GRADER_VERSION = 1
DEFAULT_TIMEOUT = 240.0
# A further warm sandbox takes a second to start, and up to 150 MB in each worker.
_WORTH_A_BOX = 3
_MOST_WORKERS_TO_BRANCH = 8


class Grader:
    def __init__(self, sandbox: Sandbox, environment: Environment, timeout: float) -> None:
        self.environment = environment
        self.timeout = timeout
        self.venv = venv = environment.build_in(sandbox)
        #: A hash that changes with anything on this machine that is known to change a verdict.
        self.fingerprint = digest(
            sandbox.name, venv.name, venv.lacks, environment.spec.env, environment.missing_nltk_data
        )
        self._sandbox = sandbox
        #: The warm sandboxes, by the further library that each has loaded.
        self._boxes: dict[str | None, RunningSandbox] = {}
        self._timed_out: tuple[CodeTask, UnitTestResult] | None = None
        self._wanted: Counter[str | None] = Counter()
        workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
        self._may_branch = bool(environment.spec.recipe.warm_up) and workers <= _MOST_WORKERS_TO_BRANCH

    def grade(self, task: CodeTask, solution: str, timeout: float | None = None) -> UnitTestResult:
        try:
            verdict = self._grade(task, solution, timeout or self.timeout)
        except InfrastructureError:
            self.close()  # Try once more in a new sandbox, in case only this one was at fault.
            verdict = self._grade(task, solution, timeout or self.timeout)
        in_vain = verdict.status == "timeout" and solution == task.reference and timeout is None
        self._timed_out = (task, verdict) if in_vain else None
        return verdict

    def grade_reference(self, task: CodeTask) -> UnitTestResult:
        """Grade the reference, unless it is the very answer that has just timed out."""
        if self._timed_out and self._timed_out[0] is task:
            return self._timed_out[1]
        return self.grade(task, task.reference)

    def close(self) -> None:
        for box in self._boxes.values():
            box.close()

    def _grade(self, task: CodeTask, solution: str, timeout: float) -> UnitTestResult:
        token = secrets.token_hex(16)
        request = {"token": token, "source": f"{task.calibration}{solution}\n{task.test}"}
        outcome = self._box_for(task).call(json.dumps(request).encode(), timeout=timeout)
        return read_verdict(outcome, token, self.environment.spec.limits, timeout)

    def _box_for(self, task: CodeTask) -> RunningSandbox:
        library = library_to_preload(task.calibration) if self._may_branch else None
        self._wanted[library] += 1
        if self._wanted[library] < _WORTH_A_BOX:
            library = None
        if library not in self._boxes or self._boxes[library].closed:
            spec, program = self.environment.spec, Path(__file__).with_name("program.py")
            self._boxes[library] = RunningSandbox(
                self._sandbox, spec, program, [*spec.recipe.warm_up, *filter(None, [library])]
            )
        return self._boxes[library]
