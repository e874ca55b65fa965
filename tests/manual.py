"""Reads the manual's examples, and checks output against what a page shows."""

import re

from .support import ROOT

TUTORIAL = ROOT / "docs/tutorial.md"
_NAMES = """
agents bigcodebench codeassistbench comparing distdebug gate machines models own-benchmarks reports runs sandboxes tasks
"""
#: On these pages, tests/test_walkthroughs.py runs the blocks that ``is_walked`` picks. It runs all of the tutorial's.
WALKED = [ROOT / "README.md", *(ROOT / f"docs/{name}.md" for name in _NAMES.split())]
#: Prices come from a list that changes, and durations from the machine.
_VARYING = re.compile(r"\$\d+\.\d+|(?<=\()[+-][\d.]+%(?=\))|\d+\.\d+ ?s\b")


def blocks_of(page):
    """Each fenced block's language and text."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def steps(block):
    """Each command, with the lines that continue it, and the output that is shown for it."""
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def saved_as(block):
    """The file's name that a block begins with, if any."""
    return (name := re.match(r"# (\w+\.(?:py|ini))\n", block)) and name[1]


def is_walked(block):
    """Whether a block shows output, and needs no real data, for which tests/test_docs.py runs it."""
    return any(shown for _, shown in steps(block)) and "agentbench compare base.json" not in block


def shows(shown, printed):
    """Whether the output is what the page shows. ``...`` is a gap in a line, or on its own any number of lines."""
    pattern = ""
    for line in _VARYING.sub("~", shown).strip().splitlines():
        parts = re.split(r"(?<!\.)\.\.\.(?!\.)", line)
        pattern += r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, parts)) + r" *\n"
    return bool(re.fullmatch(pattern, _VARYING.sub("~", printed).strip() + "\n"))
