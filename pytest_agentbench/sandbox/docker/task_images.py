"""This module provides the image that a task names or describes: it pulls or builds it once, for all workers."""

import hashlib
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.errors import InfrastructureError
from ...core.hashing import digest
from ...host.cache import Progress, cache_dir, locked
from ...host.text import count
from .base_images import pull
from .engine import engine_faults, find_image
from .images import build
from .kept_images import note_image
from .leftovers import LABEL

if TYPE_CHECKING:
    from docker import APIClient

_IMPLIED_PREFIXES = ("docker.io/", "library/", "localhost/")


@dataclass(frozen=True)
class TaskImage:
    #: The image of this name is pulled, if the engine lacks it.
    name: str | None = None
    #: Without a name, the Dockerfile in this folder is built, with the network.
    context: Path | None = None
    platform: str | None = None
    #: The seconds for the build, and for ``setup``.
    timeout: float = 600
    #: This shell script runs once on top of the image, as root and offline, and its result is kept as another image.
    setup: str = ""

    @property
    def origin(self) -> str:
        return self.name or str(self.context)


@dataclass(frozen=True)
class ReadyImage:
    id: str
    #: The id of the image before ``setup``. The settings below are that image's too.
    source_id: str
    platform: str | None
    user: str
    workdir: str
    entrypoint: tuple[str, ...]


def provide_image(api: "APIClient", image: TaskImage, progress: Progress) -> ReadyImage:
    """Return the image as it is before its ``setup``."""
    name = _name_of(image)

    def make() -> None:
        if image.name:
            pull(api, name, image.platform, progress, "Check its name, the network and `docker login`")
            return
        progress(f"Building the image of {image.context}. This happens once, and uses the network.")
        with engine_faults():
            log, failure = build(api, {"path": str(image.context)}, name, "task", image.timeout)
        if failure is not None:
            raise InfrastructureError(f"Cannot build the image of {image.context}.\n\n{str(log)[-3000:]}{failure}")

    made = _made_once(api, name, make, "" if image.name else image.origin)
    made_id, config = made["Id"], made.get("Config") or {}
    entrypoint = tuple(config.get("Entrypoint") or ())
    return ReadyImage(
        made_id, made_id, image.platform, config.get("User") or "", config.get("WorkingDir") or "/", entrypoint
    )


def with_setup(api: "APIClient", source: ReadyImage, image: TaskImage, make: Callable[[str], None]) -> ReadyImage:
    """Return the image after its ``setup``. If the engine lacks that, ``make`` must save it under the given name."""
    name = f"{LABEL}:setup-{digest(source.id, image.setup)}"
    return replace(source, id=_made_once(api, name, lambda: make(name), image.origin)["Id"])


def _made_once(api: "APIClient", name: str, make: Callable[[], None], origin: str) -> dict[str, Any]:
    """Return the engine's record of the image. If the engine lacks it, one worker makes it while the others wait."""
    with locked(cache_dir() / "images" / digest(name)):
        if is_new := (found := find_image(api, name)) is None:
            make()
            found = find_image(api, name)
        if found is None:
            raise InfrastructureError(f"The Docker engine did not keep the image {name}.")
        note_image(name, found["Id"], is_new=is_new, origin=origin)
    return found


def missing_note(api: "APIClient", images: Collection[TaskImage]) -> list[str]:
    """Say how many of these images must be pulled or built, if any must."""
    with engine_faults():
        listed = [(each.get("RepoTags") or []) + (each.get("RepoDigests") or []) for each in api.images()]
    present = {_full_name(name) for names in listed for name in names}
    wanted = {_full_name(_name_of(image)) for image in images}
    if not (missing := len(wanted - present)):
        return []
    return [
        f"The engine lacks {missing:,} of the selected tasks' {count(len(wanted), 'image')}. Each is pulled or built "
        "when its task comes up, and may take gigabytes. `agentbench cache prune --only=images` removes them."
    ]


def _name_of(image: TaskImage) -> str:
    return image.name or f"{LABEL}:task-{_content_hash(image)}"


def _full_name(name: str) -> str:
    for prefix in _IMPLIED_PREFIXES:
        name = name.removeprefix(prefix)
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def _content_hash(image: TaskImage) -> str:
    assert image.context
    entries = []
    try:
        for path in sorted(image.context.rglob("*")):
            content = os.readlink(path) if path.is_symlink() else ""
            if not content and path.is_file():
                content = hashlib.sha256(path.read_bytes()).hexdigest()
            entries.append([str(path.relative_to(image.context)), path.lstat().st_mode, content])
    except OSError as error:
        raise InfrastructureError(f"Cannot read the files for the image of {image.context} ({error}).") from None
    return digest(entries)
