"""``calls.jsonl``: one line for each model call of an attempt, written as soon as the call has ended."""

import json
from dataclasses import asdict
from pathlib import Path

from ..core.errors import InputError
from ..core.usage import Call
from ..host.validation import validated

_FILE = "calls.jsonl"


def append(folder: Path, call: Call) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    line = json.dumps({"role": call.role, "model": call.model, **asdict(call.usage)})
    with (folder / _FILE).open("a+b") as file:
        file.seek(0)
        file.truncate(file.read().rfind(b"\n") + 1)  # A full disk may have left half a line.
        file.write(f"{line}\n".encode())


def read(folder: Path) -> list[Call]:
    try:
        rows = map(json.loads, (folder / _FILE).read_bytes().split(b"\n")[:-1])
        return [validated(Call, {**row, "usage": row}) for row in rows]
    except FileNotFoundError:
        return []
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / _FILE} is damaged ({error!r}). Delete the line that is not whole.") from None
