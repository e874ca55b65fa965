"""This module derives images from others and keeps them. Each is a saved container that ran ``image_setup.py``."""

import json
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import InfrastructureError
from ...core.hashing import digest
from ...host.cache import Progress, build_once, cache_dir
from ..downloads import download_variables
from ..mounts import PROVIDED
from ..venvs import PROGRAMS
from .archives import packed
from .container import Container
from .engine import engine_faults, find_image
from .kept_images import note_image
from .leftovers import LABEL
from .log import BoundedLog

if TYPE_CHECKING:
    from docker import APIClient

# The script's text is part of each image's name. Any edit to it, even of a comment, makes users build them all again.
_SETUP_SCRIPT = Path(__file__).with_name("image_setup.py")
_FACTS = f"{LABEL}.facts"
# This folder is deleted before the image is saved.
_SCRATCH = f"{PROVIDED}/setup"
_LONGEST_SECONDS = 7200
_MAIN_STEPS = (b"Resolved", b"Downloading", b"Prepared", b"Installed", b"Bytecode", b"Fetched")
# These may name a path of the host's, which is then copied in.
_PATH_SETTINGS = ["SSL_CERT_FILE", "UV_FIND_LINKS"]


@dataclass(frozen=True)
class Layer:
    """A layer describes what a derived image adds to its parent."""

    purpose: str
    #: Each key names a function of ``image_setup.py`` to call, and its value holds the arguments.
    steps: Mapping[str, Sequence[object]] = field(default_factory=dict)
    #: These folders of the host are copied in. Each key is the path in the image.
    folders: Mapping[str, Path] = field(default_factory=dict)
    #: Only a layer that downloads has an announcement, and only such a layer gets the network.
    announcement: str | None = None

    def image_name(self, parent: str, platform: str | None) -> str:
        listing = [
            [target, sorted((str(path.relative_to(folder)), path.lstat().st_size) for path in folder.rglob("*"))]
            for target, folder in self.folders.items()
        ]
        key = digest(parent, platform, dict(self.steps), listing, _SETUP_SCRIPT.read_text(encoding="utf-8"))
        return f"{LABEL}:{self.purpose}-{key}"


@dataclass(frozen=True)
class DerivedImage:
    name: str
    id: str
    python: str
    lacks: list[str]


def derive(api: "APIClient", parent: str, platform: str | None, layer: Layer, progress: Progress) -> DerivedImage:
    """Return the image that adds this layer to ``parent``, and build it if the engine does not have it.

    The first line of an error's message gives the cause.
    """
    name = layer.image_name(parent, platform)

    def build(_: Path) -> None:
        if not find_image(api, name):
            _make(api, parent, platform, layer, name, progress)

    # The folder only makes workers take turns and share a failure. The engine knows what exists.
    turn = cache_dir() / "images" / name.partition(":")[2]
    while not (found := find_image(api, name)):
        with suppress(OSError):
            turn.rmdir()
        build_once(turn, build)
    note_image(name, found["Id"], is_new=True)
    python, *lacks = found["Config"]["Labels"][_FACTS].split(",")
    return DerivedImage(name, found["Id"], python, lacks)


def _make(api: "APIClient", parent: str, platform: str | None, layer: Layer, name: str, progress: Progress) -> None:
    env, files = _download_settings() if layer.announcement else ({}, {})
    # These go over standard input, because a container's settings are saved in the image and an index's address may
    # hold a password.
    order = {"steps": dict(layer.steps), "env": env, "scratch": _SCRATCH, "programs": PROGRAMS}
    argv = ["python3", "-I", "-c", _SETUP_SCRIPT.read_text(encoding="utf-8")]
    host = {} if layer.announcement else {"network_mode": "none"}
    if layer.announcement:
        progress(layer.announcement)
    with closing(
        Container(api, parent, argv, "layer", host, user="0:0", working_dir="/", platform=platform)
    ) as container:
        if files := {**files, **layer.folders}:
            with packed(files) as archive:
                container.put("/", archive)
        try:
            container.start()
        except InfrastructureError as error:
            raise InfrastructureError(f"python3 does not start in it\n\n{error}") from None
        with suppress(OSError):  # If it has ended, its output says why.
            container.send(json.dumps(order).encode() + b"\n")
        *lines, last = _follow(container, progress).splitlines() or [""]
        if status := container.wait():
            raise InfrastructureError("\n".join([last or f"Python exited with status {status}", "", *lines[-25:]]))
        if layer.announcement:
            progress("  Saving the image")
        repository, _, tag = name.partition(":")
        with engine_faults():
            api.commit(container.id, repository, tag, changes=f"LABEL {_FACTS}={json.dumps(last)}")
    if not find_image(api, name):
        raise InfrastructureError(f"the engine did not keep the image {name}")


def _follow(container: Container, progress: Progress) -> str:
    """Show the main steps of a container's output as progress, and return the output when it ends."""
    log, expired, partial = BoundedLog(), threading.Event(), b""
    for data in container.output_within(_LONGEST_SECONDS, expired):
        log.add(data)
        *lines, partial = (partial[:1000] + data).split(b"\n")
        for line in lines:
            if line.startswith(_MAIN_STEPS):
                progress(f"  {line.decode(errors='replace')}")
    if expired.is_set():
        raise InfrastructureError(f"it took more than {_LONGEST_SECONDS} s\n\n{str(log)[-2000:]}")
    return str(log).strip()


def _download_settings() -> tuple[dict[str, str], dict[str, Path]]:
    """Return the user's settings for indexes, proxies and certificates, and the files that those name."""
    env, files = download_variables(_PATH_SETTINGS), {}
    for name in _PATH_SETTINGS:
        if os.path.exists(source := env.get(name, "")):
            files[f"{_SCRATCH}/{name}"] = Path(source)
            env = {each: f"{_SCRATCH}/{name}" if value == source else value for each, value in env.items()}
    return env, files
