"""The assertion for any benchmark, and the step that every assertion shares."""

from ..core.attempt import Answer, Grade
from ..core.errors import AttemptFailed
from ..core.task import Task
from ..host.text import shorten
from .context import current_attempt

#: What a failure's message says before it quotes the answer.
ANSWER_HEADING = "\nThe answer:\n"


def assert_score(answer: Answer, task: Task, at_least: float | None = None) -> None:
    """Grade the answer, record its score, and fail below ``at_least``, or else the benchmark's ``passing_score``."""
    __tracebackhide__ = True
    grade = graded("assert_score", answer, task, Task, "the test's")
    benchmark = current_attempt().benchmark
    least = benchmark.passing_score if at_least is None else at_least
    if grade.score < least:
        reason = grade.explanation or f"{benchmark.metric} {grade.score:g} is below {least:g}"
        shown = f"\n{ANSWER_HEADING}{shorten(answer.solution, 4000)}" if answer.solution.strip() else ""
        raise AttemptFailed(reason + shown)


def graded(assertion: str, answer: object, task: object, kind: type[Task], whose: str) -> Grade:
    """Check an assertion's arguments, and have the attempt in progress grade the answer."""
    __tracebackhide__ = True
    if not (isinstance(answer, Answer) and isinstance(task, kind)):
        raise TypeError(f"{assertion} takes the result of bench_agent.solve(), then {whose} bench_task.")
    return current_attempt().grade(task, answer)
