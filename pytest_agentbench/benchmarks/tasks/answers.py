"""This module makes a patch from the files that an agent changed, or from its reply."""

import os
import re
from functools import lru_cache
from pathlib import Path

from . import program
from .checkout import Checkout, Refused
from .index import DELETED, SUBMODULE
from .task import LINK, File

FILE = "solution.patch"
_MOST_FILES = 5000
_MOST_BYTES = 16 << 20
_LITTER = ["__pycache__", "*.pyc", ".*_cache", ".hypothesis", ".coverage", ".tox", ".venv", "node_modules", f"/{FILE}"]
_START = r"(?:diff --git |--- [^\n]+\n\+\+\+ )"
_FENCED = re.compile(rf"^(`{{3,}})\w*\n({_START}.*?\n)\1[ \t]*$", re.MULTILINE | re.DOTALL)


def take_diff(checkout: Checkout) -> str:
    """Return the agent's changes as a patch. It compares the files, so what the agent did to ``.git`` has no effect."""
    start = _fingerprints(checkout.origin)
    changed: dict[str, list[str] | None] = checkout.ask("compare", start)
    if not changed:
        return ""
    with checkout.index() as index:
        committed = index.entries()
        submodules = tuple(f"{path}/" for path, entry in committed.items() if entry.mode == SUBMODULE)
        ignored = index.ignored(changed.keys() - start.keys(), _LITTER)
        kept = {path: now for path, now in changed.items() if path not in ignored and not path.startswith(submodules)}
        if len(kept) > _MOST_FILES:
            raise Refused(f"{len(kept):,} files changed, and the limit is {_MOST_FILES:,}")
        entries = dict.fromkeys(kept, DELETED)
        contents = checkout.read([path for path, now in kept.items() if now and now[0] != LINK], _MOST_BYTES)
        for path, now in kept.items():
            if now:
                mode, target = now
                file = File(mode, os.fsencode(target) if mode == LINK else contents[path])
                converted = path in start and path in committed and start[path][1] != committed[path].blob
                entries[path] = index.store(file, path if converted else None)
        index.put(entries)
        return index.patch()


def diff_in(text: str) -> str:
    """Return the text if it is a diff, or else its last fenced diff. Return an empty string if it has none."""
    if re.match(_START, text.lstrip()):
        return text.lstrip().removesuffix("\n") + "\n"
    fenced = _FENCED.findall(text)
    return str(fenced[-1][1]) if fenced else ""


@lru_cache(maxsize=8)
def _fingerprints(origin: Path) -> dict[str, list[str]]:
    """Return the mode and the blob id of each file in a snapshot.

    They come from the files and not from the commit, because git attributes can make a checkout differ from it.
    """
    return {path: [mode, program.blob_id(os.path.join(origin, path))] for path, mode in program.walk(str(origin))}
