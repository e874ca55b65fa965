"""Prepares the table of attempts."""

from dataclasses import dataclass

from ...core.attempt import Attempt, Slot
from ...core.usage import dollars
from ...host.text import printable, shorten
from ...results.causes import causes_of_attempts
from ...results.store import StoredRun
from ...results.summary_format import Summary
from ..scorecard import cause_in_words, comparison

_URGENCY = ["error", "failed", "excluded", "passed", "unrun"]


@dataclass(frozen=True)
class Row:
    slot: Slot
    status: str
    score: float | None
    #: This is ``lost`` or ``gained`` if its task is, and otherwise empty.
    change: str
    #: This is empty unless it failed.
    cause: str
    reason: str
    seconds: float
    cost: float | None

    def to_json(self, place: tuple[int, int] | None) -> list[object]:
        """List the cells in the order in which ``page.js`` reads them."""
        benchmark, task, number = self.slot
        price = "" if self.cost is None else dollars(self.cost)
        outcome = [self.status, self.score, self.change, self.cause, self.reason]
        return [benchmark, printable(task), number, *outcome, self.seconds, self.cost, price, place]


def rows(run: StoredRun, summary: Summary) -> list[Row]:
    """Return a row for each attempt, with lost tasks, errors and failures first."""
    found = []
    for name in summary["benchmarks"]:
        compared = comparison(summary, name)
        changes: dict[str, str] = {}
        if compared:
            changes = dict.fromkeys(compared["lost"], "lost") | dict.fromkeys(compared["gained"], "gained")
        for slot in run.slots(name):
            each = run.attempt(slot) or Attempt(slot, "unrun")
            reason = printable(shorten(each.reason, 200))
            change, cause = changes.get(slot.task, ""), "".join(map(cause_in_words, causes_of_attempts([each])))
            found.append(Row(slot, each.status, each.score, change, cause, reason, each.seconds, each.cost))
    return sorted(found, key=lambda row: (row.change != "lost", _URGENCY.index(row.status)))
