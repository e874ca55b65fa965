"""Looking at what each thread is running."""

import gc
import sys
from types import FrameType


def top_frames() -> dict[int, FrameType]:
    """Return each thread's innermost frame. Before Python 3.12, collecting garbage meanwhile can deadlock."""
    if not gc.isenabled():
        return sys._current_frames()
    try:
        gc.disable()
        return sys._current_frames()
    finally:
        gc.enable()
