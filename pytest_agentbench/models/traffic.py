"""The requests of one attempt that are waiting or in flight: when the next may go, and how much time they have lost."""

import math
import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field

from ..core.usage import AGENT

HEARTBEAT_SECONDS = 0.5
POLL_SECONDS = 0.01
# After a loop was blocked, its heartbeat takes a moment to catch up. So one look at it is not enough.
_LOOKS_AT_A_STALL = 10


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


class Traffic:
    def __init__(self, dollars_left: Callable[[], float]) -> None:
        """``dollars_left`` says how far the nearest cap is. It is asked again only when a request has ended."""
        self._dollars_left = dollars_left
        self._left: float | None = None
        self._waiting: set[Ticket] = set()
        self._in_flight: set[Ticket] = set()
        self._lost = self._lost_until = 0.0
        self._lock = threading.Lock()

    @property
    def is_idle(self) -> bool:
        return not self._in_flight

    @property
    def seconds_lost(self) -> float:
        """How long this try has waited on a provider or for its turn, without getting a reply for it."""
        now = time.monotonic()
        since = min((ticket.since for ticket in self._waiting | self._in_flight), default=now)
        return self._lost + now - max(since, self._lost_until)

    def begin_try(self) -> None:
        self._lost = 0.0

    def turn(self, ticket: Ticket) -> Generator[float]:
        """Yield the seconds to wait while the requests in flight may reach a cap, so that only one can overshoot it."""
        self._waiting.add(ticket)
        stalls = 0
        # A request must not wait for a loop that it may itself be blocking.
        while not self._board(ticket, past_stalled=stalls >= _LOOKS_AT_A_STALL):
            stalls = stalls + 1 if any(each.is_stalled for each in self._in_flight.copy()) else 0
            yield POLL_SECONDS

    def release(self, ticket: Ticket, *, answered: bool) -> None:
        if not answered:
            self.lose_time_of(ticket)
        with self._lock:
            self._waiting.discard(ticket)
            self._in_flight.discard(ticket)
            self._left = None

    def lose_time_of(self, ticket: Ticket) -> None:
        """Count the ticket's time so far as lost. Requests that wait side by side lose that time once."""
        if ticket.role == AGENT:
            with self._lock:
                now = time.monotonic()
                self._lost += now - max(ticket.since, self._lost_until)
                self._lost_until = ticket.since = now

    def _board(self, ticket: Ticket, *, past_stalled: bool) -> bool:
        with self._lock:
            if ahead := [each for each in self._in_flight if not (past_stalled and each.is_stalled)]:
                self._left = self._dollars_left() if self._left is None else self._left
                if self._left < math.inf and sum(each.most() for each in ahead) >= self._left:
                    return False
            self._in_flight.add(ticket)
            self._waiting.discard(ticket)
            return True
