"""This module computes the ten metrics, as reconstructed from the benchmark's documents, tests and published scores.

Each choice that those sources leave open is made in one place: ``TOLERANCE``, ``same_file``, ``canonical``,
``_GENERIC`` or ``hits``.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

from .blocks import Block

#: Increase this with any change that could alter a score.
GRADER_VERSION = 1
HEADLINE = "block_coverage"
#: The official summary has these metrics, in this order.
SUMMARISED = ["file_coverage", "function_coverage", "line_coverage", HEADLINE, "strict_block_coverage"]
SUMMARISED += ["block_precision", "mention_coverage"]
METRICS = [*SUMMARISED, "file_precision", "function_precision", "line_precision"]

#: Blocks with fewer lines than this between them still hit.
TOLERANCE = 5
#: The official tests would also pass with these tolerances: a gap of five may hit, and both ranges may be widened.
OTHER_TOLERANCES = (6, 10, 11)

_RECEIVER = re.compile(r"^\(\s*(?:\w+[\s*]+)?\*?\s*([^()\s]+)\s*\)\s*")
# These method names are so common that only ``class.method`` counts as a mention.
_GENERIC = re.compile(
    "acquire|add|apply|build|call|check|close|compareto|connect|create|decode|delete|deserialize|disconnect|dorun|"
    "dostart|dostop|encode|equals|execute|get|handle|handlerequest|hashcode|init|initialize|invoke|load|main|notify|"
    "open|parse|process|processrequest|put|read|receive|register|remove|reset|run|save|send|serialize|set|setup|"
    "start|stop|teardown|test|tostring|unregister|update|validate|verify|write"
)


def score(gold: Sequence[Block], predicted: Sequence[Block], raw_text: str | None) -> dict[str, float]:
    """Compute every metric for one diagnosis. ``raw_text`` is its stored file, which is searched for mentions."""
    files = [{_path(block.file) for block in side} for side in (gold, predicted)]
    functions = [{canonical(block.function) for block in side} - {""} for side in (gold, predicted)]
    text = (raw_text or "").lower()
    return {
        "file_coverage": _share(files[0], files[1], same_file),
        "function_coverage": _share(functions[0], functions[1], _same_function),
        "line_coverage": _line_share(gold, predicted),
        HEADLINE: block_share(gold, predicted),
        "strict_block_coverage": block_share(gold, predicted, 0),
        "block_precision": block_share(predicted, gold),
        "mention_coverage": _share(gold, [text], _mentioned),
        "file_precision": _share(files[1], files[0], same_file),
        "function_precision": _share(functions[1], functions[0], _same_function),
        "line_precision": _line_share(predicted, gold),
    }


def block_share(these: Sequence[Block], others: Sequence[Block], tolerance: int = TOLERANCE) -> float:
    return _share(these, others, lambda one, other: hits(one, other, tolerance))


def hangs_on_boundary(gold: Sequence[Block], predicted: Sequence[Block]) -> bool:
    """Tell whether the block coverage would differ under the widest tolerance that the official tests allow."""
    return block_share(gold, predicted) != block_share(gold, predicted, max(OTHER_TOLERANCES))


def hits(one: Block, other: Block, tolerance: int = TOLERANCE) -> bool:
    return gap(one, other) < tolerance and same_file(one.file, other.file)


def gap(one: Block, other: Block) -> int:
    """Return the number of lines between two ranges, which is negative if they overlap."""
    return max(one.start_line - other.end_line, other.start_line - one.end_line)


def same_file(one: str, other: str) -> bool:
    one, other = _path(one), _path(other)
    return bool(one and other) and (one in other or other in one)


def canonical(function: str) -> str:
    """Reduce a function's name to ``class.method`` or ``method``, in lower case."""
    name = _RECEIVER.sub(r"\1.", function.strip()).partition("(")[0]
    pieces = [piece.strip() for piece in re.split(r"::|[#$.]", name) if piece.strip()]
    return ".".join(pieces[-2:]).lower()


def _path(file: str) -> str:
    return re.sub(r"^(\.?/)+", "", file.strip().replace("\\", "/"))


def _same_function(one: str, other: str) -> bool:
    return one == other or one == other.rpartition(".")[2] or other == one.rpartition(".")[2]


def _mentioned(block: Block, text: str) -> bool:
    name = canonical(block.function)
    method = name.rpartition(".")[2]
    return bool(name) and (name if _GENERIC.fullmatch(method) else method) in text


def _share(these: Collection[object], others: Collection[object], match: Callable[..., bool]) -> float:
    return sum(any(match(one, other) for other in others) for one in these) / len(these) if these else 0.0


def _line_share(these: Sequence[Block], others: Sequence[Block]) -> float:
    """Return the share of these blocks' lines that the others cover.

    It works on ranges and not on sets of lines, because an agent may predict a billion lines.
    """
    by_file: dict[str, list[Block]] = {}
    for block in these:
        by_file.setdefault(_path(block.file), []).append(block)
    total = shared = 0
    for file, own in by_file.items():
        matching = [block for block in others if same_file(file, block.file)]
        total += _lines(own)
        shared += _lines(own) + _lines(matching) - _lines([*own, *matching])
    return shared / total if total else 0.0


def _lines(blocks: Iterable[Block]) -> int:
    total, reached = 0, None
    for start, end in sorted((block.start_line, block.end_line) for block in blocks):
        start = start if reached is None else max(start, reached)
        if end > start:
            total, reached = total + end - start, end
    return total
