"""This module builds a sample system's git repository from its ``history.yaml`` and ``source`` folder.

The samples' reports name commits by hash, so every byte of every commit is fixed here and none comes from the machine.
"""

from collections.abc import Iterator
from datetime import timezone
from pathlib import Path

from ..core.errors import InfrastructureError
from ..host.git import git

AUTHOR = "Sample Developer <developer@example.invalid>"


def build_repository(source: Path, target: Path) -> None:
    """Make the empty folder ``target`` a bare repository, with the history described in ``source`` on ``main``."""
    stream = "".join(_import_commands(source)).encode()
    git(target, "init", "--bare", "--template=", "--initial-branch=main", "--object-format=sha1")
    git(target, "--git-dir=.", "fast-import", "--quiet", stdin=stream)


def _import_commands(source: Path) -> Iterator[str]:
    import yaml

    history = source / "history.yaml"
    files: dict[str, str] = {}
    # Reading as text turns the line ends of a CRLF checkout back into LF.
    for mark, commit in enumerate(yaml.safe_load(history.read_text(encoding="utf-8")), start=1):
        changed = {path: (source / "source" / path).read_text(encoding="utf-8") for path in commit.get("add", [])}
        files.update(changed)
        for edit in commit.get("edit", []):
            path = edit["file"]
            matches = files.get(path, "").count(edit["old"])
            if matches != 1:
                raise InfrastructureError(
                    f"{history}: an edit in commit {mark} matches {path} {matches} times. It must match exactly once."
                )
            files[path] = changed[path] = files[path].replace(edit["old"], edit["new"])

        date = commit["date"]
        signature = f"{AUTHOR} {int(date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp())} +0000"
        yield f"commit refs/heads/main\nmark :{mark}\ncommitter {signature}\n"
        yield _data(commit["message"].strip() + "\n")
        for path, text in changed.items():
            yield f"M 100644 inline {path}\n{_data(text)}"
        if tag := commit.get("tag"):
            yield f"tag {tag}\nfrom :{mark}\ntagger {signature}\n" + _data(f"Version {tag}\n")


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}\n"
