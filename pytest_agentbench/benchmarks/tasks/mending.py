"""This module applies a diff whose hunks may have wrong headers, as models write them.

Such a hunk is applied only if its lines fit exactly one place in the file.
"""

import os
from dataclasses import replace

from .diffs import NO_NAME, FileDiff, Hunk, read_diffs
from .index import Index


class _DoesNotFit(Exception):
    pass


def apply_diff(index: Index, patch: str) -> str | None:
    """Apply a patch to the index. Return None if it applied, or else the reason why it did not."""
    diffs = read_diffs(patch)
    refusal = None
    # Git would silently drop the lines that a hunk's counts leave over.
    if all(hunk.is_exact for diff in diffs for hunk in diff.hunks):
        refusal = index.apply(patch)
        if not (refusal and diffs):
            return refusal
    for diff in diffs:
        try:
            if problem := index.apply(_mended(diff, index).text, by_line_numbers=True):
                return refusal or problem
        except _DoesNotFit as error:
            return refusal or f"error: {error}"
    return None


def _mended(diff: FileDiff, index: Index) -> FileDiff:
    if len(diff.names) != 2 or diff.names[0].startswith('"'):
        return diff
    entries, (old, new) = index.entries(), diff.names
    # A model may leave out the a/ and b/ before the names.
    if not diff.header[0].startswith("diff") and not (old.startswith("a/") or new.startswith("b/")):
        old, new = (name if name == NO_NAME else f"{side}/{name}" for side, name in zip("ab", diff.names, strict=True))
        diff = replace(diff, header=[f"--- {old}", f"+++ {new}"])
    path = old.partition("/")[2]
    content = index.blob(entries[path]) if old != NO_NAME and path in entries else b""
    lines = os.fsdecode(content).removesuffix("\n").split("\n") if content else []

    hunks, shift = [], 0
    for at, body in sorted((_place(hunk, lines, path) for hunk in diff.hunks), key=lambda placed: placed[0]):
        if not content.endswith(b"\n") and at + len(_old_side(body)) == len(lines):
            body = _ending_without_newline(body)
        before, after = len(_old_side(body)), sum(line[0] in " +" for line in body)
        hunks.append(Hunk(f"@@ -{at + bool(before)},{before} +{at + shift + bool(after)},{after} @@", body))
        shift += after - before
    return replace(diff, hunks=hunks)


def _place(hunk: Hunk, lines: list[str], path: str) -> tuple[int, list[str]]:
    """Return the index of the line at which the hunk begins, and the hunk's own lines."""
    stripped = [line.rstrip() for line in lines]
    for length in _lengths(hunk):
        body = [line or " " for line in hunk.lines[:length]]
        old = _old_side(body)
        places = [at for at in range(len(lines) - len(old) + 1) if stripped[at : at + len(old)] == old]
        if length == hunk.counted and hunk.is_exact and hunk.start is not None:
            stated = hunk.start - bool(old)
            places = [stated] if stated in places else places
        if len(places) > 1:
            raise _DoesNotFit(f"{path}: the hunk {hunk.header!r} has a wrong header, and fits {len(places)} places")
        if places:
            own = iter(lines[places[0] :])  # The file's own lines may end in other white space.
            return places[0], [line[0] + next(own) if line[0] in " -" else line for line in body]
    raise _DoesNotFit(f"{path}: the hunk {hunk.header!r} fits nowhere")


def _lengths(hunk: Hunk) -> list[int]:
    """List the places where the hunk may end, the likeliest first. After an empty line, a list of prose may follow."""
    lines, counted = hunk.lines, hunk.counted
    if counted is not None and not any(lines[counted : counted + 1]) and not any(_old_side(lines[counted:])):
        return [counted]
    ends = {len(lines)} | {at for at in range(1, len(lines) - 1) if not lines[at] and lines[at + 1][:2] in ("- ", "--")}
    if counted is not None and all(line[:2] in ("", "- ", "--") for line in lines[counted:]):
        ends.add(counted)
    return sorted(ends, reverse=True)


def _old_side(body: list[str]) -> list[str]:
    return [line[1:].rstrip() for line in body if line[:1] in " -"]


def _ending_without_newline(body: list[str]) -> list[str]:
    """Add git's mark to the file's last line, which has no line end, unless the hunk has the mark."""
    if not _old_side(body) or any(line.startswith("\\") for line in body):
        return body
    last = max(at for at, line in enumerate(body) if line[0] in " -")
    again = [f"+{body[last][1:]}"] if body[last][0] == " " else []
    return [*body[:last], f"-{body[last][1:]}", "\\ No newline at end of file", *again, *body[last + 1 :]]
