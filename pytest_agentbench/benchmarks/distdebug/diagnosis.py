"""From what an agent returned, left or replied to a checked ``diagnosis.json``."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict

from ...core.attempt import Answer
from ...host.text import shorten
from ..replies import conclusion_of
from .blocks import Block
from .scorers import scorer

FILE = "diagnosis.json"
_OBJECT_START = re.compile(r'\{\s*"')
# Where a diagnosis is looked for in a reply. Each failed try may read to the end.
_LAST_CHARACTERS, _LAST_OBJECTS = 1 << 20, 2000
_SHOWN_FAULTS = 10


def read_answer(returned: object, left: str | None) -> Answer:
    """Take the diagnosis from a returned dict, or else from the file, or else from the reply."""
    reply = returned if isinstance(returned, str) else ""
    if isinstance(returned, Mapping):
        try:
            left = reply = json.dumps(dict(returned), indent=2)
        except (TypeError, ValueError, RecursionError) as error:
            return Answer(shorten(repr(returned), 100_000), failure=f"the diagnosis is not JSON data: {error}")
    if left is not None and left.strip():
        return checked(left, reply)
    if not isinstance(returned, str | None):
        failure = f"the agent returned {type(returned).__name__}, where a diagnosis is a dict, text or None"
        return Answer(repr(returned), failure=failure)
    if not reply.strip():
        return Answer(reply)
    candidates = [checked(text, reply) for text in _objects_in(conclusion_of(reply))]
    valid = [answer for answer in candidates if not answer.failure]
    failure = f"the agent left no {FILE}, and its reply holds no JSON object with 'buggy_blocks'"
    # A reply that names the key holds a diagnosis that does not parse.
    missing = Answer(reply, failure=failure, cause="invalid_answer" if "buggy_blocks" in reply else "no_answer")
    return next(iter(valid or candidates), missing)


def checked(text: str, reply: str, *, verbatim: bool = False) -> Answer:
    """Validate a diagnosis, and write it as the official runner does, unless it is to stay ``verbatim``.

    The form matters, because mentions are scored on the stored text.
    """
    try:
        diagnosis = json.loads(text)
        faults = scorer().faults(diagnosis)
    except (ValueError, RecursionError) as error:
        faults = [f"it is not JSON: {error}"]
    if faults:
        failure = "\n".join(faults[:_SHOWN_FAULTS])
        return Answer(reply, text, f"the diagnosis is invalid: {failure}\n\n{shorten(text, 4000)}")
    return Answer(reply, text if verbatim else json.dumps(diagnosis, indent=2))


def of_labels(gold: Sequence[Block]) -> Answer:
    blocks = [{**asdict(block), "bug_contribution": "Labelled.", "patch": "Not given."} for block in gold]
    return read_answer({"buggy_blocks": blocks, "bug_cause_description": "The labelled blocks."}, None)


def doubts(predicted: Sequence[Block], description: str) -> list[str]:
    """List what the reconstruction accepts without knowing that the official validator does."""
    found = {
        "no blocks": not predicted,
        "an empty description": not description.strip(),
        "an empty file or function": any(not (block.file.strip() and block.function.strip()) for block in predicted),
        "a line number below 1": any(block.start_line < 1 for block in predicted),
        "a reversed range": any(block.end_line < block.start_line for block in predicted),
    }
    return [doubt for doubt, holds in found.items() if holds]


def _objects_in(reply: str) -> Iterator[str]:
    """Yield the JSON objects in a reply that claim to be a diagnosis, the last one first."""
    reply, decoder = reply[-_LAST_CHARACTERS:], json.JSONDecoder()
    starts = [match.start() for match in _OBJECT_START.finditer(reply)]
    for start in reversed(starts[:1] + starts[1:][-_LAST_OBJECTS:]):
        with suppress(ValueError, RecursionError):
            value, end = decoder.raw_decode(reply, start)
            if "buggy_blocks" in value:
                yield reply[start:end]
