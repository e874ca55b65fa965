"""Looking at what each thread is running."""

import gc
import sys
import threading
import traceback
from types import FrameType


def frames_of(thread: threading.Thread) -> list[FrameType]:
    """Return the frames of the thread's calls in progress, innermost first. One that has ended has none."""
    return _stack(_top_frames().get(thread.ident or 0))


def running_frames() -> set[FrameType]:
    """Return the frames of the calls in progress, on every thread."""
    return {frame for top in _top_frames().values() for frame in _stack(top)}


def _stack(top: FrameType | None) -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_stack(top)] if top else []


def _top_frames() -> dict[int, FrameType]:
    """Return each thread's innermost frame. Before Python 3.12, collecting garbage meanwhile can deadlock."""
    if not gc.isenabled():
        return sys._current_frames()
    try:
        gc.disable()
        return sys._current_frames()
    finally:
        gc.enable()
