"""One attempt's model calls: whether the next may start, and what the last one cost."""

import math
import threading
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import NoReturn, Protocol, TypeVar

from ..core.errors import InfrastructureError, OverLimit, Unrun
from ..core.usage import AGENT, Call, Usage, dollars, total
from .journal import Journal, JournalEntry
from .prices import HOW_TO_PRICE
from .traffic import POLL_SECONDS, Ticket, Traffic

T = TypeVar("T")

# An agent gets this long to state the cost of a call that we could not price, before its next one is refused.
_PRICING_SECONDS = 1


class Spending(Protocol):
    """The run's budget and pace. They may be kept on another machine."""

    def take_turn(self) -> float:
        """Join the queue of requests, and return the seconds to wait."""

    def refusal(self) -> str | None:
        """Say why no further call may start, if that is so."""

    def allowance(self) -> float:
        """Return one worker's share of the dollars that are left. Only a run with a budget is asked."""

    def retried(self) -> None:
        """Count a request that is sent again."""

    def halt(self, message: str) -> None:
        """Refuse every further call, for this reason."""


@dataclass(frozen=True)
class Charge:
    call: Call
    #: The reply, if it can be given out again.
    entry: JournalEntry | None = None
    #: What was charged for the same call before the agent corrected it.
    replaces: Call | None = None


#: Stores a call and charges it to the run. If that overdraws the budget, it says so.
Book = Callable[[Charge], str | None]


