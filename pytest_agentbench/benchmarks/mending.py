"""This module applies a diff whose hunks may have wrong headers, as models write them.

Such a hunk is applied only if its lines fit exactly one place in the file.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from .diffs import NO_NAME, FileDiff, Hunk, read_diffs
from .index import SUBMODULE, Entry, Index

_PLUS_BULLET = re.compile(r"\+ \w")


class _DoesNotFit(Exception):
    pass


def apply_diff(index: Index, patch: str) -> str | None:
    """Apply a patch to the index. Return None if it applied, or else the reason why it did not."""
    diffs, entries = read_diffs(patch), index.entries()
    refusal = None
    if all(_suits_git(diff, index, entries) for diff in diffs):
        refusal = index.apply(patch)
        if not (refusal and diffs):
            return refusal
    for _, group in groupby(diffs, key=lambda diff: diff.header):
        if problem := _apply_parts(index, list(group)):
            return refusal or problem
    return None


def _suits_git(diff: FileDiff, index: Index, entries: Mapping[str, Entry]) -> bool:
    """Tell whether git would apply the diff as it is meant.

    Git silently drops the lines that a hunk's counts leave over, and puts a hunk that ends without context at the end
    of the file, whatever its header says.
    """
    for hunk in diff.hunks:
        if not hunk.is_exact:
            return False
        body = [line for line in hunk.lines[: hunk.counted] if not line.startswith("\\")]
        if body and body[-1].startswith(("+", "-")) and diff.names:
            last = (hunk.start or 0) + max(len(_old_side(body)) - 1, 0)
            if last != len(_lines(_content(diff.names[0], index, entries))):
                return False
    return True


def _apply_parts(index: Index, parts: list[FileDiff]) -> str | None:
    """Apply the diffs of one file. Their line numbers are those of the original, unless one builds on another."""
    whole = replace(parts[0], hunks=[hunk for part in parts for hunk in part.hunks])
    if len(parts) > 1 and not _apply_mended(index, whole):
        return None
    applied: list[list[str]] = []
    for part in parts:
        bodies = [hunk.lines for hunk in part.hunks]
        is_repeat = bool(bodies) and all(body in applied for body in bodies)
        if (problem := _apply_mended(index, part)) and not is_repeat:
            return problem
        applied += bodies
    return None


def _apply_mended(index: Index, diff: FileDiff) -> str | None:
    try:
        return index.apply(_mended(diff, index).text, by_line_numbers=True)
    except _DoesNotFit as error:
        return f"error: {error}"


def _path(name: str) -> str:
    """Return the path that a diff's name for a file stands for. Git quotes an unusual one as C does."""
    if name.startswith('"'):
        with suppress(UnicodeError):
            name = os.fsdecode(name[1:-1].encode().decode("unicode_escape").encode("latin-1"))
    return name.partition("/")[2]


def _content(name: str, index: Index, entries: Mapping[str, Entry]) -> bytes:
    entry = entries.get(_path(name))
    return index.blob(entry) if entry and name != NO_NAME and entry.mode != SUBMODULE else b""


def _lines(content: bytes) -> list[str]:
    return os.fsdecode(content).removesuffix("\n").split("\n") if content else []


def _mended(diff: FileDiff, index: Index) -> FileDiff:
    if len(diff.names) != 2:
        return diff
    entries, (old, new) = index.entries(), diff.names
    path = _path(old)
    if path in entries and entries[path].mode == SUBMODULE:
        return diff
    # A model may leave out the a/ and b/ before the names.
    has_prefix = old.startswith(("a/", '"')) or new.startswith(("b/", '"')) or (path in entries and old not in entries)
    if not (diff.header[0].startswith("diff") or has_prefix):
        old, new = (name if name == NO_NAME else f"{side}/{name}" for side, name in zip("ab", diff.names, strict=True))
        diff, path = replace(diff, header=[f"--- {old}", f"+++ {new}"]), _path(old)
    content = _content(old, index, entries)
    lines = _lines(content)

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
        adds_more = any(line.startswith("+") and not _PLUS_BULLET.match(line) for line in lines[counted:])
        return [len(lines) if adds_more else counted]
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
