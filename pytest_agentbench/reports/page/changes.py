"""Prepares the account of a benchmark's failures, and of what changed since the baseline."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from ...benchmarks.abilities import GradesInWorkspace, ability
from ...core.benchmark import Benchmark
from ...core.errors import InputError
from ...results.causes import causes_of_attempts, in_usual_order
from ...results.summary_format import BenchmarkSummary, ComparedBenchmark
from ..answer_changes import AnswerChange, answer_changes
from ..meanings import CAUSES
from ..scorecard import UNKNOWN
from .tasks import Entry, TaskRow


@dataclass(frozen=True)
class CauseRow:
    cause: str
    meaning: str
    #: The failed attempts of the baseline, of this run, and of this run at the lost tasks.
    before: int | str
    now: int | str
    lost: int


@dataclass(frozen=True)
class Changes:
    causes: list[CauseRow]
    #: The exceptions that the failures at the lost tasks name, each with its number of tasks, the commonest first.
    exceptions: list[tuple[str, int]]
    answers: list[AnswerChange]
    #: The number of tasks at which both answers could be read, and of changed tasks whose baseline is not at hand.
    read: int
    absent: int


def changes(
    benchmark: Benchmark, rows: Sequence[TaskRow], figures: BenchmarkSummary, compared: ComparedBenchmark | None
) -> Changes:
    """``rows`` are those of this benchmark alone."""
    now = compared.get("causes", {}) if compared else figures.get("causes", {})
    before = compared.get("baseline_causes", {}) if compared else {}
    lost = [row for row in rows if row.change == "lost"]
    at_lost = causes_of_attempts(entry.attempt for row in lost for entry in row.entries)
    causes = [
        CauseRow(cause, CAUSES.get(cause, ""), _count(before, cause), _count(now, cause), at_lost.get(cause, 0))
        for cause in in_usual_order(before | now)
    ]
    named = Counter(name for row in lost for name in _exceptions(row))
    comparable = compared is not None and not ability(benchmark, GradesInWorkspace)
    answers = {row.task: pair for row in rows if comparable and (pair := _answers(row))}
    absent = sum(bool(row.change and not row.baseline_entries) for row in rows)
    return Changes(causes, named.most_common(), answer_changes(answers), len(answers), absent)


def _count(causes: dict[str, int], cause: str) -> int | str:
    """A count of 0 would be untrue of a side that has failures and does not say why."""
    return causes.get(cause, UNKNOWN if "unrecorded" in causes else 0)


def _exceptions(row: TaskRow) -> list[str]:
    return sorted({entry.exception for entry in row.entries if entry.exception})


def _answers(row: TaskRow) -> tuple[str, str] | None:
    """Return what was graded in the baseline and in this run, unless a side is unknown or both are empty."""
    if row.score is None or row.telling_baseline is None:
        return None
    old, new = _answer(row.telling_baseline), _answer(row.telling)
    return None if old is None or new is None or not (old or new) else (old, new)


def _answer(entry: Entry) -> str | None:
    with suppress(InputError):
        if answer := entry.run.answer(entry.attempt.slot):
            return answer.solution.strip()
    return None
