"""Fits the evidence of every attempt into one file. The browser unpacks a chunk when one of its rows is opened."""

import base64
import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

from ...benchmarks.catalogue import reader_of
from ...core.attempt import Attempt, Slot
from ...core.exhibits import Check, Checklist, Excerpt, Text
from ...host.text import count, printable, shorten
from ...results.store import StoredRun
from ..evidence import WHAT_HAPPENED, Evidence, Part, evidence
from ..turns import ShownConversation, Turn
from .rendering import render

#: The most bytes of the page that evidence may take. Attempts that come later are left out.
_MOST_PACKED = 6_000_000
#: The characters of text that a run's attempts share.
_MOST_TEXT = 10_000_000
_SMALLEST_SHARE, _LARGEST_SHARE = 20_000, 400_000
#: No text is cut to fewer characters.
_SHORTEST_LIMIT = 120
#: A chunk is compressed once it has this many characters.
_CHUNK = 250_000
_MOST_TURNS, _MOST_CHECKS, _MOST_LINES = 300, 50, 500
_MOST_FAILED_COMMANDS = 50
LONGEST_REASON = 400

#: An attempt in a run.
Source = tuple[StoredRun, Slot]
#: Which chunk has an attempt's evidence, and where.
Place = tuple[int, int]


def pack(sources: Sequence[Source]) -> tuple[list[str], dict[Source, Place]]:
    """Return the chunks, and the place of each attempt that fitted. The attempts come in the order of importance."""
    share = min(max(_MOST_TEXT // max(1, len(sources)), _SMALLEST_SHARE), _LARGEST_SHARE)
    benchmark_named = cache(reader_of)
    chunks: list[str] = []
    places: dict[Source, Place] = {}
    pending: list[str] = []
    for run, slot in sources:
        attempt = run.attempt(slot) or Attempt(slot, "unrun")
        found = evidence(run, benchmark_named(slot.benchmark), attempt)
        places[run, slot] = len(chunks), len(pending)
        pending.append(_html(found, attempt.reason, share))
        if sum(map(len, pending)) > _CHUNK:
            chunks.append(_compressed(pending))
            pending = []
            if sum(map(len, chunks)) > _MOST_PACKED:
                break
    return [*chunks, _compressed(pending)], places


def _html(found: Evidence, reason: str, share: int) -> str:
    headline = Text(WHAT_HAPPENED, shorten(reason, LONGEST_REASON))  # The page shows this much above the parts.
    parts: list[tuple[str, Part]] = [("prompt", found.prompt)] if found.prompt else []
    parts += [("answer" if part is found.answer else "", part) for part in found.parts if part != headline]
    if not any(part is found.answer for part in found.parts):
        parts.append(("answer spare", found.answer))  # This one is shown only beside another attempt's.
    shown = [(role, type(part).__name__, _thinned(part)) for role, part in parts]
    limit = _limit([len(text) for *_, part in shown for text in _texts(part)], share)
    return printable(render("attempt.html.j2", facts=found.facts, parts=shown, limit=limit, shortest=_SHORTEST_LIMIT))


def _shortened(turns: Sequence[Turn]) -> Iterator[Turn]:
    """Keep both ends of a long trajectory, and the failed commands between them."""
    half = _MOST_TURNS // 2
    failed = [at for at in range(half, len(turns) - half) if turns[at].failed][:_MOST_FAILED_COMMANDS]
    kept = {*range(half), *range(len(turns) - half, len(turns)), *failed, *(at - 1 for at in failed)}
    for keep, stretch in groupby(enumerate(turns), lambda each: each[0] in kept):
        own = [turn for _, turn in stretch]
        yield from own if keep else [Turn("gap", "", f"{count(len(own), 'message')} left out", own[0].step)]


def _thinned(part: Part) -> Part:
    if isinstance(part, ShownConversation):
        return replace(part, turns=list(_shortened(part.turns)))
    if isinstance(part, Checklist) and len(part.checks) > _MOST_CHECKS:
        failures_first = sorted(part.checks, key=lambda check: check.passed)
        kept, rest = failures_first[:_MOST_CHECKS], failures_first[_MOST_CHECKS:]
        return replace(part, checks=[*kept, Check(all(check.passed for check in rest), f"and {len(rest):,} more")])
    if isinstance(part, Excerpt):
        return replace(part, lines={number: part.lines[number][:300] for number in sorted(part.lines)[:_MOST_LINES]})
    return part


def _texts(part: Part) -> Iterator[str]:
    if isinstance(part, Text):
        yield part.text
    elif isinstance(part, Checklist):
        yield from (check.detail for check in part.checks)
    elif isinstance(part, ShownConversation):
        yield from (turn.text for turn in part.turns)


def _limit(lengths: list[int], share: int) -> int:
    """Return the length to which the longest texts must be cut for all of them to fit."""
    left = share
    for place, length in enumerate(sorted(lengths)):
        if length > (even := left // (len(lengths) - place)):
            return max(even, _SHORTEST_LIMIT)
        left -= length
    return share


def _compressed(pieces: list[str]) -> str:
    return base64.b64encode(zlib.compress(json.dumps(pieces, ensure_ascii=False).encode())).decode()
