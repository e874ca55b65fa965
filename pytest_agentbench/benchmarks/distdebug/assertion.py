"""The assertion that scores a diagnosis."""

from ...core.attempt import Answer
from ...core.errors import AttemptFailed, suggest
from ...core.task import Task
from ..assertion import graded
from . import metrics
from .benchmark import DistDebug
from .incident import DiagnosisTask


def assert_diagnosis(answer: Answer, task: Task, **thresholds: float) -> None:
    """Score the diagnosis, record all ten metrics, and fail unless each one named reaches its threshold.

    With none named, ``block_coverage`` must reach 0.5. A threshold never changes the stored score.
    """
    __tracebackhide__ = True
    for name, threshold in thresholds.items():
        if name not in metrics.METRICS:
            raise TypeError(f"There is no metric {name!r}.{suggest(name, metrics.METRICS)}")
        if not 0 <= threshold <= 1:
            raise ValueError(f"The threshold of {name} must be from 0 to 1, not {threshold!r}.")

    grade = graded("assert_diagnosis", answer, task, DiagnosisTask, "a DistDebug test's")
    scores, wanted = grade.details["scores"], thresholds or {metrics.HEADLINE: DistDebug.passing_score}
    short = [f"{name} {scores[name]:.4g} is below {least:g}" for name, least in wanted.items() if scores[name] < least]
    if short:
        raise AttemptFailed(f"{'; '.join(short)}\n\n{grade.explanation}")
