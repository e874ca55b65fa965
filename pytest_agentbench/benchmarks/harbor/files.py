"""The files of a task: which of them are copied into its container, and their hash."""

import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import InputError
from ...core.hashing import digest
from ...host.user_files import read_text
from .task import DOCKERFILE, ENVIRONMENT

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_IGNORE_FILE = ".harborignore"
# Tools leave these behind, and so they must not make it another task.
_LITTER = {"__pycache__", ".pytest_cache", ".DS_Store"}

#: Each set of patterns to ignore, with the folder to which they are relative.
_Rules = Sequence[tuple[Path, "GitIgnoreSpec"]]


def copied_files(task: Path, part: str) -> dict[str, Path]:
    """List the files and empty folders in one of a task's folders, by their paths within the task."""
    return {path.relative_to(task).as_posix(): path for path in _walk(task / part, task.resolve(), ())}


def files_hash(task: Path) -> str:
    """Hash the task's README, and all the files that can reach its image or container.

    Other files do not count, since the results of ``harbor:.`` are stored among them.
    """
    is_built = (task / DOCKERFILE).is_file()
    # Only in the context of a build does a link stay a link.
    context = sorted((task / ENVIRONMENT).rglob("*")) if is_built else []
    contents = {path: os.readlink(path) if path.is_symlink() else _content(path) for path in context}
    for part in ["tests", "solution"] if is_built else ["tests", "solution", ENVIRONMENT]:
        contents |= {path: _content(path) for path in copied_files(task, part).values()}
    contents |= {path: _content(path) for path in task.glob("README*")}
    named = {path.relative_to(task): content for path, content in contents.items()}
    return digest({name.as_posix(): content for name, content in named.items() if _LITTER.isdisjoint(name.parts)})


def _walk(path: Path, root: Path, rules: _Rules) -> Iterator[Path]:
    if _is_ignored(path, rules):
        return
    if path.is_symlink():
        target = Path(os.path.realpath(path))
        if not (target.is_relative_to(root) and target.exists()):
            raise InputError(f"The link {path} leads out of its task, or to nothing. Put the file itself there.")
        if any(target == parent.resolve() for parent in path.parents):
            raise InputError(f"The link {path} leads to a folder that holds it. Remove it.")
    if path.is_file():
        yield path
    elif path.is_dir():
        if (path / _IGNORE_FILE).is_file():
            from pathspec import GitIgnoreSpec

            rules = [*rules, (path, GitIgnoreSpec.from_lines(read_text(path / _IGNORE_FILE).splitlines()))]
        if not (children := sorted(path.iterdir())):
            yield path
        for child in children:
            yield from _walk(child, root, rules)


def _is_ignored(path: Path, rules: _Rules) -> bool:
    """Apply the patterns as git does: those of the nearest folder that has a match decide."""
    ending = "/" if path.is_dir() else ""
    verdicts = (spec.check_file(f"{path.relative_to(base)}{ending}").include for base, spec in reversed(rules))
    return path.name == _IGNORE_FILE or next((verdict for verdict in verdicts if verdict is not None), False)


def _content(path: Path) -> str:
    hashed = hashlib.sha256()
    if path.is_file():
        hashed.update(b"x" if path.stat().st_mode & stat.S_IXUSR else b"-")
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                hashed.update(chunk)
    return hashed.hexdigest()
