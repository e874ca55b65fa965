"""Counts failed attempts by their cause."""

from collections import Counter
from collections.abc import Iterable, Mapping

from ..core.attempt import FAILURE_CAUSES, Attempt
from .summary_format import AnyTask


def causes_of_attempts(attempts: Iterable[Attempt]) -> dict[str, int]:
    return in_usual_order(Counter(each.cause or "unrecorded" for each in attempts if each.status == "failed"))


def causes_of_tasks(tasks: Iterable[AnyTask]) -> dict[str, int]:
    """Add up the entries of a summary. The failures in one from an earlier release are ``unrecorded``."""
    causes: Counter[str] = Counter()
    for task in tasks:
        own = task.get("causes") or {}
        causes.update(own)
        causes["unrecorded"] += max(0, (task.get("statuses") or []).count("failed") - sum(own.values()))
    return in_usual_order(causes)


def in_usual_order(causes: Mapping[str, int]) -> dict[str, int]:
    """Put the known causes in their order, before any that a later release has added."""
    return {cause: causes[cause] for cause in (*FAILURE_CAUSES, *causes) if causes.get(cause)}
