"""One call of an agent: its answer, or whose fault it is that there is none."""

from dataclasses import dataclass
from typing import Any

import pytest

from ..agents.base import Agent, Request
from ..agents.blame import outside_fault, starved
from ..agents.deadline import DeadlinePassed
from ..core.attempt import FLAGGED, Answer
from ..core.errors import InfrastructureError, OverLimit, Unrun
from .presentation import describe

_SHOWN_LEAKS = 5


@dataclass(frozen=True)
class Try:
    #: None if the harness or a provider failed, or the budget ran out.
    answer: Answer | None
    #: That cause, or else what the agent raised.
    raised: BaseException | None
    trajectory: dict[str, Any]
    leaks: list[dict[str, str]]


def ask(agent: Agent, request: Request) -> Try:
    answer, raised = _answer(agent, request)
    trajectory = answer._trajectory() or request.transcript.trajectory(answer.text)
    if fault := _not_the_agents_fault(raised, request):
        return Try(None, fault, trajectory, [])
    failure = answer.failure
    if isinstance(request.meter.stopped, OverLimit):
        failure = str(request.meter.stopped)
    if leaks := request.benchmark.leaks(request.task, trajectory):
        evidence = "\n".join(f"  {leak['scope']}: {leak['snippet']}" for leak in leaks[:_SHOWN_LEAKS])
        failure = f"{FLAGGED}: the trajectory names {leaks[0]['match']!r}, which the agent was not told\n\n{evidence}"
    details = answer._details | request.benchmark.kept_of(request.task)
    return Try(Answer(answer.text, answer.solution, failure, details), raised, trajectory, leaks)


def _answer(agent: Agent, request: Request) -> tuple[Answer, BaseException | None]:
    try:
        answer = agent.answer(request)
    except pytest.exit.Exception:
        raise
    except DeadlinePassed as error:
        return Answer(failure=f"the agent timed out after {request.timeout:g} s"), error
    except OverLimit as error:
        return Answer(failure=str(error)), error
    except BaseException as error:
        return Answer(failure=f"the agent raised {describe(error)}"), error
    if not answer.failure and not answer.solution.strip():
        return Answer(answer.text, "", "the agent answered nothing", answer._details), None
    return answer, None


def _not_the_agents_fault(raised: BaseException | None, request: Request) -> BaseException | None:
    if isinstance(raised, KeyboardInterrupt):
        return raised
    if isinstance(request.meter.stopped, Unrun | InfrastructureError):
        return request.meter.stopped
    if isinstance(raised, Unrun):
        return raised
    if not isinstance(raised, DeadlinePassed):
        return (request.handle and request.handle.fault) or (raised and outside_fault(raised))
    if starved(raised, request.meter, request.timeout):
        return InfrastructureError(
            f"The agent's {request.timeout:g} s ran out while its provider kept it waiting. "
            "Resume the run later, or with a higher --agentbench-timeout."
        )
    return None
