"""Which try a call belongs to. A process runs one at a time, and an agent may call from any thread or forked child."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ...host.frames import frames_of
from .own_calls import OwnCall, OwnCalls
from .recognition import ClientRequest


class _Try:
    def __init__(self, calls: OwnCalls) -> None:
        self.calls = calls
        self.is_over = False
        #: The threads that made a call during the try, and the ids of such children.
        self.workers: set[threading.Thread | int] = set()
        self._older_threads = set(threading.enumerate())

    def end(self) -> None:
        """Keep hold of what the agent has left running, since that may still try to spend."""
        workers = (self.workers | (set(threading.enumerate()) - self._older_threads)) - {threading.current_thread()}
        if not self.calls.was_cut_short:  # An idle pool may next serve a grader or a fixture.
            workers = {each for each in workers if isinstance(each, threading.Thread) and _is_busy(each)}
        self.workers, self.is_over = workers, True


#: The try in progress, or else the last one.
_latest: list[_Try] = []


@contextmanager
def intercepting(calls: OwnCalls) -> Iterator[None]:
    _latest[:] = [current := _Try(calls)]
    try:
        yield
    finally:
        current.end()


def latest_calls() -> OwnCalls | None:
    return next((each.calls for each in _latest), None)


def in_a_try() -> bool:
    return any(not each.is_over for each in _latest)


def claims_this_thread() -> bool:
    return any(not each.is_over or threading.current_thread() in each.workers for each in _latest)


def open_call(request: ClientRequest, child: int | None = None, born_in_a_try: bool = False) -> OwnCall | None:
    """Put a request on the path of its try. Return None if it is not the agent's."""
    worker = child or threading.current_thread()
    for latest in _latest:
        if not latest.is_over or born_in_a_try or worker in latest.workers:
            latest.workers.add(worker)
            return latest.calls.open(request)
    return None


def _is_busy(thread: threading.Thread) -> bool:
    """Say whether the thread is running any code but the standard library's, in which a pool waits for work."""
    modules = (str(frame.f_globals.get("__name__")) for frame in frames_of(thread))
    return any(module.partition(".")[0] not in sys.stdlib_module_names for module in modules)
