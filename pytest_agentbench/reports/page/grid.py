"""Prepares the grid of tasks by runs, and the evidence behind its cells."""

from collections.abc import Sequence

from ...core.attempt import Attempt
from ...gate.outcomes import TaskOutcome, mean, outcomes
from ...host.text import printable
from ...results.store import StoredRun, natural_order
from ..standings import Contender
from .index import MEANINGS, attempt_data
from .packing import pack

#: A benchmark's name and a task's id.
_Key = tuple[str, str]


def grid(contenders: Sequence[Contender]) -> tuple[dict[str, object], list[str]]:
    """Return the data that ``scripts/comparison.js`` reads, and the chunks of evidence."""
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
    made = [_attempts(each.run) for each in contenders]
    # One attempt of every run at a task comes before a second of any, and the disputed tasks come first.
    ranked = [
        ((turn, key not in disputed, at), (each.run, attempt.slot))
        for at, key in enumerate(keys)
        for each, own in zip(contenders, made, strict=True)
        for turn, attempt in enumerate(own.get(key, []))
        if each.run
    ]
    chunks, places = pack([source for _, source in sorted(ranked, key=lambda each: each[0])])
    columns = []
    for contender, own, result in zip(contenders, made, results, strict=True):
        placed = {slot: place for (run, slot), place in places.items() if run is contender.run}
        shown = {key: [attempt_data(each, placed.get(each.slot)) for each in own.get(key, [])] for key in result}
        columns.append({key: _cell(outcome, shown[key]) for key, outcome in result.items()})
    rows = [
        {
            "benchmark": printable(key[0]),
            "id": printable(key[1]),
            "disputed": key in disputed,
            "cells": [column.get(key) for column in columns],
        }
        for key in keys
    ]
    return {"runs": [printable(each.name) for each in contenders], "tasks": rows, "meanings": MEANINGS}, chunks


def _disagree(results: Sequence[TaskOutcome]) -> bool:
    """Say whether the runs that have a score for a task differ in it. An error is no opinion."""
    return len({round(mean(each.scores), 9) for each in results if each.scores}) > 1


def _cell(outcome: TaskOutcome, attempts: Sequence[object]) -> dict[str, object]:
    return {"score": mean(outcome.scores) if outcome.scores else None, "lack": outcome.lack, "attempts": attempts}


def _attempts(run: StoredRun | None) -> dict[_Key, list[Attempt]]:
    found: dict[_Key, list[Attempt]] = {}
    for attempt in (each for name in run.manifest.benchmarks for each in run.attempts(name)) if run else ():
        if attempt.status != "unrun":
            found.setdefault(attempt.slot[:2], []).append(attempt)
    return found
