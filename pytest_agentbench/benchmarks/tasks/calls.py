"""This module calls a function of ``inside`` in a running sandbox."""

import base64
import errno
import inspect
import json
import shlex
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from ...core.errors import InfrastructureError
from ...sandbox.running import RunningSandbox
from .inside import environments

_PATIENCE_SECONDS = 600
_CANNOT_ENTER = 126
_CALLER = """\
import base64, json, sys, zlib
source, function, arguments = json.load(sys.stdin)
exec(source, module := {"__name__": "inside"})
try:
    reply = {"result": module[function](*arguments)}
except OSError as error:
    reply = {"errno": error.errno, "strerror": error.strerror, "path": str(error.filename)[:200]}
print("", base64.b64encode(zlib.compress(json.dumps(reply).encode())).decode())
"""


class Refused(Exception):
    """The agent's changes cannot be taken, through its own doing."""


def call(box: RunningSandbox, function: Callable[..., object], *arguments: object) -> Any:
    """Return the function's result. Both that and the arguments travel as JSON."""
    # The Python on the path may be in the workspace, where an agent can break it. Only its own affairs run in it.
    python = shlex.quote(f"{box.layout.venv}/bin/python")
    if function.__module__ == environments.__name__:
        python = f'"$(command -v python3 || echo {python})" -I'
    else:
        python += " -I -S"
    request = json.dumps([source_of(inspect.getfile(function)), function.__name__, arguments]).encode()
    outcome = box.run(f"{python} -c {shlex.quote(_CALLER)}", timeout=_PATIENCE_SECONDS, cwd=".", env={}, stdin=request)
    if outcome.status == _CANNOT_ENTER:
        raise Refused("the workspace can no longer be entered")
    if outcome.status:
        raise InfrastructureError(f"Cannot work on the workspace's files.\n\n{outcome.exceeded or outcome.output}")
    if "bytes left out" in outcome.output:
        raise Refused("there are too many files or tests to list")
    reply = json.loads(zlib.decompress(base64.b64decode(outcome.output.split()[-1])))
    if reply.get("errno") in (errno.ENOSPC, errno.EDQUOT, errno.EIO):
        raise InfrastructureError(f"Cannot work on the workspace's files: {reply['strerror']}. Check the disk.")
    if "errno" in reply:
        raise Refused(f"{reply['path']!r}: {reply['strerror']}")
    return reply["result"]


@cache
def source_of(file: str) -> str:
    return Path(file).read_text(encoding="utf-8")
