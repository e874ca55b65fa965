"""This package runs untrusted code. It holds the sandboxes, and builds the Python environments inside them."""

from collections.abc import Sequence
from pathlib import Path

from ..core.errors import InputError, suggest
from ..host.cache import cache_dir
from .bwrap import Bubblewrap
from .docker import Docker
from .local import Local
from .spec import Sandbox


def hidden_paths(private: Sequence[Path]) -> list[Path]:
    return [Path(__file__).parent.parent, cache_dir(), Path.home(), Path.cwd(), *private]


def choose_sandbox(name: str, private: Sequence[Path] = (), image: str | None = None) -> Sandbox:
    """Return the sandbox of this name, after checking that it works on this machine.

    ``auto`` takes the first working sandbox that isolates.
    """
    hidden = hidden_paths(private)
    sandboxes: list[Sandbox] = [Bubblewrap(hidden), Docker(hidden, image), Local()]
    candidates = [box for box in sandboxes if box.name == name or (name == "auto" and not box.warning)]
    if not candidates:
        names = ["auto", *(box.name for box in sandboxes)]
        raise InputError(f"There is no sandbox {name!r}.{suggest(name, names)} Choose from: {', '.join(names)}.")
    problems = []
    for sandbox in candidates:
        problem = sandbox.problem()
        if problem is None:
            return sandbox
        problems.append(problem)
    raise InputError(
        f"No working sandbox. {' '.join(problems)}\n"
        "For code that you trust, such as the samples, --agentbench-sandbox=local runs without isolation."
    )
