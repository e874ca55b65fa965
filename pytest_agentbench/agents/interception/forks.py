"""How a forked child's calls reach the meter, which lives in its parent.

The child sends each request itself. For each it opens a connection to the parent, which takes the steps of the path.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from ...core.errors import InfrastructureError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection, Listener

# The id of the process that runs the attempts, once it serves its children.
_parent: list[int] = []


def serve_children() -> None:
    """Let children of this process use ``call_parent``. Nothing is started before the first fork."""
    _parent.append(os.getpid())
    os.register_at_fork(before=_listener)


def in_a_child() -> bool:
    return bool(_parent) and os.getpid() not in _parent


def call_parent(function: Callable[..., object], *arguments: object) -> Any:
    """Call a module's function in the parent. Return None if that does, and else a stand-in for its result."""
    remote = _RemoteCall()
    return remote if remote.ask(function, *arguments) else None


class _RemoteCall:
    def __init__(self) -> None:
        self._connection: Connection | None = None

    def __getattr__(self, method: str) -> Callable[..., object]:
        return partial(self.ask, method)

    def ask(self, what: Callable[..., object] | str, *arguments: object) -> object:
        from multiprocessing.connection import Client

        try:
            self._connection = self._connection or Client(_listener().address)
            self._connection.send((what, arguments))
            result, error = self._connection.recv()
        except (OSError, EOFError):
            raise InfrastructureError("The test run is over, so its agent may call no model.") from None
        if error:
            raise error
        return result


@cache
def _listener() -> "Listener":
    """Listen on a socket in a private folder. A child inherits this result, and so knows the address."""
    from multiprocessing.connection import Listener

    def accept() -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=_serve, args=(listener.accept(),), daemon=True).start()

    listener = Listener(family="AF_UNIX", backlog=128)
    threading.Thread(target=accept, daemon=True).start()
    return listener


def _serve(connection: "Connection") -> None:
    call: Any = None
    with connection, suppress(OSError, EOFError):
        try:
            while True:
                what, arguments = connection.recv()
                try:
                    if callable(what):
                        call = what(*arguments)
                    result = call is not None if callable(what) else getattr(call, what)(*arguments)
                except BaseException as error:
                    connection.send((None, error))
                else:
                    connection.send((result, None))
        finally:
            if call:  # A child that is killed must not keep its turn.
                call.close()
