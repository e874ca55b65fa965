"""How a worker reaches the controller, which alone touches the stored run.

xdist's reports arrive only when a phase has ended, and an answer must be safe before its grading starts.
Workers may share no disk with the controller. So each has a channel of its own, and waits for each reply.
"""

import json
import threading
from collections.abc import Callable
from typing import Any, Protocol

from ..core.errors import InfrastructureError, InputError
from ..host.secrets import redact

_ERRORS = {error.__name__: error for error in (InputError, InfrastructureError)}


class Channel(Protocol):
    """The part of execnet's that is used here."""

    def send(self, item: str) -> None: ...

    def receive(self) -> str: ...


class Link:
    def __init__(self, exchange: Callable[[str], str]) -> None:
        self._exchange = exchange
        self._lock = threading.Lock()
        self._sent = 0

    @classmethod
    def over(cls, channel: Channel) -> "Link":
        def exchange(request: str) -> str:
            try:
                channel.send(request)
                # Replies to calls that were interrupted come first.
                while not (reply := channel.receive()).startswith(request[: request.index(",") + 1]):
                    pass
            except (OSError, EOFError):
                raise InfrastructureError("The controller is gone, so nothing can be stored.") from None
            return reply

        return cls(exchange)

    def call(self, method: str, **arguments: object) -> Any:
        """Call a method of the controller's ``Desk`` with JSON data."""
        request = json.dumps([method, arguments])
        with self._lock:
            self._sent += 1
            _, error, value = json.loads(self._exchange(f"[{self._sent}, {request}]"))
        if error:
            raise _ERRORS[error](value)
        return value

    def say(self, line: str) -> None:
        self.call("say", line=redact(line))


def respond(desk: object, request: str) -> str:
    """The controller's side of a call. It always replies, or the worker would wait for ever."""
    number, (method, arguments) = json.loads(request)
    try:
        return json.dumps([number, None, getattr(desk, method)(**arguments)])
    except InputError as error:
        return json.dumps([number, InputError.__name__, str(error)])
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        text = f"The run cannot be stored ({cause}). Check the disk, then resume it."
        return json.dumps([number, InfrastructureError.__name__, text])
