"""The paper's figures over a run."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import mean

from ...core.attempt import FLAGGED, Attempt
from ...core.statistics import bootstrap_interval, wilson_interval
from ...host.text import count
from ..abilities import Aggregate
from .metrics import HEADLINE, METRICS, SUMMARISED

#: The paper takes this many valid diagnoses of each incident.
ATTEMPTS = 3
_SEED = 2026
_FLAKY_SPREAD = 0.2
_NAMED = 5
MEANINGS = {
    "block_coverage": "The share of the faulty blocks of code that the diagnosis points at, to within 4 lines.",
    "strict_block_coverage": "The share of the faulty blocks that a block of the diagnosis overlaps.",
    "mention_coverage": "The share of the faulty blocks whose function the diagnosis names anywhere.",
    "file_coverage": "The share of the faulty files that the diagnosis points at.",
    "function_coverage": "The share of the faulty functions that the diagnosis points at.",
    "line_coverage": "The share of the faulty lines that the diagnosis points at.",
    "block_precision": "The share of the diagnosis's blocks that are within 4 lines of a faulty one.",
    "file_precision": "The share of the diagnosis's files that are faulty.",
    "function_precision": "The share of the diagnosis's functions that are faulty.",
    "line_precision": "The share of the diagnosis's lines that are faulty.",
}

Scores = Mapping[str, float | None]


def means(rows: Iterable[Scores], keys: Sequence[str]) -> dict[str, float]:
    """Take each key's mean over the rows that have a value for it."""
    table = list(rows)
    columns = {key: [value for row in table if (value := row.get(key)) is not None] for key in keys}
    return {key: mean(values) for key, values in columns.items() if values}


def interval(by_incident: Mapping[str, float]) -> tuple[float, float] | None:
    """Bootstrap the mean. The order and the seed are the paper's, so that its bounds come out to the last digit."""
    values = [value for _, value in sorted(by_incident.items())]
    return bootstrap_interval(values, seed=_SEED) if len(values) > 1 else None


def shown_interval(by_incident: Mapping[str, float]) -> tuple[float, float] | None:
    """Widen the paper's interval where the scores are too few or too alike for a bootstrap.

    A bootstrap draws only scores that were seen, so equal ones give it no width. But some share of incidents may be
    unlike any in the sample, and Wilson's interval for an event that never occurred bounds that share. The result
    leaves room for those incidents to score 0 or 1.
    """
    if not by_incident:
        return None
    score = mean(by_incident.values())
    _, unseen = wilson_interval([0.0] * len(by_incident))
    low, high = interval(by_incident) or (score, score)
    return min(low, score * (1 - unseen)), max(high, score + (1 - score) * unseen)


def aggregate(tasks: Sequence[Sequence[Attempt]]) -> Aggregate:
    attempts = [attempt for task in tasks for attempt in task if attempt.score is not None]
    scored: dict[str, list[Attempt]] = {}
    for attempt in attempts:
        scored.setdefault(attempt.slot.task, []).append(attempt)
    scores = {name: [attempt.score or 0.0 for attempt in task] for name, task in scored.items()}
    valid = {name: [_scores(each) for each in task if each.grade][:ATTEMPTS] for name, task in scored.items()}
    official = {name: means(rows, SUMMARISED) for name, rows in valid.items() if rows}
    official_interval = interval({name: row[HEADLINE] for name, row in official.items()})
    # A user's own test may pass an attempt without scoring it.
    measured = all(attempt.grade or not attempt.score for attempt in attempts)
    metrics = means((means(map(_scores, task), METRICS) for task in scored.values()), METRICS) if measured else {}

    notable = {
        "flaky": [name for name, rows in valid.items() if _spread(rows) > _FLAKY_SPREAD],
        "flagged": [_label(each) for each in attempts if each.reason.startswith(FLAGGED)],
        "on_boundary": [_label(each) for each in attempts if each.grade and each.grade.details["on_boundary"]],
        "doubtful": [_label(each) for each in attempts if each.grade and each.grade.details["doubts"]],
    }
    return Aggregate(
        interval=shown_interval({name: mean(values) for name, values in scores.items()}),
        metrics=metrics,
        official=means(official.values(), SUMMARISED),
        details={"official_interval": official_interval and list(official_interval), **notable},
        remarks=_remarks(notable),
    )


def _scores(attempt: Attempt) -> dict[str, float]:
    return attempt.grade.details["scores"] if attempt.grade and not attempt.overruled else dict.fromkeys(METRICS, 0.0)


def _spread(rows: list[dict[str, float]]) -> float:
    values = [row[HEADLINE] for row in rows]
    return max(values) - min(values) if values else 0.0


def _label(attempt: Attempt) -> str:
    return f"{attempt.slot.task}/run-{attempt.slot.number:02}"


def _remarks(notable: dict[str, list[str]]) -> list[str]:
    phrases = {
        "flaky": ("incident", "Flaky, with attempts more than 20 points apart"),
        "flagged": ("attempt", "Flagged for leakage and scored 0"),
        "on_boundary": ("attempt", "Block coverage hangs on the scorer's unconfirmed boundary"),
        "doubtful": ("attempt", "Accepted here, but the official validator may refuse an empty value or a bad range"),
    }
    return [
        f"{phrases[key][1]}: {count(len(names), phrases[key][0])} "
        f"({', '.join(names[:_NAMED])}{', ...' if len(names) > _NAMED else ''})."
        for key, names in notable.items()
        if names
    ]
