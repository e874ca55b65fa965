"""Describing an exception to the user."""

import traceback
from pathlib import Path

from ..core.errors import AttemptFailed, InfrastructureError, InputError
from ..host.secrets import redact
from ..host.text import shorten

_OURS = str(Path(__file__).parent.parent)
_PLUMBING = ("/_pytest/", "/pluggy/", "/contextlib.py", "/asyncio/")


def describe(error: BaseException) -> str:
    """Give one line, and then the user's frames. The values of variables are left out, since they may be keys."""
    if isinstance(error, AttemptFailed | InfrastructureError | InputError):
        return redact(str(error))
    trace = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in trace.stack if not any(part in frame.filename for part in _PLUMBING)]
    trace.stack[:] = [frame for frame in frames if not frame.filename.startswith(_OURS)] or frames
    message = redact(str(trace)).strip().partition("\n")[0]
    first_line = f"{type(error).__name__}: {shorten(message, 300)}" if message else type(error).__name__
    return f"{first_line}\n\n{shorten(redact(''.join(trace.format())), 20_000).rstrip()}"
