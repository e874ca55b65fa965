"""This module finds and reads the BigCodeBench data in each form that users have it, and copies it to the cache."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError
from ...host.cache import Progress, cache_dir
from ...host.user_files import Record, read_records
from ..datasets import check_ids, data_files, parts_of_one, stage_rows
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
    check_ids([task.id for task in tasks], records)
    return tasks


def stage(subset: str, source: Path | None, progress: Progress) -> Path:
    """Put a checked copy of the data in the cache, and return its path.

    It is copied from ``source`` if that is given. Otherwise it is downloaded, unless the cache already has it.
    """

    def rows(path: Path) -> list[dict[str, object]]:
        records = read_dataset(path, subset)
        make_tasks(records, "complete")
        return [{name: record.fields.get(name) for name in _FIELDS} for record in records]

    def download_to(folder: Path) -> None:
        progress(f"Downloading {_REPOSITORIES[subset]} {VERSION} from Hugging Face.")
        download(_REPOSITORIES[subset], rf"(^|/){re.escape(VERSION)}\b.*\.parquet$", folder)

    return stage_rows(staged_path(subset), source, rows, download_to)


def _files_in(folder: Path, subset: str) -> list[Path]:
    """Choose the files of one version of one subset, from a folder that may hold several of both."""
    files = data_files(folder)
    of_subset = [file for file in files if bool(_HARD.search(str(file.relative_to(folder)))) == (subset == "hard")]
    # A download of the Hard repository says so only in the name of its folder, if at all.
    files = of_subset or (files if subset == "hard" else [])
    if not files:
        raise InputError(f"{folder} holds no Parquet or JSONL file of the {subset} set. Name the file itself.")

    versions = {file: _version(str(file.relative_to(folder))) for file in files}
    wanted = _version(VERSION) if _version(VERSION) in versions.values() else max(versions.values())
    return parts_of_one([file for file in files if versions[file] == wanted], folder)


def _version(name: str) -> tuple[int, ...]:
    found = _VERSION.search(name)
    return tuple(map(int, found.groups())) if found else ()
