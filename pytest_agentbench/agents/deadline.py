"""Stopping Python code that runs too long, without leaving it running in the background."""

import _thread
import gc
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import AsyncGeneratorType, CoroutineType, FrameType

from ..host.frames import running_frames
from ..sandbox.workspace import WorkspaceHandle

# Not SIGALRM, which belongs to pytest-timeout and to the agent.
_SIGNAL = signal.SIGUSR2
_REPEAT_SECONDS = 0.5
# A block that is to end early gets this long to do so by itself.
_CLEAN_UP_SECONDS = 2


class DeadlinePassed(BaseException):
    """The time is up. This is not an ``Exception``, so that an agent's own retry loop lets it through."""

    def __init__(self, stuck_in: Sequence[str] = ()) -> None:
        #: The modules of the functions that did not return in the whole second half of the time.
        self.stuck_in = stuck_in


@contextmanager
def deadline(seconds: float, workspace: WorkspaceHandle | None) -> Iterator[Callable[[BaseException], None]]:
    """Raise ``DeadlinePassed`` in the block when time is up, or on leaving a block that outlasted it.

    The block is given a function that ends it early, with another exception. Only the main thread can be interrupted;
    in another, the block runs to its end. A command in the workspace is killed, and the files there are kept.
    """
    started, main = time.monotonic(), threading.main_thread()
    interruptible = threading.current_thread() is main
    inherited = running_frames()  # An earlier attempt may have left a thread waiting.
    stuck_in: list[str] = []
    # Plain locks and a low-level thread are used because an exception from a signal, such as Ctrl-C, can leave an
    # Event, or a Thread that is starting, locked for good.
    starting, working, signalling = threading.Lock(), threading.Lock(), threading.Lock()
    over = False
    early_ending: list[BaseException] = []

    def ending() -> BaseException:
        return early_ending[0] if early_ending else DeadlinePassed(stuck_in)

    def interrupt(number: int, frame: FrameType | None) -> None:
        if not over and not (workspace and workspace.acting_thread == main.ident):
            raise ending()

    def signal_until_over(delay: float) -> None:
        assert main.ident
        time.sleep(delay)
        while True:
            with signalling:
                if over:
                    return
                if workspace:
                    workspace.dismiss_agent(ending())
                if interruptible:
                    signal.pthread_kill(main.ident, _SIGNAL)
            time.sleep(_REPEAT_SECONDS)

    def interrupt_soon(error: BaseException) -> None:
        if not early_ending:
            early_ending.append(error)
            _thread.start_new_thread(signal_until_over, (_CLEAN_UP_SECONDS,))

    def watch() -> None:
        starting.release()
        if working.acquire(timeout=seconds / 2):
            return
        at_half_time = (running_frames() | _awaiting()) - inherited
        if working.acquire(timeout=seconds / 2):
            return
        stuck_in.extend(each.f_globals.get("__name__", "") for each in at_half_time & (running_frames() | _awaiting()))
        signal_until_over(0)

    previous = signal.signal(_SIGNAL, interrupt) if interruptible else None
    try:
        with working:
            # Python misses a Ctrl-C that comes while it hands the GIL to another thread on its way into a long wait.
            # So the block begins only when the watcher has had its turn.
            starting.acquire()
            _thread.start_new_thread(watch, ())
            starting.acquire()
            yield interrupt_soon
    finally:
        over = True
        with signalling:  # The signal would kill the process once its handler is gone.
            if interruptible:
                signal.signal(_SIGNAL, previous)
    if time.monotonic() - started > seconds:
        raise DeadlinePassed(stuck_in)


def _awaiting() -> set[FrameType]:
    """Return the frames of suspended coroutines, which are on no thread's stack and may belong to any loop."""
    frames = (
        each.cr_frame if type(each) is CoroutineType else each.ag_frame
        for each in gc.get_objects()
        if type(each) in (CoroutineType, AsyncGeneratorType)
    )
    return {frame for frame in frames if frame}
