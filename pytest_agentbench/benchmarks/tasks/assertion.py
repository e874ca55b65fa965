"""The assertion that grades a patch."""

from ...core.attempt import Answer
from ...core.errors import AttemptFailed
from ...core.task import Task
from ..assertion import graded
from .task import PatchTask


def assert_patch_passes(answer: Answer, task: Task) -> None:
    """Run the task's hidden tests on the patch in a fresh sandbox, record the score, and fail unless they pass."""
    __tracebackhide__ = True
    grade = graded("assert_patch_passes", answer, task, PatchTask, "a tasks test's")
    if grade.score < 1:
        raise AttemptFailed(grade.explanation)
