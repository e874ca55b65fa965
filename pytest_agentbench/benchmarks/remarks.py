"""Sentences for a summary that name some tasks."""

from collections.abc import Sequence

from ..host.text import count, shorten


def remark(tasks: Sequence[str], opening: str) -> list[str]:
    """Finish a sentence with the number and the ids of some tasks, unless there are none."""
    names = list(dict.fromkeys(tasks))
    return [f"{opening} {count(len(names), 'task')}: {shorten(', '.join(names), 400)}."] if names else []
