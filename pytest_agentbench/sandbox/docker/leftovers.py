"""This module labels the containers and images that we make, and removes those that a dead process left."""

import os
import platform
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.hashing import digest

if TYPE_CHECKING:
    from docker import APIClient

#: The value of this label says what the container or image is for.
LABEL = "pytest-agentbench"
#: Images with this purpose are removed after one use. All others are kept.
BUILD = "build"
_OWNER = f"{LABEL}.owner"
_ABANDONED_SECONDS = 86_400


def labels(purpose: str) -> dict[str, str]:
    return {LABEL: purpose, _OWNER: f"{_process_table()}:{os.getpid()}"}


def sweep(api: "APIClient") -> None:
    """Remove the containers and the single-use images that their owners have abandoned."""
    from docker.errors import APIError

    for container in api.containers(all=True, filters={"label": LABEL}):
        if _abandoned(container):
            remove_container(api, container["Id"])
    for image in api.images(filters={"label": f"{LABEL}={BUILD}"}):
        if _abandoned(image):
            with suppress(APIError):  # Another worker may be sweeping too.
                api.remove_image(image["Id"], force=True, noprune=True)


def remove_container(api: "APIClient", container: str) -> None:
    """Remove a container with its volumes. Errors are ignored, since one that has ended may be removing itself."""
    from docker.errors import APIError

    with suppress(APIError):
        api.kill(container)  # Without this, podman would wait ten seconds for the container to stop.
    with suppress(APIError):
        api.remove_container(container, v=True, force=True)


def _abandoned(thing: Mapping[str, Any]) -> bool:
    table, _, pid = (thing.get("Labels") or {}).get(_OWNER, "").partition(":")
    if table != _process_table() or not pid.isdigit():
        # We cannot see whether the owner is alive, so only what is old and not running counts as abandoned.
        return bool(thing.get("State") != "running" and time.time() - thing["Created"] > _ABANDONED_SECONDS)
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _process_table() -> str:
    """Return a key that is the same for all processes that see each other's ids.

    A process id alone is not enough, because several machines or CI jobs may share an engine.
    """
    parts = [platform.node()]
    with suppress(OSError):
        parts += [os.readlink("/proc/self/ns/pid"), Path("/proc/sys/kernel/random/boot_id").read_text()]
    return digest(parts)
