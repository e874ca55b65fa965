"""Ctrl-C and SIGTERM, remembered.

Python raises ``KeyboardInterrupt`` once, wherever the main thread happens to be. An agent may catch it, and in a
finalizer it is dropped. So the signal is noted, and repeated until the run is ending.
"""

import _thread
import os
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType

_REPEAT_SECONDS, _REPEATS = 3, 4
# For the summary, the reports and stopping the workers.
_ENDING_SECONDS = 120
_EXIT_STATUS = 2


class Interruption:
    def __init__(self) -> None:
        self.happened = False
        self._ending = self._closed = False
        self._replaced: dict[int, Callable[[int, FrameType | None], object] | int | None] = {}
        self._last_words: Callable[[], object] = lambda: None

    def listen(self, *, termination: bool, last_words: Callable[[], object]) -> None:
        """Take over the signals that nobody else handles. ``last_words`` runs if the main thread never gives way."""
        self._last_words = last_words
        defaults = {
            signal.SIGINT: signal.default_int_handler,
            **({signal.SIGTERM: signal.SIG_DFL} if termination else {}),
        }
        if threading.current_thread() is threading.main_thread():
            for number, default in defaults.items():
                if signal.getsignal(number) == default:
                    self._replaced[number] = signal.signal(number, self._handle)

    def check(self) -> None:
        """Raise again if there was an interruption, since whatever followed it says nothing about the agent."""
        if self.happened:
            raise KeyboardInterrupt

    def ending(self) -> None:
        """Note that the run is winding down, which no repeated signal must disturb."""
        self._ending = True

    def close(self) -> None:
        self._ending = self._closed = True
        while self._replaced:
            signal.signal(*self._replaced.popitem())

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if not self.happened:
            self.happened = True
            # Not a Thread, whose start takes locks that the interrupted code may hold.
            _thread.start_new_thread(self._insist, (number, threading.get_ident()))
        if not (self._ending and number == signal.SIGTERM):
            raise KeyboardInterrupt

    def _insist(self, number: int, main_thread: int) -> None:
        for _ in range(_REPEATS):
            time.sleep(_REPEAT_SECONDS)
            if not self._ending:
                signal.pthread_kill(main_thread, number)
        time.sleep(_ENDING_SECONDS if self._ending else _REPEAT_SECONDS)
        if not self._closed:
            try:
                self._last_words()
            finally:
                os._exit(_EXIT_STATUS)
