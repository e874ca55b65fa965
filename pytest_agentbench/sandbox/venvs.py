"""Python environments: what is asked of a sandbox, and what it provides."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..host.text import count

#: What tasks and agents expect of the system.
PROGRAMS = ["bash", "git", "pkill", "ps", "unzip", "zip"]


@dataclass(frozen=True)
class Recipe:
    #: Every package, pinned.
    packages: Sequence[str] = ()
    #: A series such as ``3.10``; None takes the Python at hand.
    python: str | None = None
    #: Modules to import at the end of the build. What they cache in the home folder is kept.
    warm_up: Sequence[str] = ()
    #: The processor that the packages need, such as ``amd64``, for a sandbox that can choose.
    architecture: str | None = None

    def announcement(self, where: str) -> str:
        packages = count(len(self.packages), "package")
        return f"Building an environment of {packages} {where}. This happens once, and may take a few minutes."


@dataclass(frozen=True)
class Venv:
    """Built once, and never written to again. Its folder ``home``, if any, is what the home folder starts with."""

    #: As a user would look for it to delete it. Another recipe or Python gives another name.
    name: str
    #: Of ``PROGRAMS`` and Tk.
    lacks: Sequence[str]
