"""Letting the process exit although an agent left threads or processes running, for which Python would wait."""

import atexit
import os
import sys
import threading
import time
from contextlib import suppress

from .frames import frames_of

_GRACE_SECONDS, _CLEAN_UP_SECONDS = 2, 10


def exit_despite_leftovers(status: int) -> None:
    """Once the interpreter has been trying to exit for a while, end it with this status.

    Nothing happens before then, since pytest may have been called from a program that goes on.
    """
    main = threading.main_thread()
    if _children() or any(not thread.daemon and thread is not main for thread in threading.enumerate()):
        # Two, because the first may hang in a clean-up, and no thread can be started during the exit.
        for clean_up in (True, False):
            threading.Thread(target=_force_exit, args=(status, clean_up), daemon=True).start()


def _force_exit(status: int, clean_up: bool) -> None:
    while not _exiting():
        time.sleep(0.1)
    time.sleep(_GRACE_SECONDS if clean_up else _GRACE_SECONDS + _CLEAN_UP_SECONDS)
    if clean_up:
        children = _children()
        for child in children:
            child.kill()  # type: ignore[attr-defined]
        if not _waiting_for_threads():
            return  # The exit handlers are running, and can finish now.
        atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
    os._exit(status)


def _exiting() -> bool:
    return _waiting_for_threads() or not threading.main_thread().is_alive()


def _waiting_for_threads() -> bool:
    calls = frames_of(threading.main_thread())
    return any((frame.f_globals.get("__name__"), frame.f_code.co_name) == ("threading", "_shutdown") for frame in calls)


def _children() -> list[object]:
    module = sys.modules.get("multiprocessing.process")
    return list(module.active_children()) if module else []
