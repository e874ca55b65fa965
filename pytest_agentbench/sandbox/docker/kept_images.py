"""The cache has a note for each image that we pulled or made, so that ``agentbench cache`` can remove it.

An image that the user already had gets no note, and so is never removed.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...core.hashing import digest
from ...host.cache import cache_dir
from ...host.files import write_text
from .engine import connect, engine_faults, find_image
from .leftovers import LABEL


@dataclass(frozen=True)
class KeptImage:
    name: str
    #: The image or the folder from which it was made, if its name does not say.
    origin: str
    #: This counts the layers that it shares with other images too.
    size: int
    #: Its modification time records the last use.
    note: Path

    def remove(self) -> None:
        with connect() as api, engine_faults():
            api.remove_image(self.name)
        self.note.unlink()


def note_image(name: str, image_id: str, *, is_new: bool, origin: str = "") -> None:
    """Note that an image was used."""
    note = _note(name, image_id)
    if is_new or note.exists():
        with suppress(OSError):
            write_text(note, f"{name}\n{origin}")


def kept_images() -> list[KeptImage]:
    """Return the noted images that the engine has. One that was made from another comes before it."""
    if not (notes := sorted((cache_dir() / "images").glob("*.image"))):
        return []
    kept = []
    with connect() as api:
        for note in notes:
            name, _, origin = note.read_text(encoding="utf-8").partition("\n")
            # Since then, the user may have given the name to an image of their own.
            if (found := find_image(api, name)) and note == _note(name, found["Id"]):
                kept.append(KeptImage(name, origin, found["Size"], note))
    return sorted(kept, key=lambda image: (not image.name.startswith(f"{LABEL}:setup-"), image.name))


def _note(name: str, image_id: str) -> Path:
    return cache_dir() / "images" / f"{digest(name, image_id)}.image"
