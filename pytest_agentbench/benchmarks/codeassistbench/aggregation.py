"""A run's figures, overall and by language. Each is a mean over tasks of the mean over their attempts."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from ...core.attempt import STATUSES, Attempt
from ..abilities import Aggregate
from .judge import INCORRECT, VERDICTS
from .user import SATISFIED

Tasks = Sequence[Sequence[Attempt]]
Measure = Callable[[Attempt], float | None]

MEANINGS = {
    "correct": "The share of issues whose answer a judging model found correct.",
    "partially_correct": "The share of issues whose answer the judge found partly correct, which scores 0.",
    "incorrect": "The share of issues whose answer the judge found wrong, or that got none.",
    "conditions_met": "The share of the asker's conditions that the judge found met.",
    "user_satisfied": "The share of conversations that ended with the simulated user satisfied.",
    "correct_without_repeats": "The share that is correct, with each issue counted once.",
}


def aggregate(tasks: Tasks) -> Aggregate:
    languages = sorted({language for task in tasks for language in _facet(task, "language")})
    by_language = {}
    for language in languages:
        own = [task for task in tasks if language in _facet(task, "language")]
        counts = {status: sum(each.status == status for task in own for each in task) for status in STATUSES}
        by_language[language] = {"tasks": len(own), "counts": counts, **_shares(own), **_effort(own)}
    metrics = _shares(tasks)
    if len(distinct := [task for task in tasks if not _facet(task, "issue")]) < len(tasks):
        metrics |= _means(distinct, correct_without_repeats=lambda attempt: attempt.score)
    # The original holds a Dockerfile that never built against the agent.
    official = _means(tasks, correct=lambda attempt: 0 if attempt.status == "excluded" else attempt.score)
    details = {**_effort(tasks), "by_language": by_language}
    return Aggregate(metrics=metrics, official=official, details=details, remarks=_other_users(tasks))


def _shares(tasks: Tasks) -> dict[str, float]:
    """Work out the share of each outcome. A missing answer is incorrect, meets no condition and satisfies nobody."""
    conversed = any(_detail(attempt, "status") for task in tasks for attempt in task)

    def judged(verdict: str) -> Measure:
        def measure(attempt: Attempt) -> float | None:
            if attempt.overruled:
                return verdict == INCORRECT
            judgment = _detail(attempt, "judgment")
            return judgment["verdict"] == verdict if judgment else verdict == INCORRECT if _silent(attempt) else None

        return measure

    def conditions_met(attempt: Attempt) -> float | None:
        conditions = (_detail(attempt, "judgment") or {}).get("conditions")
        return fmean(each["met"] for each in conditions) if conditions else 0 if _silent(attempt) else None

    def satisfied(attempt: Attempt) -> float | None:
        status = _detail(attempt, "status")
        return status == SATISFIED if status else 0 if conversed and _silent(attempt) else None

    verdicts = {verdict.lower(): judged(verdict) for verdict in VERDICTS}
    return _means(tasks, **verdicts, conditions_met=conditions_met, user_satisfied=satisfied)


def _effort(tasks: Tasks) -> dict[str, float]:
    def used(name: str) -> Measure:
        return lambda attempt: getattr(attempt.usage, name) if attempt.usage and attempt.score is not None else None

    usage = {f"mean_{name}": used(name) for name in ("calls", "input_tokens", "output_tokens")}
    return _means(tasks, mean_rounds=lambda attempt: _detail(attempt, "rounds"), **usage)


def _other_users(tasks: Tasks) -> list[str]:
    held = {tuple(how) for task in tasks for attempt in task if (how := _detail(attempt, "held_as"))}
    return sorted(
        f"Replayed conversations were held with the user {user or 'unknown'} and the round limit {limit or 'unknown'}."
        for user, limit in held
    )


def _means(tasks: Tasks, **measures: Measure) -> dict[str, float]:
    """A measure that applies to no attempt is left out."""
    means = {}
    for name, measure in measures.items():
        values = [[value for attempt in task if (value := measure(attempt)) is not None] for task in tasks]
        if any(values):
            means[name] = fmean(fmean(each) for each in values if each)
    return means


def _detail(attempt: Attempt, name: str) -> Any:
    return attempt.grade.details.get(name) if attempt.grade and attempt.score is not None else None


def _silent(attempt: Attempt) -> bool:
    """Say whether the attempt failed with nothing for the judge to rate."""
    return attempt.status == "failed" and (not attempt.answered or bool(attempt.grade and not attempt.grade.details))


def _facet(task: Sequence[Attempt], name: str) -> list[str]:
    return next((attempt.facets[name] for attempt in task if name in attempt.facets), [])
