"""Replacing the files that a step writes without losing what the user has edited in them."""

import hashlib
import sys
from itertools import count
from pathlib import Path

from ..host.files import write_text
from ..host.text import printable


def replace_output(path: Path, text: str | None) -> None:
    """Write the file, or delete it for None. If it is not as we last wrote it, it is first moved aside."""
    note = path.with_name(f".{path.stem}.sha256")
    new = None if text is None else _checksum(text.encode())
    ours = note.read_text(encoding="ascii") if note.exists() else None
    if path.is_file() and _checksum(path.read_bytes()) not in (ours, new):
        names = (path.with_name(f"{path.name}.edited-{number}") for number in count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        print(printable(f"{path} may have been edited, so it is kept as {kept}."), file=sys.stderr)
    if text is None or new is None:
        path.unlink(missing_ok=True)
        note.unlink(missing_ok=True)
    else:
        write_text(path, text)
        write_text(note, new)


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
