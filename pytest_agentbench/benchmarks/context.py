"""The attempt in progress, through which an assertion has an answer graded.

A process runs one attempt at a time, so this is a plain variable. A context variable would be lost in a thread of the
test's, and in the event loop that an async plugin keeps between tests.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from ..core.attempt import Answer, Grade
from ..core.benchmark import Benchmark
from ..core.task import Task
from ..models.meter import Meter
from ..sandbox.runtime import Runtime
from ..sandbox.workspace import WorkspaceHandle


class AttemptInProgress(Protocol):
    benchmark: Benchmark
    runtime: Runtime
    #: The calls of the benchmark's own models pass through it too.
    meter: Meter
    #: The agent's workspace, unless the test brought one of its own.
    handle: WorkspaceHandle | None
    #: The agent's answer, once there is one.
    answer: Answer | None

    def grade(self, task: Task, answer: Answer) -> Grade:
        """Grade the answer, and make that the attempt's grade."""


_in_progress: list[AttemptInProgress] = []


@contextmanager
def in_progress(attempt: AttemptInProgress) -> Iterator[None]:
    _in_progress.append(attempt)
    try:
        yield
    finally:
        _in_progress.pop()


def current_attempt() -> AttemptInProgress:
    if not _in_progress:
        raise TypeError("An answer can be graded only in a test that is marked with @pytest.mark.agentbench(NAME).")
    return _in_progress[-1]
