"""This module provides the image that a sandbox is based on, and pulls it if the engine lacks it."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...core.errors import InfrastructureError
from ...core.hashing import digest
from ...host.cache import Progress, cache_dir, locked
from .engine import engine_faults, find_image
from .kept_images import note_image
from .leftovers import LABEL

if TYPE_CHECKING:
    from docker import APIClient

NAME_ANOTHER = "name another image with --agentbench-image"
_REMEDY = f"Check its name, the network and `docker login`, or {NAME_ANOTHER}"
_REPORT_SECONDS = 5


@dataclass(frozen=True)
class BaseImage:
    id: str
    #: These are the variables that the image's own ENV lines set.
    env: dict[str, str]
    #: Containers must ask for this platform, because the engine may keep several under one name.
    platform: str | None = None


def provide_base(api: "APIClient", name: str, architecture: str | None, progress: Progress) -> BaseImage:
    """Return the image of this name, for the given architecture if the registry has that, and else as it is.

    Pulling another architecture does not change what the name means in the user's engine.
    """
    with locked(cache_dir() / "images" / digest(name)):
        if is_new := (found := find_image(api, name)) is None:
            pull(api, name, None, progress, _REMEDY)
            found = find_image(api, name)
        if found is None:
            raise InfrastructureError(f"The engine has no image {name} even after a pull. Pull it, or {NAME_ANOTHER}.")
        note_image(name, found["Id"], is_new=is_new)
        platform = None
        if architecture not in (None, found["Architecture"]):
            foreign = f"{LABEL}:{architecture}-{digest(name)}"
            if not find_image(api, foreign):
                _pull_beside(api, name, found["Id"], foreign, f"linux/{architecture}", progress)
            if other := find_image(api, foreign):
                found, platform = other, f"linux/{architecture}"
                note_image(foreign, other["Id"], is_new=True)
    env = dict(line.partition("=")[::2] for line in (found.get("Config") or {}).get("Env") or [])
    return BaseImage(found["Id"], env, platform)


def _pull_beside(api: "APIClient", name: str, native: str, foreign: str, platform: str, progress: Progress) -> None:
    """Pull the image for another platform, tag it as ``foreign``, and point ``name`` back at the native image."""
    from docker.utils import parse_repository_tag

    try:
        pull(api, name, platform, progress, _REMEDY)
    except InfrastructureError as error:
        progress(f"{error}\nThe image at hand is tried instead.")
        return
    with engine_faults():
        api.tag(name, *parse_repository_tag(foreign))
    with suppress(InfrastructureError), engine_faults():  # A name with a digest cannot be moved.
        api.tag(native, *parse_repository_tag(name))


def pull(api: "APIClient", name: str, platform: str | None, progress: Progress, remedy: str) -> None:
    progress(f"Pulling the image {name}{f' for {platform}' if platform else ''}. This happens once.")
    layers: dict[str, int] = {}
    reported = time.monotonic()
    try:
        with engine_faults():
            for event in api.pull(name, stream=True, decode=True, platform=platform):
                if "error" in event:
                    raise InfrastructureError(event["error"])
                if event.get("status") == "Downloading":
                    layers[event["id"]] = event.get("progressDetail", {}).get("current", 0)
                if time.monotonic() - reported >= _REPORT_SECONDS:
                    progress(f"  {sum(layers.values()) / 1e6:,.0f} MB so far")
                    reported = time.monotonic()
    except InfrastructureError as error:
        raise InfrastructureError(f"Cannot pull the image {name}. {remedy}.\n{error}") from None
