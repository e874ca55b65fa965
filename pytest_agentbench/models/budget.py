"""The run's budget and its pace. There is one for the run, and all workers share it."""

import threading
import time
from collections.abc import Iterable

from ..core.usage import Call, Usage, dollars


class Budget:
    def __init__(self, cap: float | None, per_minute: float | None) -> None:
        self.cap = cap
        #: The dollars spent on the calls whose price is known.
        self.spent = 0.0
        self.calls = self.unpriced = self.retries = 0
        #: Why no further call may be made, however much of the budget is left.
        self.halted: str | None = None
        #: How many processes share the budget.
        self.workers = 0
        self._interval = 60 / per_minute if per_minute else 0.0
        self._next_turn = 0.0
        self._lock = threading.Lock()

    def charge(self, calls: Iterable[Call], refund: Call | None = None) -> str | None:
        """Add some calls, perhaps in place of another. If the run has halted or they overdraw the budget, say so."""
        with self._lock:
            for call in calls:
                self._add(call.usage, 1)
            if refund:
                self._add(refund.usage, -1)
        return self.refusal() if self.halted or (self.cap is not None and self.spent > self.cap) else None

    def allowance(self) -> float:
        return ((self.cap or 0) - self.spent) / max(1, self.workers)

    def describe(self) -> str:
        """Say what has been spent, for a line of progress."""
        cap = f" of {dollars(self.cap)}" if self.cap else ""
        return f"spent {'at least ' if self.unpriced else ''}{dollars(self.spent)}{cap}"

    def refusal(self) -> str | None:
        spent = self.cap is not None and self.spent >= self.cap
        return self.halted or (f"the budget of {dollars(self.cap or 0)} is spent" if spent else None)

    def take_turn(self) -> float:
        if self.refusal():
            return 0
        with self._lock:
            now = time.monotonic()
            turn = max(now, self._next_turn)
            self._next_turn = turn + self._interval
            return turn - now

    def retried(self) -> None:
        self.retries += 1

    def halt(self, message: str) -> None:
        self.halted = self.halted or message

    def _add(self, usage: Usage, sign: int) -> None:
        self.spent = round(self.spent + sign * (usage.cost or 0), 10)
        self.calls += sign * usage.calls
        if usage.cost is None:
            self.unpriced += sign * usage.calls
