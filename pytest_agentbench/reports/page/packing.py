"""Fits the evidence of every attempt into one file. The browser unpacks a chunk when one of its rows is opened."""

import base64
import json
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from ...benchmarks.catalogue import reader_of
from ...core.attempt import Attempt, Slot
from ...core.exhibits import Check, Checklist, Excerpt, Text
from ...host.text import printable
from ...results.store import StoredRun
from ..evidence import Evidence, Part, evidence
from ..turns import ShownConversation, Turn
from .templates import render

#: The most bytes of the page that evidence may take. Attempts that come later are left out.
_MOST_PACKED = 6_000_000
#: The characters of text that a run's attempts share.
_MOST_TEXT = 10_000_000
_SMALLEST_SHARE, _LARGEST_SHARE = 20_000, 400_000
#: A chunk is compressed once it has this many characters.
_CHUNK = 250_000
_MOST_TURNS, _MOST_CHECKS, _MOST_LINES = 300, 50, 500


def pack(run: StoredRun, slots: Sequence[Slot], among: int = 1) -> tuple[list[str], dict[Slot, tuple[int, int]]]:
    """Return the chunks, and for each attempt that fitted, which chunk has it and where.

    The slots come in the order of their importance. ``among`` is the number of runs that share the page.
    """
    share = min(max(_MOST_TEXT // max(1, among * len(slots)), _SMALLEST_SHARE), _LARGEST_SHARE)
    benchmark_named = cache(reader_of)
    chunks: list[str] = []
    places: dict[Slot, tuple[int, int]] = {}
    pending: list[str] = []
    for slot in _by_priority(slots):
        found = evidence(run, benchmark_named(slot.benchmark), run.attempt(slot) or Attempt(slot, "unrun"))
        places[slot] = len(chunks), len(pending)
        pending.append(_html(found, share))
        if sum(map(len, pending)) > _CHUNK:
            chunks.append(_compressed(pending))
            pending = []
            if sum(map(len, chunks)) > _MOST_PACKED / among:
                break
    return [*chunks, _compressed(pending)], places


def _by_priority(slots: Sequence[Slot]) -> list[Slot]:
    """Order the attempts so that one at every task comes before a second at any."""
    seen: Counter[tuple[str, str]] = Counter()
    rounds = {}
    for slot in slots:
        rounds[slot] = seen[slot[:2]]
        seen[slot[:2]] += 1
    return sorted(rounds, key=rounds.__getitem__)


def _html(found: Evidence, share: int) -> str:
    parts = [_thinned(part) for part in filter(None, [found.prompt, *found.parts])]
    limit = _limit([len(text) for part in parts for text in _texts(part)], share)
    shown = [(type(part).__name__, part) for part in parts]
    return printable(render("attempt.html.j2", facts=found.facts, parts=shown, folded=bool(found.prompt), limit=limit))


def _thinned(part: Part) -> Part:
    if isinstance(part, ShownConversation) and (extra := len(part.turns) - _MOST_TURNS) > 0:
        half = _MOST_TURNS // 2
        gap = Turn("gap", "", f"{extra:,} steps left out")
        return replace(part, turns=[*part.turns[:half], gap, *part.turns[-half:]])
    if isinstance(part, Checklist) and (rest := part.checks[_MOST_CHECKS:]):
        more = Check(all(check.passed for check in rest), f"and {len(rest):,} more")
        return replace(part, checks=[*part.checks[:_MOST_CHECKS], more])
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
            return max(even, 120)
        left -= length
    return share


def _compressed(pieces: list[str]) -> str:
    return base64.b64encode(zlib.compress(json.dumps(pieces, ensure_ascii=False).encode())).decode()
