"""The table of attempts."""

from dataclasses import dataclass
from typing import Any

from ...core.attempt import Attempt, Slot
from ...core.usage import dollars
from ...host.text import printable, shorten
from ...results.store import StoredRun
from ..scorecard import comparison

_URGENCY = ["error", "failed", "excluded", "passed", "unrun"]


@dataclass(frozen=True)
class Row:
    slot: Slot
    status: str
    score: float | None
    #: ``lost`` or ``gained``, if its task is.
    change: str
    reason: str
    seconds: float
    cost: float | None

    def to_json(self, place: tuple[int, int] | None) -> list[object]:
        """In the order in which the script reads it."""
        benchmark, task, number = self.slot
        price = "" if self.cost is None else dollars(self.cost)
        outcome = [self.status, self.score, self.change, self.reason]
        return [benchmark, printable(task), number, *outcome, self.seconds, self.cost, price, place]


def rows(run: StoredRun, summary: dict[str, Any]) -> list[Row]:
    """What a reader should see first comes first."""
    found = []
    for name in summary["benchmarks"]:
        compared = comparison(summary, name)
        changes = {task: change for change in ("lost", "gained") for task in compared[change]} if compared else {}
        for slot in run.slots(name):
            each = run.attempt(slot) or Attempt(slot, "unrun")
            reason = printable(shorten(each.reason, 200))
            found.append(
                Row(slot, each.status, each.score, changes.get(slot.task, ""), reason, each.seconds, each.cost)
            )
    return sorted(found, key=lambda row: (row.change != "lost", _URGENCY.index(row.status)))
