"""This module makes a patch from the files that an agent changed."""

import os
from functools import lru_cache
from pathlib import Path

from ..index import DELETED, LINK, SUBMODULE, File
from ..patches import LITTER, MOST_BYTES, MOST_FILES
from .calls import Refused
from .checkout import Checkout
from .inside import files
from .setups import build_in


def take_diff(checkout: Checkout) -> str:
    """Return the agent's changes as a patch. It compares the files, so what the agent did to ``.git`` has no effect."""
    start = _fingerprints(checkout.origin)
    changed: dict[str, list[str] | None] = checkout.ask(files.compare, start, checkout.build.made)
    if not changed:
        return ""
    with checkout.index() as index:
        committed = index.entries()
        submodules = tuple(f"{path}/" for path, entry in committed.items() if entry.mode == SUBMODULE)
        ignored = index.ignored(changed.keys() - start.keys(), LITTER)
        kept = {path: now for path, now in changed.items() if path not in ignored and not path.startswith(submodules)}
        if len(kept) > MOST_FILES:
            raise Refused(f"{len(kept):,} files changed, and the limit is {MOST_FILES:,}")
        entries = dict.fromkeys(kept, DELETED)
        contents = checkout.read([path for path, now in kept.items() if now and now[0] != LINK], MOST_BYTES)
        for path, now in kept.items():
            if now:
                mode, target = now
                file = File(mode, os.fsencode(target) if mode == LINK else contents[path])
                converted = path in start and path in committed and start[path][1] != committed[path].blob
                entries[path] = index.store(file, path if converted else None)
        index.put(entries)
        return index.patch()


@lru_cache(maxsize=8)
def _fingerprints(origin: Path) -> dict[str, list[str]]:
    """Return the mode and the blob id of each file in a snapshot, except for those that its setup made.

    They come from the files and not from the commit, because git attributes can make a checkout differ from it.
    """
    found = files.walk(str(origin), set(build_in(origin).made))
    return {path: [mode, files.blob_id(os.path.join(origin, path))] for path, mode in found}
