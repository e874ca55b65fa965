"""Finding and reading SWE-bench's rows, and the index from which they are collected."""

import hashlib
import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from ...core.errors import InfrastructureError, InputError
from ...core.hashing import digest
from ...host.cache import Progress, cache_dir, remembered
from ...host.user_files import LARGEST_FILE, Record, read_records
from ..datasets import check_ids, data_files, parts_of_one, stage_rows
from ..hub import download
from . import VARIANTS
from .task import Heading, IssueTask, Row, make_task, parse_record

#: Raise this with every change to ``Heading``, to ``Row`` or to the checks of a record.
_INDEX_VERSION = 1
_TEST_SPLIT = r"(^|/)test([-./][^/]*)?"
_COLUMNS = ["instance_id", "repo", "difficulty", "problem_statement", "base_commit", "patch", "test_patch"]
_COLUMNS += ["FAIL_TO_PASS", "PASS_TO_PASS", "image", "eval_script", "log_parser", "eval_type"]


def staged_path(name: str) -> Path:
    return cache_dir() / "datasets" / "swebench" / f"{name}.jsonl"


def stage(name: str, source: Path | None, progress: Progress) -> Path:
    """Put a checked copy of a variant in the cache, from ``source`` or else from Hugging Face, and return its path."""

    def rows(path: Path) -> list[dict[str, object]]:
        records = _records(_files_at(path))
        _parse(records)
        return [{column: record.fields.get(column) for column in _COLUMNS} for record in records]

    def download_to(folder: Path) -> None:
        progress(f"Downloading {VARIANTS[name].repository} from Hugging Face.")
        download(VARIANTS[name].repository, rf"{_TEST_SPLIT}\.parquet$", folder)

    return stage_rows(staged_path(name), source, rows, download_to)


def read_tasks(path: Path) -> list[IssueTask]:
    """Make the tasks from an index in the cache. The data itself is parsed to make that, and for grading."""
    files = _files_at(path)
    parsed = cache(lambda: _parse(_records(files)))

    def read_row(heading: Heading) -> Row:
        if heading not in parsed():
            raise InfrastructureError(f"The row of {heading.id} in {path} changed during the run. Start a new run.")
        return parsed()[heading]

    content = [_INDEX_VERSION, *map(_content_hash, files)]
    index = cache_dir() / "datasets" / "swebench" / f"index-{digest(list(map(str, files)))}.json"
    _, rows = remembered(index, lambda: (content, list(parsed())), lambda known: known[0] == content)
    headings = (Heading(*row) for row in rows)
    return [make_task(heading, partial(read_row, heading)) for heading in headings]


def _files_at(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"The SWE-bench data {path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    if not (files := data_files(path)):
        raise InputError(f"{path} holds no Parquet or JSON file. Name the file itself.")
    of_split = [file for file in files if re.search(f"{_TEST_SPLIT}$", file.relative_to(path).as_posix())]
    return parts_of_one(of_split or files, path)


def _records(files: Sequence[Path]) -> list[Record]:
    if not (records := [record for file in files for record in read_records(file)]):
        raise InputError(f"{files[0]} holds no tasks. Check the path, or download the data again.")
    return records


def _parse(records: Sequence[Record]) -> dict[Heading, Row]:
    parsed = list(map(parse_record, records))
    check_ids([heading.id for heading, _ in parsed], records)
    return dict(parsed)


def _content_hash(file: Path) -> str | None:
    """Hash a file. One that cannot be read has no hash, and the reader of its records says why."""
    try:
        is_readable = file.is_file() and file.stat().st_size <= LARGEST_FILE
        return hashlib.sha256(file.read_bytes()).hexdigest() if is_readable else None
    except OSError:
        return None
