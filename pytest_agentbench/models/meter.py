"""One attempt's model calls: whether the next may start, and what the last one cost."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NoReturn, Protocol, TypeVar

from ..core.errors import InfrastructureError, OverLimit, Unrun
from ..core.usage import AGENT, Call, Usage, dollars
from .prices import HOW_TO_PRICE

T = TypeVar("T")


class Spending(Protocol):
    """The run's budget and pace. They may be kept on another machine."""

    def take_turn(self) -> float:
        """Join the queue of requests, and return the seconds to wait."""

    def refusal(self) -> str | None:
        """Say why no further call may start, if that is so."""

    def retried(self) -> None:
        """Count a request that is sent again."""

    def halt(self, message: str) -> None:
        """Refuse every further call, for this reason."""


#: Stores a call and charges it to the run. If that overdraws the budget, it says so.
Book = Callable[[Call], str | None]


class Meter:
    """Keeps one attempt within its caps and the run's budget and pace. It is safe to share between threads."""

    def __init__(
        self, spending: Spending, book: Book, *, run_capped: bool = False, attempt_cap: float | None = None
    ) -> None:
        #: What the agent has used, over all tries in this command.
        self.usage = Usage()
        #: What ended the try. It is remembered, because an agent may catch it and go on to answer badly.
        self.stopped: BaseException | None = None
        #: The models that the agent has called in this try.
        self.models: set[str] = set()
        #: A cap on this try alone.
        self._cost_limit: float | None = None
        self._spending = spending
        self._book = book
        self._capped = run_capped or attempt_cap is not None
        self._attempt_cap = attempt_cap
        self._spent = self._spent_before_try = self._lost = 0.0
        self._pending: dict[object, float] = {}
        self._lock, self._turn = threading.Lock(), threading.Lock()

    @property
    def seconds_lost(self) -> float:
        """How long this try has waited on a provider without getting a reply for it."""
        now = time.monotonic()
        return self._lost + now - min(list(self._pending.values()), default=now)

    @property
    def exhausted(self) -> bool:
        return self._attempt_cap is not None and self._spent >= self._attempt_cap

    def carry_over(self, paid: Usage) -> None:
        """Count what earlier commands spent on the attempt against its cap."""
        self._spent += paid.cost or 0

    def begin_try(self, cost_limit: float | None) -> None:
        self.models = set()
        self.stopped, self._cost_limit, self._spent_before_try, self._lost = None, cost_limit, self._spent, 0.0

    @contextmanager
    def request(self, role: str = AGENT) -> Iterator[None]:
        """Admit one request, to be sent and charged inside the block.

        Under a cap, requests take turns, so that only one of them can overshoot it.
        """
        with self._turn if self._capped else nullcontext():
            if role == AGENT:
                self._check_caps(margin=0)
            self._wait_for_turn()
            token, calls = object(), self.usage.calls
            self._pending[token] = time.monotonic()
            try:
                yield
            finally:
                started = self._pending.pop(token)
                if role == AGENT and self.usage.calls == calls:
                    self._lost += time.monotonic() - started

    def charge(self, call: Call) -> str | None:
        """Record a call. If that overdraws the run's budget, say so."""
        if call.role == AGENT:
            with self._lock:
                self.usage += call.usage
                self.models.add(call.model)
                self._spent = round(self._spent + (call.usage.cost or 0), 10)
        overdrawn = self._ask(self._book, call)
        if call.usage.cost is None and (self._capped or (self._cost_limit and call.role == AGENT)):
            # The reply is paid for, so it is kept. The next call is refused.
            unknown = f"The cost of a call of {call.model} is unknown, so no cap can hold. {HOW_TO_PRICE}"
            self._ask(self._spending.halt, unknown)
            return unknown
        return overdrawn

    def after_own_call(self, overdrawn: str | None) -> None:
        """Apply the caps and the pace after a call that an agent made with its own client.

        Such a call asks no permission, so stopping the agent now is the only way to prevent its next one.
        """
        if overdrawn:
            self.stop(Unrun(overdrawn))
        self._check_caps(margin=1e-9)
        self._pause(self._ask(self._spending.take_turn))

    def check(self) -> None:
        """Raise if no further call may start. An agent with its own client can ask this before a request."""
        self._check_caps(margin=0)
        if refusal := self._ask(self._spending.refusal):
            self.stop(Unrun(refusal))

    def back_off(self, seconds: float) -> None:
        self._ask(self._spending.retried)
        self._pause(seconds)

    def halt(self, message: str) -> NoReturn:
        """End the run, since every further call would fail in the same way."""
        self._ask(self._spending.halt, message)
        self.stop(InfrastructureError(message))

    def stop(self, error: BaseException) -> NoReturn:
        self.stopped = self.stopped or error
        raise error

    def _check_caps(self, margin: float) -> None:
        caps = [(self._attempt_cap, self._spent), (self._cost_limit, self._spent - self._spent_before_try)]
        for cap, spent in caps:
            if cap and spent >= cap + margin:
                self.stop(
                    OverLimit(f"the agent spent {dollars(spent)}, and its budget for an attempt is {dollars(cap)}")
                )

    def _wait_for_turn(self) -> None:
        self._pause(self._ask(self._spending.take_turn))
        if refusal := self._ask(self._spending.refusal):
            self.stop(Unrun(refusal))

    def _pause(self, seconds: float) -> None:
        started = time.monotonic()
        try:
            time.sleep(seconds)
        finally:
            self._lost += time.monotonic() - started

    def _ask(self, question: Callable[..., T], *arguments: object) -> T:
        try:
            return question(*arguments)
        except InfrastructureError as error:
            self.stop(error)
