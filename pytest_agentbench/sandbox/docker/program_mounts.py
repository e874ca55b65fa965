"""This module shows a container the files of an agent's program."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..mounts import mounts_and_masks
from .engine import is_podman

if TYPE_CHECKING:
    from docker import APIClient


def program_mounts(
    api: "APIClient", programs: Collection[Path], private: Collection[Path]
) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """Return read-only mounts for the programs, and the empty file systems that cover private folders inside them."""
    mounts, covers = [], {}
    for path, shown in mounts_and_masks(programs, private):
        if shown or not path.is_dir():
            source = str(path.resolve()) if shown else os.devnull
            mounts.append({"Type": "bind", "Source": source, "Target": str(path), "ReadOnly": True})
        else:  # Unless told otherwise, podman copies in what a tmpfs covers.
            covers[str(path)] = "notmpcopyup,mode=755" if is_podman(api) else "mode=755"
    return mounts, covers
