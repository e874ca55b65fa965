"""The warm grader: it runs each solution in a fork, in a sandbox that has the common libraries loaded."""

import json
import secrets
from pathlib import Path

from ...core.errors import InfrastructureError
from ...core.hashing import digest
from ...sandbox.pool import Pool, WarmCall
from ...sandbox.spec import Sandbox
from .environment import Environment
from .preloads import library_to_preload
from .task import CodeTask
from .verdict import UnitTestResult, read_verdict

#: Raise this with every change that could alter a verdict.
GRADER_VERSION = 1
DEFAULT_TIMEOUT = 240.0


class Grader:
    def __init__(self, sandbox: Sandbox, pool: Pool, environment: Environment, timeout: float) -> None:
        self.environment = environment
        self.timeout = timeout
        self.venv = venv = environment.build_in(sandbox)
        #: A hash that changes with anything on this machine that is known to change a verdict.
        self.fingerprint = digest(
            sandbox.name, venv.name, venv.lacks, environment.spec.env, environment.missing_nltk_data
        )
        self._sandbox, self._pool = sandbox, pool
        self._timed_out: tuple[CodeTask, UnitTestResult] | None = None

    def grade(self, task: CodeTask, solution: str, timeout: float | None = None) -> UnitTestResult:
        try:
            verdict = self._grade(task, solution, timeout or self.timeout)
        except InfrastructureError:
            verdict = self._grade(task, solution, timeout or self.timeout, afresh=True)
        in_vain = verdict.status == "timeout" and solution == task.reference and timeout is None
        self._timed_out = (task, verdict) if in_vain else None
        return verdict

    def grade_reference(self, task: CodeTask) -> UnitTestResult:
        """Grade the reference, unless it is the very answer that has just timed out."""
        if self._timed_out and self._timed_out[0] is task:
            return self._timed_out[1]
        return self.grade(task, task.reference)

    def _grade(self, task: CodeTask, solution: str, timeout: float, *, afresh: bool = False) -> UnitTestResult:
        token, spec = secrets.token_hex(16), self.environment.spec
        request = {"token": token, "source": f"{task.calibration}{solution}\n{task.test}"}
        call = WarmCall(
            kind=self.fingerprint,
            sandbox=self._sandbox,
            spec=spec,
            program=Path(__file__).with_name("program.py"),
            preload=spec.recipe.warm_up,
            payload=json.dumps(request).encode(),
            timeout=timeout,
            library=library_to_preload(task.calibration) if spec.recipe.warm_up else None,
            afresh=afresh,
        )
        return read_verdict(self._pool.run(call), token, spec.limits, timeout)
