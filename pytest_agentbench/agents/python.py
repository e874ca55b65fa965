"""A user's own function, sync or async, as an agent."""

import inspect
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..core.attempt import Answer
from ..core.errors import InfrastructureError, InputError, OverLimit, Unrun, suggest
from ..core.hashing import digest
from ..host.file_watch import WATCH
from ..models.call import LAST_CALL_SECONDS, Caller
from ..models.traffic import POLL_SECONDS
from . import interception
from .base import Agent, Request
from .choice import Choice
from .deadline import DeadlinePassed, deadline
from .event_loop import AsyncRun
from .interception.own_calls import OwnCalls
from .recording import Recorder
from .settings import parse_value
from .source import source_hash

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
        interception.install()

    def answer(self, request: Request) -> Answer:
        calls = OwnCalls(Caller(request.meter, request.transcript), self._pricing)
        run = _FunctionRun(request, calls)
        with interception.intercepting(calls):
            try:
                returned = run.call(lambda: self._function(request.problem, request.workspace, **self._arguments))
            except BaseException as error:
                run.wind_down(error)
                raise
            run.wind_down(None)
        if calls.outage:
            raise calls.outage
        return request.collect(returned)


class _FunctionRun:
    """One call of the user's function, and the end of whatever that leaves running."""

    def __init__(self, request: Request, calls: OwnCalls) -> None:
        self._request, self._meter, self._calls = request, request.meter, calls
        self._recorder = Recorder(calls)
        self._async: AsyncRun | None = None

    def call(self, function: Callable[[], object]) -> object:
        request = self._request
        if request.handle:
            request.handle.recorder = self._record
        with deadline(request.timeout, request.handle) as interrupt_soon, WATCH.agent_running(__name__):
            self._calls.on_refusal = interrupt_soon  # A bare `except` or a retry loop may catch the refusal.
            returned = function()
            if not inspect.isawaitable(returned):
                return returned
            self._async = AsyncRun(returned)
            return self._async.result(request.timeout + _GRACE_SECONDS)

    def wind_down(self, raised: BaseException | None) -> None:
        calls, meter = self._calls, self._meter
        timed_out = isinstance(raised, DeadlinePassed)
        calls.end(cut_short=timed_out or isinstance(raised, KeyboardInterrupt) or meter.stopped is not None)
        try:
            if not (timed_out or isinstance(raised, KeyboardInterrupt)):
                self._await_last_calls()
        finally:
            if self._async:
                self._async.close()
        meter.halt_if_unpriced()
        if isinstance(raised, InfrastructureError) and meter.journal.only_replayed and not meter.stopped:
            meter.journal.withdraw(1)  # The agent may be objecting to that reply.
        # If the last call ended in an outage, neither a crash nor an answer is the agent's doing.
        meter.stopped = meter.stopped or calls.outage

    def _await_last_calls(self) -> None:
        until = time.monotonic() + LAST_CALL_SECONDS
        while not self._meter.traffic.is_idle and time.monotonic() < until:
            (self._async.pause if self._async else time.sleep)(POLL_SECONDS)

    def _record(self, response: object = None, **details: Any) -> None:
        try:
            self._recorder(response, **details)
        except (OverLimit, Unrun):
            if self._async:  # Raising in one task does not keep the others from making calls that we do not see.
                self._async.cancel()
            raise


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
