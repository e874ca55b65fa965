"""This module quotes the source lines of blocks. The grade keeps them, because a report has no repository to read."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .blocks import Block
from .metrics import same_file

_CONTEXT, _HEAD, _TAIL = 3, 40, 15
_MOST_BLOCKS, _MOST_LINES, _LONGEST_LINE, _LARGEST_FILE = 20, 500, 200, 5 << 20


def quote(root: Path | None, labelled: Sequence[Block], predicted: Sequence[Block]) -> dict[str, dict[str, str]]:
    """Return the source lines around the blocks, by file and line number.

    A predicted block is quoted from the labelled file that the scorer takes it to mean.
    """
    quoted: dict[str, dict[str, str]] = {}
    if root is None:
        return quoted
    places = [(block.file, block) for block in labelled[:_MOST_BLOCKS]]
    for block in predicted[:_MOST_BLOCKS]:
        files = [label.file for label in labelled if same_file(label.file, block.file)]
        places.append((block.file if block.file in files or not files else files[0], block))
    for file, block in places:
        lines = _read(root, file)
        if sum(map(len, quoted.values())) < _MOST_LINES and (numbers := _numbers(block, len(lines))):
            quoted.setdefault(file, {}).update({str(at): lines[at - 1][:_LONGEST_LINE] for at in numbers})
    return quoted


def _numbers(block: Block, length: int) -> list[int]:
    span = range(max(1, block.start_line - _CONTEXT), min(length + 1, block.end_line + _CONTEXT))
    return sorted({*span[:_HEAD], *span[-_TAIL:]})


def _read(root: Path, file: str) -> list[str]:
    """Return the lines of a file in the repository, or none if it is outside, too large or unreadable.

    The path is checked because the agent chose it, and this code runs outside the sandbox.
    """
    with suppress(OSError, ValueError, RuntimeError):
        path = (root / file.strip().removeprefix("/workspace/")).resolve()
        inside = path.relative_to(root.resolve())
        if ".git" not in inside.parts and path.is_file() and path.stat().st_size <= _LARGEST_FILE:
            text = path.read_bytes().decode(errors="replace")
            return text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    return []
