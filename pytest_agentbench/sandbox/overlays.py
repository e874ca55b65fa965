"""An overlay is a writable view of a project that copies nothing, and keeps its changes in memory.

An overlay can rename one of the project's folders only if it is mounted with ``redirect_dir``. The kernel grants that
to root alone and never in a user namespace, so bubblewrap's own overlays will not do, and other users get copies.
"""

import os
from functools import cache
from pathlib import Path

from .spec import NOBODY, SYSTEM_PATH

_LONGEST_REDIRECT = Path("/sys/module/overlay/parameters/redirect_max")
# PATH is set in a subshell so that it does not reach the sandbox, which has a PATH of its own.
_MOUNT = f"""set -e
(
  PATH={SYSTEM_PATH}
  mkdir /tmp/changes
  mount -n -t tmpfs -o "size=$2,mode=755" changes /tmp/changes
  install -d -o {NOBODY} -g {NOBODY} /tmp/changes/upper /tmp/changes/work
  layers="lowerdir=$1,upperdir=/tmp/changes/upper,workdir=/tmp/changes/work"
  mount -n -t overlay -o "$layers,redirect_dir=on,nosuid,nodev" overlay "$1"
)
shift 2
exec "$@"
"""


def mounting_overlay(folder: Path, size: int) -> list[str]:
    """Return a command prefix that covers the folder with an overlay, with room for ``size`` bytes of changes.

    Root must run it, in a mount namespace that has a /tmp of its own.
    """
    return ["/bin/sh", "-c", _MOUNT, "sh", str(folder), str(size)]


@cache
def can_rename_every_folder(project: Path) -> bool:
    """Tell whether every folder of the project could be renamed in an overlay.

    An overlay remembers where a moved folder came from, and refuses the move if that path is too long.
    """
    try:
        longest = int(_LONGEST_REDIRECT.read_text(encoding="ascii"))
    except OSError:
        longest = 256  # This is the kernel's default.
    root = os.fsencode(project)
    return all(len(folder) - len(root) <= longest for folder, _, _ in os.walk(root))
