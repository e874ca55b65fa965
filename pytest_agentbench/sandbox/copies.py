"""This module makes private copies of a project, for sandboxes that cannot lay an overlay on it."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..core.errors import InfrastructureError
from ..host import processes
from ..host.cache import WORKSPACES, cache_dir
from ..host.files import remove_tree

# Several ``cp`` processes run at once, because one alone is limited by its processor and not by the disk.
_AT_ONCE = 4


def copy_project(project: Path, target: Path) -> None:
    """Copy the project's files into an existing folder.

    This uses ``cp``, which is several times faster than Python and shares blocks where it can.
    """

    def copy(sources: list[Path]) -> None:
        done = processes.run(["cp", "-a", *sources, target])
        if done.returncode:
            said = done.stderr.decode(errors="replace").partition("\n")[0]
            raise InfrastructureError(
                f"Cannot copy the repository into a workspace ({said}). Check the free disk space."
            )

    entries = sorted(project.iterdir())
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        list(threads.map(copy, [entries[start::_AT_ONCE] for start in range(min(_AT_ONCE, len(entries)))]))


def private_copy(project: Path | None, owner: int) -> Path:
    """Make a folder that belongs to ``owner``, copy the project into it if there is one, and return that folder.

    It is in the cache, because a repository may be larger than the memory behind /tmp. Its parent keeps other users
    out, and is what the caller must delete.
    """
    parent = cache_dir() / WORKSPACES
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="copy-", dir=parent), "workspace").resolve()
    try:
        folder.mkdir()
        if project:
            copy_project(project, folder)
        if owner != os.geteuid():
            os.chown(folder, owner, owner)
            if project and project.stat().st_uid != owner:
                processes.run(["chown", "-Rh", f"{owner}:{owner}", folder]).check_returncode()
    except BaseException:
        remove_tree(folder.parent)
        raise
    return folder
