"""This module keeps what a task's setup did to tracked files out of every answer, and in every grading."""

import os
from difflib import SequenceMatcher
from pathlib import Path

from ..index import DELETED, LINK, File, Index, commit_of
from ..mending import apply_diff
from .inside import files
from .setups import build_in


def start_after_setup(index: Index, snapshot: Path) -> None:
    """Have an index of the snapshot's commit start from the files as the setup left them."""
    if not (changed := set(build_in(snapshot).changed)):
        return
    folders = tuple(f"{path}/" for path in changed)
    entries = {path: DELETED for path in index.entries() if path in changed or path.startswith(folders)}
    for path, mode in files.walk(str(snapshot), set(build_in(snapshot).made)):
        if path in changed or path.startswith(folders):
            file = File(mode, files.content(os.path.join(snapshot, path)))
            entries[path] = index.store(file, None if mode == LINK else path)
    index.put(entries)
    index.settle()


def apply_after_setup(index: Index, snapshot: Path, patch: str) -> str | None:
    """Apply a patch as ``apply_diff`` does. It may also have been made without the setup, as a reference is."""
    refusal = apply_diff(index, patch)
    if not (refusal and build_in(snapshot).changed):
        return refusal
    index.reset(commit_of(snapshot))
    committed = index.entries()
    if apply_diff(index, patch):
        return refusal
    patched = index.entries()
    index.reset()
    ready = index.entries()
    changes = dict.fromkeys(committed.keys() - patched.keys(), DELETED)
    for path, new in patched.items() - committed.items():
        old, now = committed.get(path), ready.get(path)
        changes[path] = new
        if old and now and now != old and all(each.mode.startswith("100") for each in (old, new, now)):
            merged = _merged(index.blob(old), index.blob(new), index.blob(now))
            changes[path] = index.store(File(now.mode if new.mode == old.mode else new.mode, merged))
    index.put(changes)
    return None


def _merged(committed: bytes, patched: bytes, ready: bytes) -> bytes:
    """Make both the patch's and the setup's edits. Where both change a line, the patch wins.

    ``git merge-file`` would also take edits of neighbouring lines for a conflict.
    """
    if b"\0" in patched:
        return patched
    lines = committed.splitlines(keepends=True)
    edits = _edits(lines, patched)
    edits += [
        (start, end, new)
        for start, end, new in _edits(lines, ready)
        if not any(
            (start < last and first < end) or (first, last, own) == (start, end, new) for first, last, own in edits
        )
    ]
    for start, end, new in sorted(edits, key=lambda edit: edit[:2], reverse=True):
        lines[start:end] = new
    return b"".join(lines)


def _edits(lines: list[bytes], edited: bytes) -> list[tuple[int, int, list[bytes]]]:
    """List each range of lines that was replaced, with its new lines. Lines that pair up are listed one by one."""
    new, edits = edited.splitlines(keepends=True), []
    for kind, start, end, first, last in SequenceMatcher(None, lines, new).get_opcodes():
        if kind == "replace" and end - start == last - first:
            edits += [(at, at + 1, [line]) for at, line in enumerate(new[first:last], start) if line != lines[at]]
        elif kind != "equal":
            edits.append((start, end, new[first:last]))
    return edits
