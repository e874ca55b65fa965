"""A step's output: files of issues, the list of what was dropped, and in a hidden folder what a resume needs."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import InputError
from ..host.files import write_json
from ..host.user_files import read_record
from .issue import GitHubIssue, Json
from .memo import Memo
from .outputs import replace_output

STATE = ".agentbench"
DROPPED = "dropped.jsonl"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.state = path / STATE
        self.memo = Memo(self.state / "memo.jsonl")

    def publish(self, issues: Sequence[GitHubIssue], source: str) -> None:
        """Write these issues in place of those that came from ``source`` before."""
        files: dict[str, list[Json]] = defaultdict(list)
        for issue in issues:
            files[issue.file.as_posix()].append(issue.fields)
        index = self.state / "files.json"
        sources = read_record(index).fields if index.exists() else {}
        for name in files:
            if name not in sources and (self.path / name).exists():
                raise InputError(f"{self.path / name} is in the way. Move it, and repeat the command: no work is lost.")
        sources |= dict.fromkeys(files, source)
        write_json(index, sources)
        for name in (name for name in sources if sources[name] == source):
            replace_output(self.path / name, json.dumps(files[name], indent=2) + "\n" if name in files else None)


@contextmanager
def open_folder(path: Path) -> Iterator[Folder]:
    import filelock

    try:
        (path / STATE).mkdir(parents=True, exist_ok=True)
        held = filelock.FileLock(path / STATE / "lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"Another command is writing to {path}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}. Choose another --output-dir.") from None
    with held:
        yield Folder(path)


def json_lines(rows: Sequence[Json]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)
