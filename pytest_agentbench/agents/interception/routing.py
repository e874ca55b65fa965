"""Which try a call belongs to. A process runs one at a time, and an agent may call from any thread or forked child."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ...models.meter import Sender
from .own_calls import OwnCall, OwnCalls
from .recognition import ClientRequest


class _Try:
    def __init__(self, calls: OwnCalls) -> None:
        self.calls = calls
        self.is_over = False
        self.older_threads = set(threading.enumerate())
        #: The threads that were started or made a call during the try, and the ids of such children.
        self.workers: set[threading.Thread | int] = set()


#: The try in progress. One that was stopped stays here, since what it left running may still try to spend.
_latest: list[_Try] = []


@contextmanager
def intercepting(calls: OwnCalls) -> Iterator[None]:
    _latest[:] = [current := _Try(calls)]
    try:
        yield
    finally:
        current.is_over = True
        current.workers |= set(threading.enumerate()) - current.older_threads
        current.workers.discard(threading.current_thread())
        if not calls.was_cut_short:
            _latest.clear()


def latest_calls() -> OwnCalls | None:
    return next((each.calls for each in _latest), None)


def in_a_try() -> bool:
    return any(not each.is_over for each in _latest)


def open_call(request: ClientRequest, sender: Sender, child: int | None, born_in_a_try: bool) -> OwnCall | None:
    """Put a request on the path of its try. Return None if it is not the agent's."""
    worker = child or threading.current_thread()
    for latest in _latest:
        if not latest.is_over or born_in_a_try or worker in latest.workers:
            latest.workers.add(worker)
            return latest.calls.open(request, sender)
    return None
