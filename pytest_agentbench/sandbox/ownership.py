"""This module lets root and a sandbox's user both work in one folder of the host."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def share_with(user: int, folder: Path) -> None:
    """Give the sandbox's user whatever root has made in the folder. For any other user there is nothing to do.

    Git refuses a repository that belongs to somebody else. So each ``.git`` and the folder around it go to root, and
    the sandbox writes to them through their group. Every step goes through an open folder, and follows no link.
    """
    if os.geteuid() != 0:
        return
    with suppress(RecursionError):
        for path, folders, files, fd in os.fwalk(folder):
            with suppress(OSError):  # The agent's own tools may be deleting files meanwhile.
                if ".git" in folders or os.path.basename(path) == ".git":
                    _share_through_group(fd, user)
                elif os.fstat(fd).st_uid != user:
                    os.fchown(fd, user, user)
            for name in files:
                with suppress(OSError):
                    file = os.stat(name, dir_fd=fd, follow_symlinks=False)
                    # A file with a second name may be one of the host's own, as uv and `git clone` link theirs.
                    if file.st_uid != user and file.st_nlink == 1:
                        os.chown(name, user, user, dir_fd=fd, follow_symlinks=False)


def _share_through_group(fd: int, group: int) -> None:
    folder = os.fstat(fd)
    if (folder.st_uid, folder.st_gid, folder.st_mode & stat.S_IRWXG) != (0, group, stat.S_IRWXG):
        os.fchown(fd, 0, group)
        os.fchmod(fd, 0o775)
