"""How an xdist worker calls the coordinator.

xdist's reports arrive only when a phase has ended, but an answer must be safe before its grading starts, and a worker
may share no disk with the coordinator. So each worker has a channel of its own, and waits for each reply. Both ends are
derived from the signatures of ``Coordination``.
"""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple, Protocol, cast, get_origin, get_type_hints

from ..core.errors import InfrastructureError, InputError
from ..host.validation import to_json, validated
from ..run.coordination import Coordination


class Channel(Protocol):
    """The part of an execnet channel that is used here."""

    def send(self, item: str) -> None: ...

    def receive(self) -> str: ...

    def setcallback(self, callback: Callable[[str], None]) -> None: ...


class _Signature(NamedTuple):
    parameters: list[Any]
    result: Any


class _Reply(NamedTuple):
    #: The number of the call that this answers.
    number: int
    result: object = None
    error: str | None = None
    is_usage_mistake: bool = False


def connect(channel: Channel) -> Coordination:
    """Return the worker's end of the link."""
    return cast(Coordination, _Remote(channel))


def serve(coordinator: Coordination, channel: Channel) -> Channel:
    """Answer the calls that arrive on a new channel, and return that channel for the worker."""

    def reply(request: str) -> None:
        with suppress(OSError):  # The worker may have died while it waited.
            channel.send(_respond(coordinator, request))

    channel.setcallback(reply)
    return channel


def _respond(coordinator: Coordination, request: str) -> str:
    """Carry out a worker's call. This always replies, or the worker would wait for ever."""
    number, method, values = json.loads(request)
    try:
        arguments = [validated(kind, value) for kind, value in zip(_signature(method).parameters, values, strict=True)]
        return to_json(_Reply(number, getattr(coordinator, method)(*arguments)))
    except (InputError, InfrastructureError) as error:
        return to_json(_Reply(number, error=str(error), is_usage_mistake=isinstance(error, InputError)))
    except Exception as error:
        return to_json(_Reply(number, error=f"The controller failed ({type(error).__name__}: {error})."))


class _Remote:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._lock = threading.Lock()
        self._sent = 0

    def __getattr__(self, method: str) -> Any:
        return partial(self._call, method, _signature(method).result)

    def _call(self, method: str, result: Any, *arguments: object) -> object:
        with self._lock:
            self._sent += 1
            try:
                self._channel.send(to_json([self._sent, method, arguments]))
                # The replies to calls that were interrupted come first.
                while (reply := _Reply(*json.loads(self._channel.receive()))).number != self._sent:
                    pass
            except (OSError, EOFError):
                raise InfrastructureError("The controller is gone, so nothing can be stored.") from None
        if reply.error is not None:
            raise (InputError if reply.is_usage_mistake else InfrastructureError)(reply.error)
        # Only a record has to be built. So a worker that resumes nothing is spared the import of pydantic.
        is_record = isinstance(reply.result, dict) and get_origin(result) is not dict
        return validated(result, reply.result) if is_record else reply.result


@cache
def _signature(method: str) -> _Signature:
    hints = get_type_hints(getattr(Coordination, method))
    result = hints.pop("return")
    return _Signature(list(hints.values()), result)
