"""An attempt's ``calls.jsonl`` and ``journal.jsonl``. Each gets a line as soon as a model call has ended.

The first says what each call used and cost. The second holds the replies, until the attempt is finished.
"""

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from ..core.errors import InputError
from ..core.usage import Call
from ..host.files import write_text
from ..host.validation import to_json, validated
from ..models.journal import JournalEntry

T = TypeVar("T")

_CALLS, _JOURNAL = "calls.jsonl", "journal.jsonl"


def append(folder: Path, call: Call) -> None:
    _append(folder / _CALLS, _line_of(call))


def read(folder: Path) -> list[Call]:
    return _read(folder / _CALLS, lambda row: validated(Call, {**row, "usage": row}))


def replace(folder: Path, old: Call, new: Call) -> None:
    calls = read(folder)
    calls[calls.index(old)] = new
    write_text(folder / _CALLS, "".join(map(_line_of, calls)))


def append_reply(folder: Path, entry: JournalEntry) -> None:
    _append(folder / _JOURNAL, f"{to_json(entry)}\n")


def read_replies(folder: Path) -> list[JournalEntry]:
    return _read(folder / _JOURNAL, lambda row: validated(JournalEntry, row))


def delete_reply(folder: Path, request: str) -> None:
    """Delete the last reply to a request."""
    entries = read_replies(folder)
    if places := [place for place, entry in enumerate(entries) if entry.place.request == request]:
        del entries[places[-1]]
        write_text(folder / _JOURNAL, "".join(f"{to_json(entry)}\n" for entry in entries))


def delete_replies(folder: Path) -> None:
    (folder / _JOURNAL).unlink(missing_ok=True)


def _line_of(call: Call) -> str:
    return json.dumps({"role": call.role, "model": call.model, **asdict(call.usage)}) + "\n"


def _append(path: Path, line: str) -> None:
    if not os.path.isdir(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        if (size := file.tell()) and os.pread(file.fileno(), 1, size - 1) != b"\n":  # A full disk left half a line.
            file.truncate(os.pread(file.fileno(), size, 0).rfind(b"\n") + 1)
        file.write(line.encode())


def _read(path: Path, parse: Callable[[Any], T]) -> list[T]:
    try:
        return [parse(json.loads(line)) for line in path.read_bytes().split(b"\n")[:-1]]
    except FileNotFoundError:
        return []
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Delete the line that is not whole.") from None
