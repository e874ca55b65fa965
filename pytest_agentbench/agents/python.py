"""A user's own function, sync or async, as an agent."""

import asyncio
import atexit
import inspect
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ..core.attempt import Answer
from ..core.errors import InfrastructureError, InputError, OverLimit, Unrun, suggest
from ..core.hashing import digest
from ..host.file_watch import WATCH
from .base import Agent, Request
from .choice import Choice
from .deadline import deadline
from .recording import record
from .settings import parse_value
from .source import source_hash

_CLEAN_UP_SECONDS = 5
# An async agent is cancelled this much later, so that the deadline can first see where it is stuck.
_GRACE_SECONDS = 1


class PythonAgent(Agent):
    def __init__(self, function: Callable[..., Any], choice: Choice, files: Sequence[Path] = ()) -> None:
        self.source = python_source(choice, files)
        self.modules = files
        self.cost_limit = choice.settings.cost_limit
        self._function = function
        self._arguments = _bind(function, choice)
        self._pricing = choice.settings.pricing

    def answer(self, request: Request) -> Answer:
        stopped: Future[None] = Future()
        outage: InfrastructureError | None = None

        def recorder(response: object, **details: Any) -> None:
            nonlocal outage
            try:
                fault = record(request, self._pricing, response, **details)
            except (OverLimit, Unrun):
                with suppress(InvalidStateError):
                    stopped.set_result(None)
                raise
            if response is not None:
                outage = fault

        if request.handle:
            request.handle.recorder = recorder
        try:
            with deadline(request.timeout), WATCH.agent_running(__name__):
                returned = self._function(request.problem, request.workspace, **self._arguments)
                if inspect.isawaitable(returned):
                    returned = _wait_for(returned, request.timeout + _GRACE_SECONDS, stopped)
        finally:
            # If the last recorded response was an outage, neither a crash nor an answer is the agent's doing.
            request.meter.stopped = request.meter.stopped or outage
        if outage:
            raise outage
        return request.collect(returned)


def python_source(choice: Choice, files: Sequence[Path]) -> str:
    return digest(source_hash(files), repr(choice.values), choice.settings.decisive())


def _bind(function: Callable[..., Any], choice: Choice) -> dict[str, object]:
    """Return the agent's keyword arguments, after checking that the function can be called with them."""
    if not callable(function):
        raise InputError(f"The agent is {type(function).__name__}, not a function of (problem, workspace).")
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some compiled functions have none.
        return choice.values | {name: parse_value(text) for name, text in choice.texts.items()}
    texts = {name: _value(text, signature.parameters.get(name)) for name, text in choice.texts.items()}
    arguments = choice.values | texts
    try:
        signature.bind(None, None, **arguments)
    except TypeError as error:
        unknown = [str(name) for name in arguments if name not in signature.parameters]
        hints = "".join(suggest(name, signature.parameters) for name in unknown)
        call = ", ".join(["problem", "workspace", *(f"{name}=..." for name in arguments)])
        raise InputError(
            f"The agent takes {signature}, but will be called with ({call}): {error}.{hints} "
            "Change its parameters, or the --agentbench-arg options."
        ) from None
    return arguments


def _value(text: str, parameter: inspect.Parameter | None) -> object:
    """Parse an argument as JSON if it is valid JSON, unless the parameter shows that it wants text."""
    if parameter and (
        parameter.annotation in (str, "str", str | None, "str | None") or isinstance(parameter.default, str)
    ):
        return text
    return parse_value(text)


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """Return the one loop of all attempts. An SDK's client keeps connections that belong to the loop that made them."""
    loop = asyncio.new_event_loop()
    atexit.register(loop.close)
    return loop


def _wait_for(awaitable: Awaitable[object], timeout: float, stopped: "Future[None]") -> object:
    """Return an async agent's result, or None if time runs out. It is cancelled then, or when ``record`` stops it."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # The test itself is async, and a thread can run only one loop.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(_wait_for, awaitable, timeout, stopped).result()

    loop = _event_loop()
    task = asyncio.ensure_future(awaitable, loop=loop)
    # Raising in one task does not keep the others from calling the model.
    stopped.add_done_callback(lambda _: task.done() or loop.call_soon_threadsafe(task.cancel))
    try:
        loop.run_until_complete(asyncio.wait([task], timeout=timeout))
        return task.result() if task.done() else None
    finally:
        # Whatever it left running would go on spending during the next attempt.
        if unfinished := asyncio.all_tasks(loop):
            for each in unfinished:
                each.cancel()
            loop.run_until_complete(asyncio.wait(unfinished, timeout=_CLEAN_UP_SECONDS))
