"""Using reference solutions to tell a wrong answer from a task, or a machine, that does not work."""

import re

from ...core.errors import InfrastructureError
from ...core.hashing import digest
from ...host.cache import cache_dir, remembered
from ...sandbox.runtime import Runtime
from . import nltk_data
from .dataset import make_tasks
from .grader import DEFAULT_TIMEOUT, GRADER_VERSION, Grader
from .samples import sample_records
from .task import CodeTask

_CHECKED_REFERENCES = 3


def check_grader(grader: Grader) -> None:
    """Check that known solutions pass and an empty one fails, before anything is spent."""
    tasks = make_tasks(sample_records(), "instruct")[:_CHECKED_REFERENCES]
    for task in tasks:
        verdict = grader.grade(task, task.reference, DEFAULT_TIMEOUT)
        if not verdict.passed:
            raise InfrastructureError(
                f"The environment fails a solution that is known to be right. Delete "
                f"{grader.venv.name} to have it rebuilt.\n\n{verdict.explain(task, task.reference)}"
            )
    if grader.grade(tasks[0], "", DEFAULT_TIMEOUT).passed:
        raise InfrastructureError(
            f"The environment passes an empty solution. Delete {grader.venv.name} to have it rebuilt."
        )


def check_data(task: CodeTask, grader: Grader, runtime: Runtime) -> None:
    """Raise if the task needs data that is missing. That is our fault, so the attempt stays open for a resume."""
    missing = grader.environment.missing_nltk_data
    if missing and re.search("nltk|textblob", task.reference + task.test) and reference_fault(task, grader, runtime):
        raise InfrastructureError(f"This task needs NLTK data ({', '.join(missing)}). {nltk_data.REMEDY}")


def reference_fault(task: CodeTask, grader: Grader, runtime: Runtime) -> str | None:
    """Say why the reference fails in this environment, if it does.

    A pass is remembered for good. A failure is remembered for this command only, so that a busy moment
    or a since-repaired machine cannot keep a task out of later scores.
    """
    conditions = digest(grader.fingerprint, GRADER_VERSION, grader.timeout)
    path = cache_dir() / "references" / conditions / f"{digest(task.calibration, task.reference, task.test)}.json"

    def check() -> dict[str, str | None]:
        verdict = grader.grade_reference(task)
        if verdict.status == "fail":  # A flaky test must not excuse a wrong answer.
            verdict = grader.grade(task, task.reference)
        return {"fault": None if verdict.passed else verdict.reason, "invocation": runtime.invocation}

    known = remembered(path, check, lambda known: known["fault"] is None or known["invocation"] == runtime.invocation)
    return known["fault"]
