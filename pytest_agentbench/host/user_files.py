"""This module reads the JSON, JSON Lines, YAML, TOML and Parquet files that users bring."""

import gzip
import io
import json
import math
import re
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import InputError

#: These two sizes are in bytes, and apply to a gzipped file's unpacked content too.
LARGEST_FILE = 512 << 20
LARGEST_SETTINGS = 1 << 20
DEEPEST = 100
_MOST_SETTINGS = 100_000
_NOT_BLANK = re.compile(r"[^\s\ufeff]")


@dataclass(frozen=True)
class Record:
    fields: dict[str, Any]
    #: Error messages use this to name the file and the line.
    where: str

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        if value is None:
            raise InputError(
                f"{self.where}: the field {name!r} is missing or null. "
                f"The record has: {', '.join(self.fields) or 'no fields'}. Is this the right file?"
            )
        if not isinstance(value, str):
            raise InputError(f"{self.where}: {name!r} must be a string, not {type(value).__name__}.")
        return value

    def optional_text(self, name: str) -> str | None:
        return None if self.fields.get(name) is None else self.text(name)


def read_text(path: Path, largest: int = LARGEST_FILE) -> str:
    """Read a text file. It may be gzipped, and in UTF-8 or UTF-16, with or without a byte-order mark."""
    try:
        data = _read_bytes(path, largest)
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 or UTF-16 text. Save the file as UTF-8.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Copy or download it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_records(path: Path) -> list[Record]:
    """Read the rows of a Parquet file, or the objects of a JSON file.

    A JSON file may hold one object, one per line, or an array of them.
    """
    rows = _table_rows(path) if path.suffix == ".parquet" else _json_rows(path)
    return [as_record(value, where) for value, where in rows]


def read_record(path: Path) -> Record:
    """Read a file that must hold exactly one JSON object."""
    records = read_records(path)
    if len(records) != 1:
        raise InputError(f"{path} must hold one JSON object, but holds {len(records)}. Is this the right file?")
    return Record(records[0].fields, str(path))


def read_yaml(path: Path) -> Record:
    import yaml

    try:
        text = read_text(path, LARGEST_SETTINGS)
        value = yaml.safe_load(text)
        _check_keys(yaml.compose(text, yaml.SafeLoader), path)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML ({error.problem}). Repair that line.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML ({error}). Repair it.") from None
    if not isinstance(value, dict):
        raise InputError(f"{path} must hold lines of the form `key: value`. Is this the right file?")
    _check_shape(value, str(path), _MOST_SETTINGS)  # Aliases can make a few lines stand for a billion values.
    return Record({str(key): item for key, item in value.items()}, str(path))


def read_toml(path: Path) -> dict[str, Any]:
    text = re.sub(r"\r\n?", "\n", read_text(path))
    if len(text) > LARGEST_SETTINGS:
        raise InputError(f"{path} is larger than {LARGEST_SETTINGS >> 20} MiB. Is this the right file?")
    try:
        table = parse_toml(text)
    except ValueError as error:
        hint = " The file has no-break spaces, which TOML does not take as spaces." if "\xa0" in text else ""
        raise InputError(f"{path}: not valid TOML: {error}.{hint} Repair that line.") from None
    _check_shape(table, str(path))
    return table


def parse_toml(text: str) -> dict[str, Any]:
    """Parse TOML text, and raise ValueError if it is not valid."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return dict(tomllib.loads(text))
    except RecursionError:
        raise ValueError("a value is nested too deeply") from None


def as_record(value: object, where: str) -> Record:
    if not isinstance(value, dict):
        raise InputError(f"{where}: expected a JSON object, found {type(value).__name__}.")
    return Record(value, where)


def _read_bytes(path: Path, largest: int) -> bytes:
    too_large = InputError(
        f"{path} holds more than {largest >> 20:,} MiB, the most for such a file. Is it the right one?"
    )
    if path.is_fifo() or path.is_char_device():  # Every worker reads it, and a pipe may never end.
        raise InputError(f"{path} is a pipe or a device. Save its content to a file, and name that.")
    if path.stat().st_size > largest:
        raise too_large
    data = path.read_bytes()
    if not data.startswith(b"\x1f\x8b"):
        return data
    chunks: list[bytes] = []
    with gzip.open(io.BytesIO(data)) as unpacked:
        while chunk := unpacked.read(1 << 20):
            if len(chunks) << 20 >= largest:
                raise too_large
            chunks.append(chunk)
    return b"".join(chunks)


def _check_shape(value: object, where: str, most: float = math.inf) -> None:
    """Refuse data that is nested too deeply, or that holds more than ``most`` values."""
    level, seen = [value], 0
    for _ in range(DEEPEST + 1):
        nested = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        if (seen := seen + sum(map(len, nested))) > most:
            raise InputError(f"{where} holds more than {most:,} values. Is it the right file?")
        if not (level := [item for items in nested for item in items]):
            return
    raise InputError(f"{where}: a value is nested more than {DEEPEST} levels deep. Is it the right file?")


def _check_keys(root: Any, path: Path) -> None:
    """Refuse a YAML mapping that repeats a key, because PyYAML would silently take the last value."""
    nodes, seen = [root] if root else [], set()
    for node in nodes:
        if node in seen:
            continue
        seen.add(node)
        if node.id == "sequence":
            nodes += node.value
        lines: dict[str, int] = {}
        for key, value in node.value if node.id == "mapping" else ():
            line = key.start_mark.line + 1
            if key.value in lines and key.value != "<<":
                raise InputError(f"{path}, line {line}: {key.value!r} is also on line {lines[key.value]}. Remove one.")
            lines[key.value] = line
            nodes.append(value)


def _json_rows(path: Path) -> Iterator[tuple[object, str]]:
    def unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        for key, value in pairs if len(fields) < len(pairs) else ():
            if fields[key] != value and fields[key] is not value:
                raise InputError(f"{path}, from line {line}: an object has two values for {key!r}. Remove one.")
        return fields

    text = read_text(path)
    decoder = json.JSONDecoder(object_pairs_hook=unambiguous)
    start, end, line = 0, 0, 1
    while found := _NOT_BLANK.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Repair or remove that record."
            ) from None
        except (RecursionError, ValueError):
            raise InputError(f"{path}, line {line}: a value is too deeply nested or too long.") from None
        _check_shape(value, f"{path}, line {line}")
        if isinstance(value, list):
            yield from ((item, f"{path}, item {number}") for number, item in enumerate(value, 1))
        else:
            yield value, f"{path}, line {line}"


def _table_rows(path: Path) -> Iterator[tuple[object, str]]:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(path)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        if sum(group.total_byte_size for group in groups) > LARGEST_FILE:
            raise InputError(f"{path} holds more than {LARGEST_FILE >> 20:,} MiB, the most for such a file.")
        rows = table.read().to_pylist()
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(
            f"Cannot read {path} as Parquet: {error}\nDownload it again; in a git clone, run `git lfs pull`."
        ) from None
    return ((row, f"{path}, row {number}") for number, row in enumerate(rows, 1))
