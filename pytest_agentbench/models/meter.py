"""One attempt's model calls: whether the next may start, and what the last one cost."""

import math
import threading
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from typing import NoReturn, Protocol, TypeVar

from ..core.errors import InfrastructureError, OverLimit, Unrun
from ..core.usage import AGENT, Call, Usage, dollars, total
from .journal import Journal, JournalEntry
from .prices import HOW_TO_PRICE

T = TypeVar("T")

HEARTBEAT_SECONDS = 0.5
_POLL_SECONDS = 0.01
# After a loop was blocked, its heartbeat takes a moment to catch up. So one look at it is not enough.
_LOOKS_AT_A_STALL = 10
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


@dataclass(eq=False)
class Ticket:
    """Stands for one request, from when it asks to be sent until it has ended."""

    role: str = AGENT
    #: Works out the most that the request is likely to cost. That is infinite if its price is unknown.
    most: Callable[[], float] = lambda: math.inf
    since: float = field(default_factory=time.monotonic)
    #: For a request that an event loop sends, when that loop was last seen to run.
    heartbeat: float | None = None

    @property
    def is_stalled(self) -> bool:
        return self.heartbeat is not None and time.monotonic() - self.heartbeat > 2 * HEARTBEAT_SECONDS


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
        self._lost = self._lost_until = 0.0
        self._waiting: set[Ticket] = set()
        self._in_flight: set[Ticket] = set()
        self._allowance: float | None = None
        self._lock = threading.Lock()

    @property
    def usage(self) -> Usage:
        """What the agent has used, over all tries and commands."""
        return total(self._calls)

    @property
    def seconds_lost(self) -> float:
        """How long this try has waited on a provider or for its turn, without getting a reply for it."""
        now = time.monotonic()
        since = min((ticket.since for ticket in self._waiting | self._in_flight), default=now)
        return self._lost + now - max(since, self._lost_until)

    @property
    def exhausted(self) -> bool:
        return self._attempt_cap is not None and self._spent >= self._attempt_cap

    @property
    def is_idle(self) -> bool:
        return not self._in_flight

    def carry_over(self, paid: Iterable[Call]) -> None:
        """Count what the agent spent on the attempt in earlier commands."""
        for call in paid:
            self._calls.append(call)
            self._spent = round(self._spent + (call.usage.cost or 0), 10)

    def begin_try(self, cost_limit: float | None) -> None:
        self.models = set()
        self.stopped, self._cost_limit, self._spent_in_try, self._lost = None, cost_limit, 0.0, 0.0

    # One request

    def admission(self, ticket: Ticket) -> Generator[float]:
        """Yield the seconds to wait until the request may be sent, and raise if it may not. ``release`` must follow.

        The caller does the waiting, so that threads and event loops can share this.
        """
        self._waiting.add(ticket)
        stalls = 0
        # A request must not wait for a loop that it may itself be blocking.
        while not self._board(ticket, past_stalled=stalls >= _LOOKS_AT_A_STALL):
            stalls = stalls + 1 if any(each.is_stalled for each in self._in_flight.copy()) else 0
            yield _POLL_SECONDS
        for _ in range(int(_PRICING_SECONDS / _POLL_SECONDS)):
            if self._unpriced and not self.stopped:
                yield _POLL_SECONDS
        self._refuse_if_unpriced()
        if ticket.role == AGENT:
            self._check_caps(margin=0)
        if self._paced:
            yield self._ask(self._spending.take_turn)
        if refusal := self._ask(self._spending.refusal):
            self.stop(Unrun(refusal))
        self._lose_time_of(ticket)
        ticket.since = time.monotonic()

    def release(self, ticket: Ticket, *, answered: bool) -> None:
        if not answered:
            self._lose_time_of(ticket)
        with self._lock:
            self._waiting.discard(ticket)
            self._in_flight.discard(ticket)
            self._allowance = None

    def charge(self, call: Call, entry: JournalEntry | None = None) -> str | None:
        """Record a call. If that overdraws the run's budget, say so."""
        with self._lock:
            if call.role == AGENT:
                self._calls.append(call)
                self._spent = round(self._spent + (call.usage.cost or 0), 10)
            if call.usage.cost is None and self._is_capped(call.role):
                self._unpriced.append(call)
        self.note_replay(call)
        return self._ask(self._book, Charge(call, entry))

    def note_replay(self, call: Call) -> None:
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
            self._lose_time_of(ticket)

    def halt(self, message: str) -> NoReturn:
        """End the run, since every further call would fail in the same way."""
        self._ask(self._spending.halt, message)
        self.stop(InfrastructureError(message))

    def stop(self, error: BaseException) -> NoReturn:
        self.stopped = self.stopped or error
        raise error

    def _board(self, ticket: Ticket, *, past_stalled: bool) -> bool:
        """Count the request as in flight, unless those ahead of it may reach a cap. Only one may overshoot that."""
        with self._lock:
            ahead = [each for each in self._in_flight if not (past_stalled and each.is_stalled)]
            if ahead and (left := self._dollars_left()) < math.inf and sum(each.most() for each in ahead) >= left:
                return False
            self._in_flight.add(ticket)
            self._waiting.discard(ticket)
            return True

    def _dollars_left(self) -> float:
        if self._allowance is None:
            self._allowance = self._ask(self._spending.allowance) if self._run_capped else math.inf
        return min(self._allowance, math.inf if self._attempt_cap is None else self._attempt_cap - self._spent)

    def _is_capped(self, role: str) -> bool:
        return self._run_capped or self._attempt_cap is not None or bool(self._cost_limit and role == AGENT)

    def _refuse_if_unpriced(self) -> None:
        if reason := self.halt_if_unpriced():
            self.stop(Unrun(reason))

    def _check_caps(self, margin: float) -> None:
        for cap, spent in [(self._attempt_cap, self._spent), (self._cost_limit, self._spent_in_try)]:
            if cap and spent >= cap + margin:
                self.stop(
                    OverLimit(f"the agent spent {dollars(spent)}, and its budget for an attempt is {dollars(cap)}")
                )

    def _lose_time_of(self, ticket: Ticket) -> None:
        """Add the time since the ticket was made. Requests that wait side by side lose that time once."""
        if ticket.role == AGENT:
            with self._lock:
                now = time.monotonic()
                self._lost += now - max(ticket.since, self._lost_until)
                self._lost_until = now

    def _ask(self, question: Callable[..., T], *arguments: object) -> T:
        try:
            return question(*arguments)
        except InfrastructureError as error:
            self.stop(error)
