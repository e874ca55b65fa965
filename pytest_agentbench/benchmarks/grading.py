"""The one path by which a solution is graded, whichever benchmark it belongs to, and the workspace that this takes."""

import math
from contextlib import closing
from typing import Any, SupportsFloat

from ..core.attempt import Answer, Grade
from ..core.benchmark import Benchmark
from ..core.errors import InfrastructureError
from ..core.hashing import digest
from ..core.task import Task
from ..host.text import shorten, source_digest
from ..sandbox.runtime import Runtime
from ..sandbox.workspace import SandboxedWorkspace
from .abilities import HasEnvironment, ability
from .guard import guarded, text_from


def open_workspace(benchmark: Benchmark, task: Task, runtime: Runtime) -> SandboxedWorkspace:
    """Make a new workspace for the task. The caller closes its handle."""
    if maker := ability(benchmark, HasEnvironment):
        return maker.workspace(task, runtime)
    workspace = runtime.workspace(benchmark.requirements)
    try:
        with guarded(benchmark, "prepare"):
            benchmark.prepare(task, workspace)
        workspace._handle.note_stub(benchmark.answer_file)
    except BaseException as error:
        workspace._handle.close()
        if isinstance(error, AssertionError):  # It would pass for a wrong answer.
            raise InfrastructureError(f"{benchmark.name}: prepare() failed: {error}") from error
        raise
    return workspace


def grade_solution(benchmark: Benchmark, task: Task, solution: str, runtime: Runtime) -> Grade:
    """Call the benchmark's ``grade`` with a new workspace, whose sandbox starts only if it is used."""
    workspace = open_workspace(benchmark, task, runtime)
    with closing(workspace._handle) as handle:
        handle.longest_command = runtime.grade_timeout or math.inf
        return grade_in(workspace, benchmark, task, solution)


def grade_in(workspace: SandboxedWorkspace, benchmark: Benchmark, task: Task, solution: str) -> Grade:
    try:
        with guarded(benchmark, "grade"):
            result = benchmark.grade(task, solution, workspace)
    except AssertionError as error:
        message = shorten(str(error), 20_000)
        result = Grade(0.0, {"explanation": message}, message)
    if workspace._handle.fault:  # The grader may have caught it, and taken it for a wrong answer.
        raise workspace._handle.fault
    score = result.score if isinstance(result, Grade) else result
    if not (isinstance(score, SupportsFloat) and 0 <= float(score) <= 1):
        raise InfrastructureError(f"{benchmark.name}: grade() must return a number from 0 to 1, not {score!r}.")
    return result if isinstance(result, Grade) else Grade(float(score))


def reference_of(benchmark: Benchmark, task: Task) -> str | None:
    with guarded(benchmark, "reference"):
        reference: object = benchmark.reference(task)
    return text_from(benchmark, "reference", reference.solution if isinstance(reference, Answer) else reference)


def reference_fault(benchmark: Benchmark, task: Task, runtime: Runtime) -> str | None:
    """Say why the task's reference solution fails on this machine. Return None if it passes, or there is none."""
    if checker := ability(benchmark, HasEnvironment):
        return checker.reference_fault(task, runtime)
    if (reference := reference_of(benchmark, task)) is None:
        return None
    grade = grade_solution(benchmark, task, reference, runtime)
    if grade.score >= benchmark.passing_score:
        return None
    return grade.explanation or f"it scores {grade.score:g}"


def grading_conditions(benchmark: Benchmark, timeout: float | None) -> dict[str, Any]:
    """Describe what must stay the same for two grades to be comparable."""
    if stated := ability(benchmark, HasEnvironment):
        return stated.conditions(timeout)
    own = [name for name in ("prepare", "extract", "grade") if getattr(type(benchmark), name) != vars(Benchmark)[name]]
    sources = digest([source_digest(getattr(benchmark, name)) for name in own], float(benchmark.passing_score))
    limit = {"timeout": timeout} if timeout else {}
    return {"grader": f"{benchmark.version} {sources}", "libraries": digest(list(benchmark.requirements)), **limit}
