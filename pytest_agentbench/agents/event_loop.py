"""The one event loop on which a worker runs its async agents.

An SDK's client keeps connections that belong to the loop that made them, so one made at import time needs this.
"""

import asyncio
import atexit
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

_CLEAN_UP_SECONDS = 5


class AsyncRun:
    """One call of an async agent."""

    def __init__(self, awaitable: Awaitable[object]) -> None:
        self._loop = _event_loop()
        self._task = asyncio.ensure_future(awaitable, loop=self._loop)

    def result(self, timeout: float) -> object:
        """Return the agent's result, or None if time runs out."""
        self._run(asyncio.wait([self._task], timeout=timeout))
        return self._task.result() if self._task.done() else None

    def cancel(self) -> None:
        """Cancel the agent, from any thread."""
        self._loop.call_soon_threadsafe(self._task.cancel)

    def pause(self, seconds: float) -> None:
        """Wait, and meanwhile let the tasks run that the agent has left."""
        self._run(asyncio.sleep(seconds))

    def close(self) -> None:
        """Cancel whatever it left running, which would go on spending during the next attempt."""
        if unfinished := asyncio.all_tasks(self._loop):
            for each in unfinished:
                self._loop.call_soon_threadsafe(each.cancel)
            self._run(asyncio.wait(unfinished, timeout=_CLEAN_UP_SECONDS))

    def _run(self, awaitable: Awaitable[object]) -> None:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:  # The test itself is async, and a thread can run only one loop.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(self._loop.run_until_complete, awaitable).result()
            return
        self._loop.run_until_complete(awaitable)


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    atexit.register(loop.close)
    return loop
