"""One pool of warm sandboxes for all the workers on the controller's machine, so that memory follows the cores.

A worker sends each call with a new channel, and waits there for the result. It closes that channel if it is
interrupted, as execnet does if it dies, and the call is then stopped. If the controller cannot see a call through, the
worker makes it in a pool of its own. Both ends run one installation, and use pickle.
"""

import os
import pickle
import resource
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from typing import Any

import pytest

from ..sandbox.pool import Pool, WarmCall, WarmSandboxes
from ..sandbox.running import JobResult, RunningSandbox

# Many tests sleep for a moment.
_CALLS_PER_CORE = 3
# A call that takes longer is most likely waiting, so it lets the next one start.
_LONGEST_TURN = 20
# More workers than this take much memory themselves, so fewer sandboxes are kept for further libraries.
_MOST_WORKERS_FOR_LIBRARIES = 8
_CLOSING_SECONDS = 10
# The controller stores paid answers, so the sandboxes must leave it descriptors.
_SPARE_DESCRIPTORS, _DESCRIPTORS_PER_WORKER, _DESCRIPTORS_PER_SANDBOX = 64, 3, 8


def pool_of(config: pytest.Config) -> Pool:
    """Return the pool for a process that makes attempts."""
    given = getattr(config, "workerinput", {})
    own = WarmSandboxes(most_for_a_library=int(given.get("workercount", 1) <= _MOST_WORKERS_FOR_LIBRARIES))
    return _Remote(given["agentbench_pool"], own) if "agentbench_pool" in given else own


class PoolSharing:
    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: Sequence[Any]) -> None:
        config.pluginmanager.register(_SharedPool(len(specs)), "agentbench-pool")


class _SharedPool:
    def __init__(self, workers: int) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        free = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _SPARE_DESCRIPTORS - _DESCRIPTORS_PER_WORKER * workers
        self._sandboxes = WarmSandboxes(
            most=free // _DESCRIPTORS_PER_SANDBOX,
            most_idle=_CALLS_PER_CORE * cores,
            most_for_a_library=cores if workers <= _MOST_WORKERS_FOR_LIBRARIES else max(1, cores // 2),
        )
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
        result: JobResult | None = None
        with suppress(Exception):  # If the fault is not this pool's alone, the worker will meet it too, and report it.
            call: WarmCall = pickle.loads(pickled)
            with self._turn(call.timeout):
                job.check()
                result = self._sandboxes.run(call, job.running_in)
        del self._jobs[job]
        with suppress(OSError):  # The worker has given up.
            channel.send(pickle.dumps(result))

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
            raise CancelledError

    @contextmanager
    def running_in(self, box: RunningSandbox) -> Iterator[None]:
        self._box = box
        try:
            self.check()
            yield
        finally:
            with self._lock:  # From now on, the sandbox may be running another's call.
                self._box = None
        self.check()  # A call that was stopped looks like a solution that crashed.

    def abandon(self) -> None:
        with self._lock:
            self._abandoned = True
            if self._box:
                self._box.stop_command()


class _Remote:
    def __init__(self, channel: Any, own: Pool) -> None:
        self._channel, self._own = channel, own

    def run(self, call: WarmCall) -> JobResult:
        if call.afresh:  # The last sandbox to fail was the worker's own.
            return self._own.run(call)
        result: JobResult | None = None
        with suppress(OSError, EOFError), closing(self._channel.gateway.newchannel()) as replies:
            self._channel.send((pickle.dumps(call), replies))
            result = pickle.loads(replies.receive())
        return result or self._own.run(call)

    def close(self) -> None:
        self._own.close()
