"""Looking at what each thread is running."""

import gc
import sys
import threading
import traceback
from types import FrameType


def frames_of(thread: threading.Thread) -> list[FrameType]:
    """Return the frames of the thread's calls in progress, innermost first. One that has ended has none."""
    top = top_frames().get(thread.ident or 0)
    return [frame for frame, _ in traceback.walk_stack(top)] if top else []


def top_frames() -> dict[int, FrameType]:
    """Return each thread's innermost frame. Before Python 3.12, collecting garbage meanwhile can deadlock."""
    if not gc.isenabled():
        return sys._current_frames()
    try:
        gc.disable()
        return sys._current_frames()
    finally:
        gc.enable()
