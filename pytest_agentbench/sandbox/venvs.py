"""A ``Recipe`` asks a sandbox for a Python environment, and a ``Venv`` describes the one that it built."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..host.text import count

#: Tasks and agents expect these programs to be installed.
PROGRAMS = ["bash", "git", "pkill", "ps", "unzip", "zip"]


@dataclass(frozen=True)
class Recipe:
    #: These are the requirements to install.
    packages: Sequence[str] = ()
    #: This is a series such as ``3.10``. None takes whichever Python the sandbox has.
    python: str | None = None
    #: These modules are imported at the end of the build, and what they cache in the home folder is kept.
    warm_up: Sequence[str] = ()
    #: The packages need this processor, such as ``amd64``. Only a sandbox that can choose one uses it.
    architecture: str | None = None

    def announcement(self, where: str) -> str:
        packages = count(len(self.packages), "package")
        return f"Building an environment of {packages} {where}. This happens once, and may take a few minutes."


@dataclass(frozen=True)
class Venv:
    """An environment is built once, and never written to again.

    If it has a folder ``home``, the sandbox's home folder starts as a copy of that.
    """

    #: This tells a user which folder or image to delete. Another recipe or Python gives another name.
    name: str
    #: This lists which of ``PROGRAMS`` and Tk are not installed.
    lacks: Sequence[str]
