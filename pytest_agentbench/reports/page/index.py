"""The data from which the page's script draws the table of tasks. ``scripts/tasks.js`` reads it."""

from collections.abc import Mapping, Sequence

from ...core.attempt import Attempt
from ...core.usage import dollars
from ...host.text import map_strings, printable, shorten
from ...results.causes import causes_of_attempts
from ...results.store import StoredRun
from ..amounts import duration
from ..answer_changes import AnswerChange
from ..meanings import CAUSES, STATUSES
from ..scorecard import cause_in_words
from .packing import LONGEST_REASON, Place, Source
from .tasks import FLAGS, Entry, TaskRow

MEANINGS = STATUSES | FLAGS | {cause_in_words(cause): text for cause, text in CAUSES.items()}


def index(
    run: StoredRun, rows: Sequence[TaskRow], answers: Mapping[str, list[AnswerChange]], places: Mapping[Source, Place]
) -> dict[str, object]:
    """``answers`` has the changes in each benchmark's answers."""

    def attempts(entries: list[Entry]) -> list[dict[str, object]]:
        return [
            _pruned({"flags": each.flags, "exception": each.exception, "failedCommands": each.failed_commands or None})
            | attempt_data(each.attempt, places.get((each.run, each.attempt.slot)))
            for each in entries
        ]

    tasks = []
    for row in rows:
        facets = run.manifest.benchmarks[row.benchmark].facets.get(row.task, {})
        task = {
            "benchmark": row.benchmark,
            "id": row.task,
            "change": row.change,
            "score": row.score,
            "before": row.baseline_score,
            "groups": [f"{facet}: {group}" for facet, groups in facets.items() for group in groups],
            "answers": [label(change) for change in answers[row.benchmark] if row.task in change.tasks],
            "attempts": attempts(row.entries),
            "telling": row.telling.attempt.slot.number,
            "baseline": attempts(row.baseline_entries),
            "tellingBaseline": row.telling_baseline and row.telling_baseline.attempt.slot.number,
        }
        tasks.append(_pruned(task))
    return map_strings({"tasks": tasks, "meanings": MEANINGS}, printable)


def attempt_data(attempt: Attempt, place: Place | None) -> dict[str, object]:
    made = attempt.status != "unrun"
    return _pruned(
        {
            "number": attempt.slot.number,
            "status": attempt.status,
            "score": attempt.score,
            "cause": "".join(map(cause_in_words, causes_of_attempts([attempt]))),
            "reason": printable(shorten(attempt.reason, LONGEST_REASON)),
            "seconds": round(attempt.seconds, 3) if made else None,
            "time": duration(attempt.seconds) if made else None,
            "cost": attempt.cost,
            "price": None if attempt.cost is None else dollars(attempt.cost),
            "place": place,
        }
    )


def label(change: AnswerChange) -> str:
    """Name a change in the answers as the table's filter does."""
    return f"{change.phrase} {shorten(change.quote, 120)}".strip()


def _pruned(data: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in data.items() if value not in (None, "", [], ())}
