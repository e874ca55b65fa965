"""Letting a benchmark put its task to the agent in several turns."""

import time
from dataclasses import replace

from ..agents.base import Agent, Request
from ..agents.deadline import DeadlinePassed
from ..benchmarks.abilities import Converses
from ..core.attempt import Answer
from ..core.errors import InfrastructureError
from ..core.task import Problem
from ..sandbox.runtime import Runtime
from .tracebacks import describe


def converse(benchmark: Converses, agent: Agent, request: Request, runtime: Runtime) -> Answer:
    """Hold the conversation. The agent's time runs only during its own turns, and only what it raises is its fault."""
    turns, time_left, agents_turn = 0, request.timeout, False

    def turn(problem: Problem) -> Answer:
        nonlocal turns, time_left, agents_turn
        if time_left <= 0:
            raise DeadlinePassed
        if turns:
            request.transcript.add_conversation(problem.messages)
        started, agents_turn = time.monotonic(), True
        answer = agent.answer(replace(request, problem=problem, timeout=time_left))
        turns, time_left, agents_turn = turns + 1, time_left - (time.monotonic() - started), False
        return answer

    try:
        return benchmark.converse(request.task, turn, request.meter, runtime)
    except Exception as error:
        if agents_turn or isinstance(error, InfrastructureError):
            raise
        raise InfrastructureError(describe(error)) from error
