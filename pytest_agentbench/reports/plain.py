"""Renders an attempt for a terminal. Whatever is quoted is indented, so that it cannot pass for a heading."""

from collections.abc import Container, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest

from ..core.exhibits import Checklist, Excerpt, Text
from ..host.text import printable
from .evidence import Evidence, Part

_SIGNS = {"equal": " ", "replace": "|", "delete": "<", "insert": ">"}


def evidence_lines(evidence: Evidence) -> Iterator[str]:
    for part in filter(None, [evidence.prompt, *evidence.parts]):
        yield from ["", f"--- {one_line(part.title)} ---", *_body(part)]


def side_by_side(left: str, right: str, width: int) -> Iterator[str]:
    """Set two texts in columns, with the signs of ``diff -y`` between them. Long lines wrap."""
    column = max(20, (width - 3) // 2)
    old, new = _split(left), _split(right)
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        for pair in zip_longest(old[old_start:old_end], new[new_start:new_end], fillvalue=""):
            for at in range(0, max(1, *map(len, pair)), column):
                one, other = (line[at : at + column] for line in pair)
                yield f"{one:{column}} {_SIGNS[change]} {other}".rstrip()


def aligned(rows: Sequence[Sequence[str]], *, right: Container[int]) -> list[str]:
    """Set a table in columns. ``right`` has the numbers of the columns that hold figures."""
    cells = [list(map(one_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(f"{cell:{'>' if at in right else '<'}{widths[at]}}" for at, cell in enumerate(row)).rstrip()
        for row in cells
    ]


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _body(part: Part) -> Iterator[str]:
    if isinstance(part, Text):
        yield from _indented(part.text, 2)
    elif isinstance(part, Checklist):
        for check in part.checks:
            yield from [f"  {'ok  ' if check.passed else 'FAIL'}  {one_line(check.label)}", *_indented(check.detail, 8)]
    elif isinstance(part, Excerpt):
        yield "  L: labelled, P: predicted"
        for place, number in enumerate(sorted(part.lines)):
            if place and number - 1 not in part.lines:
                yield "  ..."
            sides = {mark.labelled for mark in part.marks if mark.first <= number <= mark.last}
            signs = f"{'L' if True in sides else ' '}{'P' if False in sides else ' '}"
            yield f"  {signs} {number:5}  {' '.join(_split(part.lines[number]))}".rstrip()
    else:
        for turn in part.turns:
            yield from [f"  [{one_line(turn.label)}]", *_indented(turn.text, 4)]


def _indented(text: str, depth: int) -> list[str]:
    return [f"{' ' * depth}{line}".rstrip() for line in _split(text)]


def _split(text: str) -> list[str]:
    return printable(text).rstrip().expandtabs(4).splitlines()
