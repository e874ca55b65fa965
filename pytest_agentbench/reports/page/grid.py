"""Prepares the grid of tasks by runs, and the evidence behind its cells."""

from collections.abc import Sequence

from ...core.attempt import Attempt
from ...gate.outcomes import TaskOutcome, mean, outcomes
from ...host.text import printable, shorten
from ...results.store import natural_order
from ..scorecard import cause_in_words
from ..standings import Contender
from .packing import pack

#: A benchmark's name and a task's id.
_Key = tuple[str, str]


def grid(contenders: Sequence[Contender]) -> tuple[dict[str, object], list[str]]:
    """Return the data that ``comparison.js`` reads, and the chunks of evidence."""
    results = [
        {
            (name, task): outcome
            for name, figures in each.summary["benchmarks"].items()
            for task, outcome in outcomes(figures).items()
        }
        for each in contenders
    ]
    keys = sorted({key for own in results for key in own}, key=lambda key: (key[0], natural_order(key[1])))
    disputed = {key for key in keys if _disagree([own[key] for own in results if key in own])}
    chunks: list[str] = []
    columns = []
    for contender, own in zip(contenders, results, strict=True):
        attempts: dict[_Key, list[object]] = {}
        if run := contender.run:
            made = [each for name in run.manifest.benchmarks for each in run.attempts(name) if each.status != "unrun"]
            slots = sorted((each.slot for each in made), key=lambda slot: slot[:2] not in disputed)
            packed, places = pack(run, slots, among=len(contenders))
            for each in made:
                place = places.get(each.slot)
                shown = _attempt(each, place and (len(chunks) + place[0], place[1]))
                attempts.setdefault(each.slot[:2], []).append(shown)
            chunks += packed
        columns.append({key: _cell(outcome, attempts.get(key, [])) for key, outcome in own.items()})
    rows = [
        {
            "benchmark": printable(key[0]),
            "task": printable(key[1]),
            "disputed": key in disputed,
            "cells": [column.get(key) for column in columns],
        }
        for key in keys
    ]
    return {"runs": [printable(each.name) for each in contenders], "rows": rows}, chunks


def _disagree(results: Sequence[TaskOutcome]) -> bool:
    """Say whether the runs that have a score for a task differ in it. An error is no opinion."""
    return len({round(mean(each.scores), 9) for each in results if each.scores}) > 1


def _cell(outcome: TaskOutcome, attempts: list[object]) -> dict[str, object]:
    return {"score": mean(outcome.scores) if outcome.scores else None, "lack": outcome.lack, "attempts": attempts}


def _attempt(attempt: Attempt, place: tuple[int, int] | None) -> dict[str, object]:
    return {
        "number": attempt.slot.number,
        "status": attempt.status,
        "cause": cause_in_words(attempt.cause) if attempt.cause and attempt.status == "failed" else "",
        "reason": printable(shorten(attempt.reason, 200)),
        "place": place,
    }
