"""This module makes private copies of a project, for sandboxes that cannot lay an overlay on it."""

import os
import shutil
import stat
import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..core.errors import InfrastructureError
from ..core.hashing import digest
from ..host import processes
from ..host.cache import WORKSPACES, cache_dir
from ..host.files import remove_tree
from .spec import sandbox_owner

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


def link_tree(
    source: Path, target: Path, *, only: Collection[str] | None = None, leaving_out: Collection[str] = ()
) -> None:
    """Add a folder's files to another, as hard links where that works, and give them to the sandboxes' user.

    Paths are relative to the two folders. No symbolic link is followed on either side.
    """
    owner = sandbox_owner()
    parents = {str(parent) for path in only or () for parent in Path(path).parents}
    pending = [(".", only is None)]
    while pending:
        path, wanted = pending.pop()
        old, new = os.path.join(source, path), os.path.join(target, path)
        mode = os.lstat(old).st_mode
        if stat.S_ISDIR(mode):
            if os.path.islink(new) or not os.path.isdir(new):
                os.mkdir(new)
                os.chmod(new, 0o755)
            for inner in (os.path.normpath(os.path.join(path, name)) for name in os.listdir(old)):
                chosen = wanted or inner in (only or ())
                if (chosen or inner in parents) and inner not in leaving_out:
                    pending.append((inner, chosen))
        elif wanted and (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            _link_or_copy(old, new)
        else:
            continue
        if owner != os.geteuid():
            os.lchown(new, owner, owner)


def _link_or_copy(old: str, new: str) -> None:
    try:
        os.link(old, new, follow_symlinks=False)
    except FileExistsError:
        raise
    except OSError:
        shutil.copy2(old, new, follow_symlinks=False)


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
