"""The cache has a note for each image that we pulled or made, so that ``agentbench cache`` can list and remove it.

An image that the user already had gets no note, and so is never removed.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...core.hashing import digest
from ...host.cache import cache_dir
from ...host.files import write_text


def note_image(name: str, *, is_new: bool) -> None:
    """Note that an image was used. The note's modification time records the last use."""
    note = cache_dir() / "images" / f"{digest(name)}.image"
    if is_new or note.exists():
        with suppress(OSError):
            write_text(note, name)


def noted_images() -> Iterator[tuple[str, Path]]:
    """Yield the name of each image, with its note."""
    for note in (cache_dir() / "images").glob("*.image"):
        yield note.read_text(encoding="utf-8"), note
