"""Show what the cache holds, or free its space."""

import argparse
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InfrastructureError
from ..host.cache import SETUPS, WORKSPACES, cache_dir, note_of, remove_leftover, unused
from ..host.files import retire
from ..host.text import count, printable
from ..sandbox.docker.kept_images import KeptImage, kept_images

# The cache may have been pointed at a folder that holds other things, so only these names are touched.
_KINDS = {
    "clones": r"(\w+-)?[0-9a-f]{16}\.git",
    "snapshots": r"[0-9a-f]{40}",
    WORKSPACES: r"copy-(\w{8}|[0-9a-f]{16})",
    SETUPS: r"(build|ready)-[0-9a-f]{16}-[0-9a-f]{40}",
    "venvs": r"python3[\w.+]+-[0-9a-f]{16}",
    "pythons": r"cpython-\d+\.\d+\.\d+-.+",
    "datasets": r"[a-z]+",
    "nltk_data": r"[a-z]+",
}
_REPOSITORIES = ["clones", "snapshots", WORKSPACES]
_IMAGES = "images"
_LEFTOVER = re.compile(r"\..+\.(drafts|retired)")
_DAY = 86_400


@dataclass(frozen=True)
class _CacheEntry:
    kind: str
    path: Path
    label: str
    size: int
    idle_days: float


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", dest="action")
    actions.add_parser("show", help="list the entries and their sizes (the default)")
    prune = actions.add_parser("prune", help="delete clones, snapshots and leftovers; a run remakes what it needs")
    prune.add_argument(
        "--only", action="append", choices=[*_REPOSITORIES, SETUPS, "venvs", _IMAGES], help="this kind; repeatable"
    )
    prune.add_argument("--unused-for", type=float, default=0, metavar="DAYS", help="keep what was used since")


def run(arguments: argparse.Namespace) -> int:
    if arguments.action != "prune":
        print(f"{_size(sum(map(_show, _entries())))} in {cache_dir()}")
        _show_images()
        return 0
    freed = 0
    with unused():
        for entry in _entries():
            chosen = entry.kind in (arguments.only or _REPOSITORIES) and entry.idle_days >= arguments.unused_for
            if chosen or entry.kind == "leftovers":
                (remove_leftover if entry.kind == "leftovers" else retire)(entry.path)
                note_of(entry.path).unlink(missing_ok=True)
                freed += _show(entry)
        print(f"{_size(freed)} freed in {cache_dir()}")
        if _IMAGES in (arguments.only or ()):
            _prune_images(arguments.unused_for)
    return 0


def _show_images() -> None:
    try:
        images = kept_images()
    except InfrastructureError as error:
        print(f"The images cannot be listed. {error}")
        return
    for image in images:
        _show(_image_entry(image))
    if images:
        print(f"{count(len(images), 'image')} in the Docker engine. Each size includes the layers that are shared.")


def _prune_images(unused_for: float) -> None:
    chosen = [(image, entry) for image in kept_images() if (entry := _image_entry(image)).idle_days >= unused_for]
    for image, entry in chosen:
        image.remove()
        _show(entry)
    print(f"{count(len(chosen), 'image')} removed from the Docker engine")


def _image_entry(image: KeptImage) -> _CacheEntry:
    label = f"{image.name}, from {image.origin}" if image.origin else image.name
    return _CacheEntry(_IMAGES, image.note, label, image.size, _idle_days(image.note))


def _entries() -> Iterator[_CacheEntry]:
    for kind, pattern in _KINDS.items():
        for path in sorted(filter(Path.is_dir, (cache_dir() / kind).glob("*"))):
            if re.fullmatch(pattern, path.name) or _LEFTOVER.fullmatch(path.name):
                note = note_of(path)
                label = note.read_text(encoding="utf-8") if note.exists() else path.name
                idle = _idle_days(note if note.exists() else path)
                yield _CacheEntry(
                    "leftovers" if path.name.startswith(".") else kind, path, label, _disk_use(path), idle
                )


def _idle_days(path: Path) -> float:
    return max(0, time.time() - path.stat().st_mtime) / _DAY


def _disk_use(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in [".", *names]:
            with suppress(OSError):  # A run may be deleting its workspace.
                status = os.lstat(os.path.join(parent, name))
                total += status.st_blocks * 512 // (1 if name == "." else status.st_nlink)  # Entries share files.
    return total


def _show(entry: _CacheEntry) -> int:
    used = f"used {entry.idle_days:.0f} days ago" if entry.idle_days >= 2 else "used lately"
    print(printable(f"{entry.kind:12}{_size(entry.size):>10}  {entry.label} ({used})"))
    return entry.size


def _size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