class Meter:
    """Keeps one attempt within its caps and the run's budget and pace. It is safe to share between threads."""

    def __init__(
        self,
        spending: Spending,
        book: Book,
        journal: Journal | None = None,
        *,
        run_capped: bool = False,
        attempt_cap: float | None = None,
        paced: bool = True,
    ) -> None:
        self.journal = journal or Journal()
        self.traffic = Traffic(self._dollars_left)
        #: What ended the try. It is remembered, because an agent may catch it and go on to answer badly.
        self.stopped: BaseException | None = None
        #: The models that the agent has called in this try.
        self.models: set[str] = set()
        #: A cap on this try alone.
        self._cost_limit: float | None = None
        self._spending, self._book = spending, book
        self._run_capped, self._attempt_cap, self._paced = run_capped, attempt_cap, paced
        self._calls: list[Call] = []
        self._unpriced: list[Call] = []
        self._spent = self._spent_in_try = 0.0
        self._lock = threading.Lock()

    @property
    def usage(self) -> Usage:
        """What the agent has used, over all tries and commands."""
        return total(self._calls)

    @property
    def exhausted(self) -> bool:
        return self._attempt_cap is not None and self._spent >= self._attempt_cap

    def carry_over(self, paid: Iterable[Call]) -> None:
        """Count what the agent spent on the attempt in earlier commands."""
        for call in paid:
            self._calls.append(call)
            self._spent = round(self._spent + (call.usage.cost or 0), 10)

    def begin_try(self, cost_limit: float | None) -> None:
        self.models = set()
        self.stopped, self._cost_limit, self._spent_in_try = None, cost_limit, 0.0
        self.traffic.begin_try()

    # One request

    def admission(self, ticket: Ticket) -> Generator[float]:
        """Yield the seconds to wait until the request may be sent, and raise if it may not.

        The caller does the waiting, so that threads and event loops can share this. It must then release the ticket.
        """
        yield from self.traffic.turn(ticket)
        for _ in range(int(_PRICING_SECONDS / POLL_SECONDS)):
            if self._unpriced and not self.stopped:
                yield POLL_SECONDS
        if reason := self.halt_if_unpriced():
            self.stop(Unrun(reason))
        if ticket.role == AGENT:
            self._check_caps(margin=0)
        if self._paced:
            yield self._ask(self._spending.take_turn)
        if refusal := self._ask(self._spending.refusal):
            self.stop(Unrun(refusal))
        self.traffic.lose_time_of(ticket)

    def charge(self, call: Call, entry: JournalEntry | None = None) -> str | None:
        """Record a call. If that overdraws the run's budget, say so."""
        with self._lock:
            if call.role == AGENT:
                self._calls.append(call)
                self._spent = round(self._spent + (call.usage.cost or 0), 10)
            if call.usage.cost is None and self._is_capped(call.role):
                self._unpriced.append(call)
        self.count_in_try(call)
        return self._ask(self._book, Charge(call, entry))

    def count_in_try(self, call: Call) -> None:
        """Count a call towards this try alone. For a reply from the journal, the attempt and the run have paid."""
        if call.role == AGENT:
            with self._lock:
                self.models.add(call.model)
                self._spent_in_try = round(self._spent_in_try + (call.usage.cost or 0), 10)

    def correct(self, old: Call, new: Call) -> None:
        """Replace one of the agent's calls with what the agent says that it used and cost."""
        change = (new.usage.cost or 0) - (old.usage.cost or 0)
        with self._lock:
            self._spent_in_try = round(self._spent_in_try + change, 10)
            if old not in self._calls:  # The reply came from the journal, and an earlier command corrected it.
                return
            self._calls[self._calls.index(old)] = new
            self._spent = round(self._spent + change, 10)
        self._ask(self._book, Charge(new, replaces=old))
        with self._lock:
            if old in self._unpriced and new.usage.cost is not None:
                self._unpriced.remove(old)

    def halt_if_unpriced(self) -> str | None:
        """Refuse all further calls if a cap applies to one whose cost is unknown, and say so. Its reply is kept."""
        with self._lock:
            unpriced, self._unpriced = self._unpriced, []
        if not unpriced:
            return None
        message = f"The cost of a call of {unpriced[0].model} is unknown, so no cap can hold. {HOW_TO_PRICE}"
        self._ask(self._spending.halt, message)
        return message

    # Calls that we do not see, and learn of from ``record``

    def after_unseen_call(self, overdrawn: str | None) -> None:
        """Apply the caps and the pace. Such calls ask no permission, so only stopping the agent prevents the next."""
        if reason := self.halt_if_unpriced() or overdrawn:
            self.stop(Unrun(reason))
        self._check_caps(margin=1e-9)
        self.pause(self._ask(self._spending.take_turn))

    def check(self) -> None:
        """Raise if no further call may start."""
        self._check_caps(margin=0)
        if refusal := self._ask(self._spending.refusal):
            self.stop(Unrun(refusal))

    # Waiting and stopping

    def back_off(self, seconds: float) -> None:
        self._ask(self._spending.retried)
        self.pause(seconds)

    def pause(self, seconds: float) -> None:
        ticket = Ticket()
        try:
            time.sleep(seconds)
        finally:
            self.traffic.lose_time_of(ticket)

    def halt(self, message: str) -> NoReturn:
        """End the run, since every further call would fail in the same way."""
        self._ask(self._spending.halt, message)
        self.stop(InfrastructureError(message))

    def stop(self, error: BaseException) -> NoReturn:
        self.stopped = self.stopped or error
        raise error

    def _dollars_left(self) -> float:
        of_run = self._ask(self._spending.allowance) if self._run_capped else math.inf
        return min(of_run, math.inf if self._attempt_cap is None else self._attempt_cap - self._spent)

    def _is_capped(self, role: str) -> bool:
        return self._run_capped or self._attempt_cap is not None or bool(self._cost_limit and role == AGENT)

    def _check_caps(self, margin: float) -> None:
        for cap, spent in [(self._attempt_cap, self._spent), (self._cost_limit, self._spent_in_try)]:
            if cap and spent >= cap + margin:
                self.stop(
                    OverLimit(f"the agent spent {dollars(spent)}, and its budget for an attempt is {dollars(cap)}")
                )

    def _ask(self, question: Callable[..., T], *arguments: object) -> T:
        try:
            return question(*arguments)
        except InfrastructureError as error:
            self.stop(error)
