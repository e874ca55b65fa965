"""One attempt's model calls: whether the next may start, and what the last one cost."""

import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn, Protocol, TypeVar

from ..core.errors import InfrastructureError, OverLimit, Unrun
from ..core.usage import AGENT, Call, Usage, dollars, total
from .budget import affordable_at_once
from .journal import Journal, JournalEntry
from .prices import HOW_TO_PRICE

T = TypeVar("T")

_POLL_SECONDS = 0.01
# An agent gets this long to state the cost of a call that we could not price, before its next one is refused.
_PRICING_SECONDS = 1


class Spending(Protocol):
    """The run's budget and pace. They may be kept on another machine."""

    def take_turn(self) -> float:
        """Join the queue of requests, and return the seconds to wait."""

    def refusal(self) -> str | None:
        """Say why no further call may start, if that is so."""

    def calls_at_once(self) -> int:
        """Say how many calls one worker may have in flight without endangering the budget."""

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


class Sender(NamedTuple):
    process: int
    thread: int
    #: Whether it is a task of an event loop, which lets other tasks run while it waits.
    is_async: bool


@dataclass(eq=False)
class Ticket:
    """Stands for one request, from when it asks to be sent until it has ended."""

    role: str = AGENT
    sender: Sender | None = None
    since: float = field(default_factory=time.monotonic)

    def is_held_up_by(self, other: "Ticket") -> bool:
        """Say whether this request may wait for another. It must not if it blocks the loop that the other needs."""
        if self.sender is None or self.sender.is_async:
            return True
        return other.sender != self.sender._replace(is_async=True)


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
        self._spent = self._spent_in_try = self._dearest = 0.0
        self._lost = self._lost_until = 0.0
        self._waiting: set[Ticket] = set()
        self._in_flight: set[Ticket] = set()
        self._at_once: int | None = None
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
        while not self._board(ticket):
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
            self._at_once = None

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
                self._dearest = max(self._dearest, call.usage.cost or 0)

    def correct(self, old: Call, new: Call) -> None:
        """Replace one of the agent's calls with what the agent says that it used and cost."""
        change = (new.usage.cost or 0) - (old.usage.cost or 0)
        with self._lock:
            self._spent_in_try = round(self._spent_in_try + change, 10)
            if old not in self._calls:  # The reply came from the journal, and an earlier command corrected it.
                return
            self._calls[self._calls.index(old)] = new
            self._spent = round(self._spent + change, 10)
            self._dearest = max(self._dearest, new.usage.cost or 0)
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

    def _board(self, ticket: Ticket) -> bool:
        """Count the request as in flight, unless it must wait for others. Near a cap, only one may overshoot it."""
        with self._lock:
            if ahead := sum(map(ticket.is_held_up_by, self._in_flight)):
                self._at_once = self._at_once or self._calls_at_once()
                if ahead >= self._at_once:
                    return False
            self._in_flight.add(ticket)
            self._waiting.discard(ticket)
            return True

    def _calls_at_once(self) -> int:
        limits = []
        if self._run_capped:
            limits.append(self._ask(self._spending.calls_at_once))
        if self._attempt_cap is not None:
            limits.append(affordable_at_once(self._attempt_cap - self._spent, self._dearest))
        if self._cost_limit and self._dearest:  # A benchmark sets this one unasked, so first calls are not held back.
            limits.append(affordable_at_once(self._cost_limit - self._spent_in_try, self._dearest))
        return min(limits, default=sys.maxsize)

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
