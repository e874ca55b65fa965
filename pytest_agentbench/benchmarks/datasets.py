"""Finding a dataset's files in a folder, and keeping a checked copy of its rows in the cache."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from ..core.errors import InputError
from ..host.cache import locked
from ..host.files import write_text
from ..host.user_files import Record

_SHARD = re.compile(r"-\d{5}-of-(\d{5})")


def data_files(folder: Path) -> list[Path]:
    """List the files at any depth that could hold rows."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    # Plain JSON counts last, since downloads keep their metadata in it.
    for endings in [(".parquet", ".jsonl", ".jsonl.gz"), (".json", ".json.gz")]:
        if files := sorted(file for file in found if file.name.endswith(endings)):
            return files
    return []


def parts_of_one(files: Sequence[Path], folder: Path) -> list[Path]:
    """Return those files that are nearest to the folder, if they are one file or all the parts of one."""
    depth = min(len(file.parts) for file in files)
    files = [file for file in files if len(file.parts) == depth]
    if len({_SHARD.sub("", str(file)) for file in files}) > 1:
        names = ", ".join(str(file.relative_to(folder)) for file in files[:5])
        raise InputError(f"{folder} holds several files that could be the data ({names}). Name one of them.")
    shard = _SHARD.search(files[0].name)
    if shard and int(shard[1]) != len(files):
        raise InputError(f"{folder} holds {len(files)} of the data's {int(shard[1])} parts. Download it again.")
    return files


def check_ids(ids: Sequence[str], records: Sequence[Record]) -> None:
    """Refuse two rows with one id."""
    first_seen: dict[str, Record] = {}
    for id, record in zip(ids, records, strict=True):
        earlier = first_seen.setdefault(id, record)
        if earlier is not record:
            raise InputError(f"{record.where}: the id {id!r} is also at {earlier.where}. Remove one of them.")


def stage_rows(
    target: Path,
    source: Path | None,
    read: Callable[[Path], Iterable[Mapping[str, object]]],
    download: Callable[[Path], None],
) -> Path:
    """Write the rows that ``read`` finds in ``source`` to ``target``, and return that.

    Without a source, they come from a folder that ``download`` fills, unless the target exists.
    """
    with locked(target), tempfile.TemporaryDirectory() as folder:
        if not source and not target.exists():
            download(source := Path(folder))
        if source:
            write_text(target, "".join(json.dumps(row) + "\n" for row in read(source)))
    return target
