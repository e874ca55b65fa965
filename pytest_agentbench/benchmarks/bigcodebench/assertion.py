"""The assertion that grades the answer to a code task."""

from ...core.attempt import Answer
from ...core.errors import AttemptFailed
from ...core.task import Task
from ...core.workspace import Workspace
from ..assertion import graded
from .task import CodeTask


def assert_unittests_pass(answer: Answer, task: Task, library_venv: Workspace) -> None:
    """Run the task's hidden tests on the answer, record the score, and fail unless all of them pass.

    The tests run with the libraries of ``library_venv``, but in another sandbox, which the agent never had.
    """
    __tracebackhide__ = True
    grade = graded("assert_unittests_pass", answer, task, CodeTask, "a BigCodeBench test's")
    if grade.score < 1:
        raise AttemptFailed(grade.explanation)
