"""Finds the commit that an agent is run from."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import InfrastructureError
from ..host.git import git_text
from ..results.manifest import Revision


def revision_of(sources: Sequence[Path], otherwise: Path) -> Revision | None:
    """Describe the repository that holds the agent's first source, or else a folder. Return None if there is none.

    The tree is dirty if a tracked file has changed, or if a source is untracked. Other untracked files are mostly the
    products of runs.
    """
    folder = sources[0].parent if sources else otherwise

    def ask(*arguments: str | Path) -> str:
        return git_text(folder, "--no-optional-locks", "--literal-pathspecs", *arguments, users_repository=True)

    try:
        top, _, commit = ask("rev-parse", "--show-toplevel", "HEAD").rpartition("\n")
        inside = [path for path in map(os.path.realpath, sources) if Path(path).is_relative_to(top)]
        untracked = (
            ask("ls-files", "--others", "--exclude-standard", "--exclude=*.pyc", "--", *inside) if inside else ""
        )
        return {"commit": commit, "dirty": bool(untracked or ask("status", "--porcelain", "--untracked-files=no"))}
    except (InfrastructureError, OSError):
        return None
