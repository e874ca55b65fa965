"""What a test item stands for."""

import pytest

from ..run.plan import PlannedAttempt


def planned_of(item: pytest.Item) -> PlannedAttempt | None:
    """Return the attempt that an item makes, or None for an ordinary test."""
    callspec = getattr(item, "callspec", None)
    parameter = callspec.params.get("bench_task") if callspec else None
    return parameter if isinstance(parameter, PlannedAttempt) else None
