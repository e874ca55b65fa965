"""The assertion that has an answer judged."""

from ...core.attempt import Answer
from ...core.errors import AttemptFailed
from ...core.task import Task
from ...core.workspace import Workspace
from ..assertion import graded
from .dataset import ChatTask
from .judge import PARTIAL


def assert_resolves(answer: Answer, task: Task, workspace: Workspace | None = None, *, partly: bool = False) -> None:
    """Have the judge grade the agent's last message, and fail unless its verdict is ``CORRECT``.

    With ``partly``, ``PARTIALLY_CORRECT`` passes too, which never changes the stored score. ``workspace`` is not
    read: a judge that explores gets a new one, which the agent cannot have changed.
    """
    __tracebackhide__ = True
    grade = graded("assert_resolves", answer, task, ChatTask, "a CodeAssistBench test's")
    partly_correct = grade.details.get("judgment", {}).get("verdict") == PARTIAL
    if grade.score < 1 and not (partly and partly_correct):
        raise AttemptFailed(grade.explanation)
