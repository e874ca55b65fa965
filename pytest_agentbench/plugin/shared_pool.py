"""One pool of warm sandboxes for all the workers on the controller's machine, so that memory follows the cores.

A worker sends each call with a new channel, and waits there for the result. It closes that channel if it is
interrupted, as execnet does if it dies, and the call is then stopped. Both ends run one installation, and use pickle.
"""

import os
import pickle
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import pytest

from ..core.errors import InfrastructureError
from ..sandbox.pool import Pool, WarmCall, WarmSandboxes
from ..sandbox.running import JobResult, RunningSandbox

# Many tests sleep for a moment.
_CALLS_PER_CORE = 3
# A call that takes longer is most likely waiting, so it lets the next one start.
_LONGEST_TURN = 20
# With more workers than this, one that has a pool of its own keeps a single sandbox of each kind.
_MOST_WORKERS_FOR_LIBRARIES = 8
_CLOSING_SECONDS = 10


def pool_of(config: pytest.Config) -> Pool:
    """Return the pool for a process that makes attempts."""
    given = getattr(config, "workerinput", {})
    if channel := given.get("agentbench_pool"):
        return _Remote(channel)
    return WarmSandboxes(most_for_a_library=int(given.get("workercount", 1) <= _MOST_WORKERS_FOR_LIBRARIES))


class SharedPool:
    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._sandboxes = WarmSandboxes(most_idle=_CALLS_PER_CORE * cores, most_for_a_library=max(1, cores // 2))
        self._turns = threading.Semaphore(_CALLS_PER_CORE * cores)
        self._jobs: dict[_Job, threading.Thread] = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        spec = node.gateway.spec
        if spec.popen and not (spec.via or spec.python):
            channel = node.workerinput["agentbench_pool"] = node.gateway.newchannel()
            channel.setcallback(self._accept)

    def pytest_unconfigure(self) -> None:
        self._sandboxes.close()
        jobs = self._jobs.copy()
        for job in jobs:
            job.abandon()
        for thread in jobs.values():
            thread.join(_CLOSING_SECONDS)

    def _accept(self, request: tuple[bytes, Any]) -> None:
        """This runs on the thread that receives all of a worker's messages, which must not wait."""
        job, (call, channel) = _Job(), request
        channel.setcallback(lambda _: job.abandon(), endmarker=None)
        thread = self._jobs[job] = threading.Thread(target=self._answer, args=(job, call, channel), daemon=True)
        thread.start()

    def _answer(self, job: "_Job", pickled: bytes, channel: Any) -> None:
        reply: JobResult | str
        try:
            call: WarmCall = pickle.loads(pickled)
            with self._turn(call.timeout):
                job.check()
                reply = self._sandboxes.run(call, job.running_in)
        except InfrastructureError as error:
            reply = str(error)
        except Exception as error:
            reply = f"The controller failed to grade ({type(error).__name__}: {error})."
        del self._jobs[job]
        with suppress(OSError):  # The worker has given up.
            channel.send(pickle.dumps(reply))

    @contextmanager
    def _turn(self, patience: float) -> Iterator[None]:
        """Wait until few enough calls are running, but no longer than this."""
        holding = threading.Semaphore(self._turns.acquire(timeout=patience))

        def leave() -> None:
            if holding.acquire(blocking=False):
                self._turns.release()

        timer = threading.Timer(_LONGEST_TURN, leave)
        try:
            timer.start()
            yield
        finally:
            timer.cancel()
            leave()


class _Job:
    def __init__(self) -> None:
        self._box: RunningSandbox | None = None
        self._abandoned = False
        self._lock = threading.Lock()

    def check(self) -> None:
        if self._abandoned:
            raise InfrastructureError("Nobody is waiting for this call.")

    @contextmanager
    def running_in(self, box: RunningSandbox) -> Iterator[None]:
        self._box = box
        try:
            self.check()
            yield
        finally:
            with self._lock:  # From now on, the sandbox may be running another's call.
                self._box = None

    def abandon(self) -> None:
        with self._lock:
            self._abandoned = True
            if self._box:
                self._box.stop_command()


class _Remote:
    def __init__(self, channel: Any) -> None:
        self._channel = channel

    def run(self, call: WarmCall) -> JobResult:
        try:
            with closing(self._channel.gateway.newchannel()) as own:
                self._channel.send((pickle.dumps(call), own))
                reply: JobResult | str = pickle.loads(own.receive())
        except (OSError, EOFError):
            raise InfrastructureError("The controller is gone, so nothing can be graded.") from None
        if isinstance(reply, str):
            raise InfrastructureError(reply)
        return reply

    def close(self) -> None:
        """The controller closes the sandboxes."""
