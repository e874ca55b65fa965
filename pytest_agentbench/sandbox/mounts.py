"""This module defines the paths inside an isolating sandbox, and decides which of the host's paths it shows."""

from collections.abc import Collection, Iterator
from pathlib import Path

USER_ID = 1000
WORKSPACE = "/workspace"
HOME = "/home/agent"
SCRATCH = [WORKSPACE, HOME, "/tmp", "/dev/shm"]
PROVIDED = "/opt/agentbench"
VENV = f"{PROVIDED}/venv"
#: Git distrusts another user's repository, unless it has these variables.
TRUSTING_GIT = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*"}
_SYSTEM = [Path(folder) for folder in ("/usr", "/bin", "/sbin", "/lib", "/lib64")]


def in_system(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _SYSTEM) and not path.is_relative_to("/usr/src")


def data_folder(variable: str) -> str:
    return f"{PROVIDED}/{variable.lower()}"


def mounts_and_masks(
    shown: Collection[Path], private: Collection[Path], system: Collection[Path] = ()
) -> Iterator[tuple[Path, bool]]:
    """Yield each path to mount with True, and each path to cover with False, outermost first.

    The ``system`` folders are visible already. The order matters, because a private folder may lie inside one that is
    shown, and may itself hold another that is shown.
    """
    visible = dict.fromkeys(system, True)
    for path in sorted({*shown, *private}):
        exposed = next((visible[folder] for folder in path.parents if folder in visible), False)
        if path in shown or (exposed and path.exists()):
            visible[path] = path in shown
            yield path, path in shown
