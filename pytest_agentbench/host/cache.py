"""The cache holds costly things that are built once, and then shared by workers and runs."""

import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import filelock
import platformdirs

from ..core.errors import InfrastructureError
from .files import ignore_in_git, remove_tree, write_json, write_text

T = TypeVar("T")

#: A progress callback shows the user one line about slow work. An indented line is a step of that work, which a
#: terminal shows only until the next.
Progress = Callable[[str], None]
#: This folder holds the workspaces that are copies. Each lasts for one attempt.
WORKSPACES = "workspaces"
#: This folder holds what the ``setup`` of tasks has built.
SETUPS = "setups"
_FOLDERS = [
    WORKSPACES,
    SETUPS,
    "clones",
    "snapshots",
    "venvs",
    "pythons",
    "datasets",
    "nltk_data",
    "references",
    "durations",
    "images",
    "revisions",
]


def cache_dir() -> Path:
    chosen = os.environ.get("AGENTBENCH_CACHE")
    return Path(chosen).expanduser().resolve() if chosen else platformdirs.user_cache_path("agentbench")


@contextmanager
def in_use() -> Iterator[None]:
    """Keep the cache from being pruned. If no other run is using it, first delete the copies that killed runs left."""
    with ExitStack() as stack:
        with suppress(OSError):  # A read-only cache cannot be pruned either.
            lock = stack.enter_context(_create_cache().open("a"))
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                for copy in (cache_dir() / WORKSPACES).glob("copy-*"):
                    remove_tree(copy)
            fcntl.flock(lock, fcntl.LOCK_SH)
        yield


@contextmanager
def unused() -> Iterator[None]:
    """Keep runs from starting during the block. Raise InfrastructureError if one is already going on."""
    with _create_cache().open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InfrastructureError(f"A run is using the cache {cache_dir()}. Wait for it to end.") from None
        yield


def note_use(entry: Path, label: str) -> None:
    """Write a note beside an entry that says what it is. The note's modification time records the entry's last use."""
    with suppress(OSError):
        write_text(note_of(entry), label)


def note_of(entry: Path) -> Path:
    return _beside(entry, "note")


@contextmanager
def locked(target: Path) -> Iterator[None]:
    """Hold the lock on an entry of the cache. The system frees it if the holder dies."""
    lock = filelock.FileLock(_beside(target, "lock"))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_relative_to(cache_dir()):
            _create_cache()
        lock.acquire()
    except OSError as error:
        raise InfrastructureError(
            f"Cannot write to the cache: {error}. Point AGENTBENCH_CACHE at a writable folder."
        ) from None
    try:
        yield
    finally:
        lock.release()


def remembered(path: Path, compute: Callable[[], T], still_holds: Callable[[T], bool]) -> T:
    """Return the JSON data in a file of the cache if ``still_holds`` accepts it, or else compute and store it.

    The file only saves time, so this also works with a cache that is full or read-only.
    """
    with ExitStack() as stack:
        with suppress(InfrastructureError):
            stack.enter_context(locked(path))
        with suppress(OSError, ValueError, KeyError, TypeError):
            known: T = json.loads(path.read_bytes())
            if still_holds(known):
                return known
        value = compute()
        with suppress(OSError):
            write_json(path, value)
        return value


def build_once(target: Path, build: Callable[[Path], None]) -> Path:
    """Return the folder ``target``, calling ``build`` on an empty folder first if it does not exist.

    The folder appears by rename, so it is whole or absent. Callers that waited for a build that
    failed share its error instead of each repeating it.
    """
    if target.exists():
        return target
    failure = _beside(target, "failed")
    known_failure = _identity(failure)
    with locked(target):
        if target.exists():
            return target
        if _identity(failure) not in (None, known_failure):
            raise InfrastructureError(failure.read_text(encoding="utf-8"))
        drafts = _beside(target, "drafts")
        shutil.rmtree(drafts, ignore_errors=True)
        try:
            drafts.mkdir(exist_ok=True)
            # Each draft gets a new name, because a killed builder's child may still be writing to the old one.
            draft = Path(tempfile.mkdtemp(dir=drafts))
            draft.chmod(0o755)
            build(draft)
            draft.rename(target)
            failure.unlink(missing_ok=True)
        except InfrastructureError as error:
            with suppress(OSError):  # The failure may be a full disk.
                write_text(failure, str(error))
            raise
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
    return target


def remove_leftover(folder: Path) -> None:
    """Delete what a killed build or deletion left. If the build is still going on, wait for it first."""
    if folder.suffix == ".drafts":
        with locked(folder.with_name(folder.stem.removeprefix("."))):
            remove_tree(folder)
    else:
        remove_tree(folder)


def _create_cache() -> Path:
    """Create the cache, make git ignore it, and return its marker file.

    The marker tells plain pytest not to collect from the cache, and runs hold their lock on it.
    """
    cache = cache_dir()
    cache.mkdir(parents=True, exist_ok=True)
    marker = cache / ".in-use"
    if not marker.exists():
        marker.touch()
    if not (cache / ".gitignore").exists():
        # The cache may have been pointed at a folder that holds other things.
        others = {path.name for path in cache.iterdir() if path.suffix != ".tmp"} - {marker.name, *_FOLDERS}
        for folder in [cache / name for name in _FOLDERS] if others else [cache]:
            ignore_in_git(folder)
    return marker


def _beside(target: Path, purpose: str) -> Path:
    return target.with_name(f".{target.name}.{purpose}")


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
