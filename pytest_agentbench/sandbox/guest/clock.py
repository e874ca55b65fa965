"""This module times a job, and leaves out the time that it spent waiting for a processor on a busy machine."""

from __future__ import annotations

import os
import time
from contextlib import suppress

#: However busy the machine, a job ends after this many times its limit.
LONGEST_STRETCH = 10
_MOST_THREADS = 64


class Clock:
    def __init__(self) -> None:
        self._started = time.monotonic()
        #: For each thread seen so far, this holds the seconds that it ran and that it waited for a processor.
        self._threads: dict[str, tuple[float, float]] = {}

    def look_at(self, pids: list[int]) -> None:
        """Record how long the threads of these processes have run and waited."""
        threads = []
        for pid in pids[:_MOST_THREADS]:
            with suppress(OSError):
                threads += [f"/proc/{pid}/task/{thread}" for thread in os.listdir(f"/proc/{pid}/task")]
        for thread in threads[:_MOST_THREADS]:
            with suppress(OSError, ValueError), open(f"{thread}/schedstat", "rb", buffering=0) as file:
                ran, waited, _ = file.read(100).split()
                self._threads[thread] = int(ran) / 1e9, int(waited) / 1e9

    def past(self, limit: float) -> bool:
        """Tell whether the job has used more than this many seconds."""
        elapsed = time.monotonic() - self._started
        if elapsed <= limit:
            return False
        ran, waited = (sum(times[which] for times in self._threads.values()) for which in (0, 1))
        # The time that threads ran is a lower bound, so a job gains nothing when its own threads crowd each other out.
        return max(elapsed - waited, ran, elapsed / LONGEST_STRETCH) > limit
