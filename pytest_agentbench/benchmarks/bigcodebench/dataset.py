"""This module finds and reads the BigCodeBench data in each form that users have it, and copies it to the cache."""

import json
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError
from ...host.cache import Progress, cache_dir, locked
from ...host.files import write_text
from ...host.user_files import Record, read_records
from ..hub import download
from .task import CodeTask, make_task

#: The official tool uses this version of the data.
VERSION = "v0.1.4"
SIZES = {"full": 1140, "hard": 148}
_REPOSITORIES = {"full": "bigcode/bigcodebench", "hard": "bigcode/bigcodebench-hard"}
_PATH_VARIABLES = ["BIGCODEBENCH_OVERRIDE_PATH", "CHIMERA_BIGCODEBENCH_PATH"]
_FIELDS = ["task_id", "entry_point", "instruct_prompt", "complete_prompt", "code_prompt"]
_FIELDS += ["canonical_solution", "test", "libs"]

_VERSION = re.compile(r"v(\d+)\.(\d+)\.(\d+)")
_SHARD = re.compile(r"-\d{5}-of-(\d{5})")
_HARD = re.compile(r"(?<![a-z])hard(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Variant:
    #: The subset is ``full``, ``hard`` or ``samples``.
    subset: str
    #: The split says which prompt the agent gets: ``instruct`` or ``complete``.
    split: str


VARIANTS = {
    "bigcodebench": Variant("full", "instruct"),
    "bigcodebench-complete": Variant("full", "complete"),
    "bigcodebench-hard": Variant("hard", "instruct"),
    "bigcodebench-hard-complete": Variant("hard", "complete"),
    "bigcodebench-samples": Variant("samples", "instruct"),
}


def staged_path(subset: str) -> Path:
    return cache_dir() / "datasets" / "bigcodebench" / f"{subset}.jsonl"


def path_from_environment() -> Path | None:
    return next((Path(os.environ[name]).expanduser() for name in _PATH_VARIABLES if os.environ.get(name)), None)


def read_dataset(path: Path, subset: str) -> list[Record]:
    if not path.exists():
        raise InputError(f"The BigCodeBench data {path} does not exist. Check the path.")
    files = _files_in(path, subset) if path.is_dir() else [path]
    records = [record for file in files for record in read_records(file)]
    if not records:
        raise InputError(f"{path} holds no tasks. Check the path, or download the data again.")
    if subset == "hard" and len(records) == SIZES["full"]:
        raise InputError(f"{path} holds the full set, not the Hard subset. Use the name `bigcodebench` for it.")
    return records


def make_tasks(records: list[Record], split: str) -> list[CodeTask]:
    tasks = [make_task(record, split) for record in records]
    first_seen: dict[str, Record] = {}
    for task, record in zip(tasks, records, strict=True):
        earlier = first_seen.setdefault(task.id, record)
        if earlier is not record:
            raise InputError(f"{record.where}: the id {task.id!r} is also at {earlier.where}. Remove one of them.")
    return tasks


def stage(subset: str, source: Path | None, progress: Progress) -> Path:
    """Put a checked copy of the data in the cache, and return its path.

    It is copied from ``source`` if that is given. Otherwise it is downloaded, unless the cache already has it.
    """
    target = staged_path(subset)
    with locked(target):
        if source:
            _write(target, read_dataset(source, subset))
        elif not target.exists():
            with tempfile.TemporaryDirectory() as folder:
                progress(f"Downloading {_REPOSITORIES[subset]} {VERSION} from Hugging Face.")
                download(_REPOSITORIES[subset], rf"(^|/){re.escape(VERSION)}\b.*\.parquet$", Path(folder))
                _write(target, read_dataset(Path(folder), subset))
    return target


def _write(target: Path, records: list[Record]) -> None:
    make_tasks(records, "complete")
    rows = ({name: record.fields.get(name) for name in _FIELDS} for record in records)
    write_text(target, "".join(json.dumps(row) + "\n" for row in rows))


def _files_in(folder: Path, subset: str) -> list[Path]:
    """Choose the files of one version of one subset, from a folder that may hold several of both."""
    files = _data_files(folder)
    of_subset = [file for file in files if bool(_HARD.search(str(file.relative_to(folder)))) == (subset == "hard")]
    # A download of the Hard repository says so only in the name of its folder, if at all.
    files = of_subset or (files if subset == "hard" else [])
    if not files:
        raise InputError(f"{folder} holds no Parquet or JSONL file of the {subset} set. Name the file itself.")

    versions = {file: _version(str(file.relative_to(folder))) for file in files}
    wanted = _version(VERSION) if _version(VERSION) in versions.values() else max(versions.values())
    files = [file for file in files if versions[file] == wanted]
    depth = min(len(file.parts) for file in files)
    files = [file for file in files if len(file.parts) == depth]

    if len({_SHARD.sub("", str(file)) for file in files}) > 1:
        names = ", ".join(str(file.relative_to(folder)) for file in files[:5])
        raise InputError(f"{folder} holds several files that could be the data ({names}). Name one of them.")
    shard = _SHARD.search(files[0].name)
    if shard and int(shard[1]) != len(files):
        raise InputError(f"{folder} holds {len(files)} of the data's {int(shard[1])} parts. Download it again.")
    return files


def _data_files(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    # Plain JSON counts last, since downloads keep their metadata in it.
    for endings in [(".parquet", ".jsonl", ".jsonl.gz"), (".json", ".json.gz")]:
        if files := sorted(file for file in found if file.name.endswith(endings)):
            return files
    return []


def _version(name: str) -> tuple[int, ...]:
    found = _VERSION.search(name)
    return tuple(map(int, found.groups())) if found else ()
