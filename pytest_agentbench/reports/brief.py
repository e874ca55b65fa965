"""Cuts an attempt's explanation down to the few lines that fit in a list of failures."""

import re
from itertools import takewhile
from pathlib import Path

from ..core.attempt import Slot
from ..host.text import shorten
from ..results.command import for_shell
from ..results.manifest import Manifest

LONGEST_LINE = 400
_TRACEBACK = "Traceback (most recent call last):"
#: A frame of a Python traceback, with its line of source.
_FRAME = re.compile(r'^ *File "(?P<file>.+)", line (?P<line>\d+).*\n {3,}(?P<source>\S.*)', re.MULTILINE)
_CHAIN = re.compile(r"\n\n(The above exception was|During handling of the above exception).*\n\n")
_LIBRARY = re.compile(r"/(site-packages|dist-packages|lib/python[\d.]+)/")


def brief(explanation: str, most: int, here: Path) -> list[str]:
    """Keep at most this many lines of the opening words, and add where the first traceback left the user's code."""
    lines = [line.rstrip() for line in explanation.splitlines() if line.strip()]
    opening = lines[:1] + list(takewhile(lambda line: not line.startswith(("--- ", "$ ", _TRACEBACK)), lines[1:]))
    kept = opening[:most] + _place(explanation, here)
    if len(opening) > most:
        kept[most - 1] += " ..."
    return [shorten(line, LONGEST_LINE) for line in kept]


def show_command(folder: str, manifest: Manifest, slot: Slot, against: str | None = None) -> str:
    """Give the shortest command that prints this attempt whole."""
    options = [f"--against={against}"] if against else []
    if slot.number > 1:
        options.append(f"--attempt={slot.number}")
    if sum(slot.task in plan.hashes for plan in manifest.benchmarks.values()) > 1:
        options.append(f"--benchmark={slot.benchmark}")
    names = [folder, slot.task]
    words = [*options, "--", *names] if any(name.startswith("-") for name in names) else names + options
    return for_shell(["agentbench", "show", *words])


def _place(explanation: str, here: Path) -> list[str]:
    first = _CHAIN.sub("\n", explanation.partition(_TRACEBACK)[2]).partition("\n\n")[0]
    own = [frame for frame in _FRAME.finditer(first) if not _LIBRARY.search(frame["file"])]
    return [f"  {each['file'].removeprefix(f'{here}/')}:{each['line']}: {each['source']}" for each in own[-1:]]
