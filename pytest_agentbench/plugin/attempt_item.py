"""An attempt as a pytest test: what its fixtures give, and what the test's ending means to it."""

import inspect
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field

import pytest

from ..agents.base import Agent
from ..core.agent import BenchAgent
from ..core.attempt import Answer
from ..core.errors import InputError, Unrun
from ..core.task import Task
from ..core.workspace import Workspace
from ..run.attempt import RunningAttempt

#: Gives the agent, which may be the value of a fixture.
AgentSource = Callable[[pytest.FixtureRequest], Agent]


@dataclass
class AttemptItem:
    attempt: RunningAttempt
    get_agent: AgentSource
    #: Whether the test's body is running. A report that is made meanwhile is a subtest's.
    in_body: bool = False
    failed_subtest: BaseException | None = None
    #: The functions of the fixtures that are set up for this test alone.
    own_fixtures: list[Callable[..., object]] = field(default_factory=list)
    #: What must be undone when the test has been torn down.
    clean_up: ExitStack = field(default_factory=ExitStack)

    def bench_agent(self, request: pytest.FixtureRequest) -> BenchAgent:
        return _AgentOfAttempt(self.attempt, self.get_agent(request))

    def workspace_named(self, fixture: str) -> AbstractContextManager[Workspace]:
        listing = self.attempt.planned.chosen.listing
        if fixture != listing.workspace_fixture:
            raise InputError(f"The workspace of {listing.name} is {listing.workspace_fixture}, not {fixture}.")
        return self.attempt.open_workspace()

    def raised_by_own_fixture(self, error: BaseException) -> bool:
        codes = {getattr(inspect.unwrap(function), "__code__", None) for function in self.own_fixtures}
        return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))

    def finish(self, raised: BaseException | None, *, in_setup: bool = False) -> None:
        """End the attempt with what a phase of the test raised, in terms that need no pytest."""
        raised = raised or self.failed_subtest
        if isinstance(raised, pytest.skip.Exception):
            raised = Unrun(str(raised))
        elif isinstance(raised, pytest.fail.Exception):
            raised = AssertionError(str(raised)).with_traceback(raised.__traceback__)
        self.attempt.finish(raised, in_setup=in_setup)


@dataclass(frozen=True)
class _AgentOfAttempt:
    _attempt: RunningAttempt = field(repr=False)
    _agent: Agent = field(repr=False)

    def solve(self, task: Task, workspace: Workspace) -> Answer:
        __tracebackhide__ = True
        return self._attempt.solve(self._agent, task, workspace)
