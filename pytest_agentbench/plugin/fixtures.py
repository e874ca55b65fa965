"""The fixtures of a benchmark test. They are here, not registered later, so that a conftest can override them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ..core.agent import BenchAgent
    from ..core.task import Task
    from ..core.workspace import Workspace
    from .attempt_item import AttemptItem

ATTEMPT: pytest.StashKey[AttemptItem] = pytest.StashKey()


@pytest.fixture
def bench_task(request: pytest.FixtureRequest) -> Task:
    """The task of this attempt, with what the agent must not see."""
    return _item(request).attempt.planned.task


@pytest.fixture
def bench_agent(request: pytest.FixtureRequest) -> BenchAgent:
    """The agent named by --agent. Call ``solve(bench_task, workspace)`` once."""
    return _item(request).bench_agent(request)


@pytest.fixture
def bench_workspace(request: pytest.FixtureRequest) -> Iterator[Workspace]:
    """The sandboxed workspace of whichever benchmark the task belongs to."""
    with _item(request).attempt.open_workspace() as workspace:
        yield workspace


@pytest.fixture
def library_venv(request: pytest.FixtureRequest) -> Iterator[Workspace]:
    """An empty sandboxed workspace whose ``python`` has BigCodeBench's libraries."""
    with _item(request).workspace_named("library_venv") as workspace:
        yield workspace


@pytest.fixture
def repo_snapshot(request: pytest.FixtureRequest) -> Iterator[Workspace]:
    """A sandboxed workspace that holds the task's repository, with its history up to the task's commit."""
    with _item(request).workspace_named("repo_snapshot") as workspace:
        yield workspace


def _item(request: pytest.FixtureRequest) -> AttemptItem:
    item: AttemptItem | None = request.node.stash.get(ATTEMPT, None)
    if item is None:
        pytest.fail(f"{request.fixturename} needs a test marked with @pytest.mark.agentbench(NAME).", pytrace=False)
    return item
