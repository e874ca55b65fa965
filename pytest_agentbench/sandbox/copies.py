"""This module makes private copies of a project, for sandboxes that cannot lay an overlay on it."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..core.errors import InfrastructureError
from ..core.hashing import digest
from ..host import processes
from ..host.cache import WORKSPACES, cache_dir
from ..host.files import remove_tree

# Several ``cp`` processes run at once, because one alone is limited by its processor and not by the disk.
_AT_ONCE = 4
_OWNER = "owner.pid"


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


def new_folder(parent: Path, prefix: str, label: str) -> Path:
    """Make a folder that only we may enter, and name it after the label if that is possible."""
    if not label:
        return Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).resolve()
    folder = parent / f"{prefix}{digest(label)}"
    if _is_abandoned(folder):
        remove_tree(folder)
    try:
        folder.mkdir(mode=0o700)
    except FileExistsError:
        return new_folder(parent, prefix, "")
    (folder / _OWNER).write_text(str(os.getpid()), encoding="ascii")
    return folder.resolve()


def _is_abandoned(folder: Path) -> bool:
    """Tell whether the process that made the folder has died."""
    try:
        os.kill(int((folder / _OWNER).read_text(encoding="ascii")), 0)
    except (OSError, ValueError) as error:
        return isinstance(error, ProcessLookupError)
    return False


def private_copy(project: Path | None, owner: int, label: str) -> Path:
    """Make a folder that belongs to ``owner``, copy the project into it if there is one, and return that folder.

    It is in the cache, because a repository may be larger than the memory behind /tmp. Its parent keeps other users
    out, and is what the caller must delete.
    """
    parent = cache_dir() / WORKSPACES
    parent.mkdir(parents=True, exist_ok=True)
    folder = new_folder(parent, "copy-", label) / "workspace"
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
