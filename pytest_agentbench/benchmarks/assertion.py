"""The assertion for a benchmark that grades with its ``grade`` method."""

from ..core.attempt import Answer
from ..core.errors import AttemptFailed
from ..core.task import Task
from ..host.text import shorten
from .own import UNEXTRACTED


def assert_score(answer: Answer, task: Task, at_least: float | None = None) -> None:
    """Grade the answer, record its score, and fail below ``at_least``, or else the benchmark's ``passing_score``."""
    __tracebackhide__ = True
    if not (isinstance(answer, Answer) and answer._context and isinstance(task, Task)):
        raise TypeError("assert_score takes the result of bench_agent.solve(), then the test's bench_task.")
    benchmark, solution = answer._context.benchmark, answer.solution
    if answer._details.get(UNEXTRACTED):
        solution = benchmark.extract(task, answer.text) or ""
    grade = benchmark.graded(task, solution, answer._context.runtime)
    answer._on_grade(grade)
    least = benchmark.passing_score if at_least is None else at_least
    if grade.score < least:
        reason = grade.details.get("explanation") or f"{benchmark.metric} {grade.score:g} is below {least:g}"
        raise AttemptFailed(f"{reason}\n\nThe answer:\n{shorten(solution, 4000)}")
