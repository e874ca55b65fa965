"""This module holds changes to a commit in git's index. What an agent wrote reaches git only on standard input."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..host.git import GitFailed, git

#: This is git's mode for a symbolic link.
LINK = "120000"
SUBMODULE = "160000"
NO_FILE = "000000"
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_NEXT_FILE = re.compile(rb"(?<=\n)(?=diff --git )")


class File(NamedTuple):
    #: The mode is written as git writes it, such as ``100644``.
    mode: str
    #: For a link, the data is its target.
    data: bytes


class Entry(NamedTuple):
    mode: str
    blob: str


DELETED = Entry(NO_FILE, "0" * 40)


def commit_files(folder: Path, files: Mapping[str, File]) -> None:
    """Make an empty folder a bare repository with one commit on ``main``, the same on every machine."""
    stream = [b"commit refs/heads/main\ncommitter Developer <developer@example.invalid> 0 +0000\ndata 6\nStart\n"]
    for path, file in files.items():
        quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
        stream += [f'M {file.mode} inline "{quoted}"\ndata {len(file.data)}\n'.encode(), file.data, b"\n"]
    git(folder, "init", "--quiet", "--bare", "--template=")
    git(folder, "--git-dir=.", "fast-import", "--quiet", stdin=b"".join(stream))


class Index:
    """An index holds changes to a commit, in a scratch repository that borrows its objects. No file is checked out."""

    def __init__(self, scratch: Path, commit: str, checkout: Path) -> None:
        self._scratch, self._commit, self._checkout = scratch, commit, checkout

    def reset(self, commit: str | None = None) -> None:
        self._git("read-tree", commit or self._commit)

    def settle(self) -> None:
        """Take the present state as the start, with which later changes are compared."""
        self._commit = self._git("write-tree").decode().strip()

    def entries(self) -> dict[str, Entry]:
        rows = (row.partition("\t") for row in self._rows("ls-files", "-z", "--stage"))
        return {path: Entry(*details.split()[:2]) for details, _, path in rows}

    def changes(self) -> dict[str, tuple[Entry, Entry]]:
        """Return the old and the new entry of each changed file, by its path."""
        rows = self._rows("diff-index", "--cached", "-z", "--no-renames", self._commit)
        fields = (row.removeprefix(":").split() for row in rows[::2])
        return {path: (Entry(f[0], f[2]), Entry(f[1], f[3])) for path, f in zip(rows[1::2], fields, strict=True)}

    def put(self, entries: Mapping[str, Entry]) -> None:
        ordered = sorted(entries.items(), key=lambda item: (item[1] != DELETED, item[0]))
        rows = "".join(f"{entry.mode} {entry.blob}\t{path}\0" for path, entry in ordered)
        self._git("update-index", "-z", "--index-info", stdin=os.fsencode(rows))

    def store(self, file: File, converted_as: str | None = None) -> Entry:
        """Store a file's content as a blob, and return its entry.

        If ``converted_as`` names a path, first undo what its git attributes do on checkout, such as changing line ends.
        """
        conversion = f"--path={converted_as}" if converted_as else "--no-filters"
        return Entry(file.mode, self._git("hash-object", "-w", "--stdin", conversion, stdin=file.data).decode().strip())

    def load(self, path: str, entry: Entry) -> File:
        """Return an entry's file as a checkout would write it."""
        how = ["--filters", f"--path={path}"] if entry.mode.startswith("100") else ["blob"]
        return File(entry.mode, self._git("cat-file", *how, entry.blob))

    def blob(self, entry: Entry) -> bytes:
        return self._git("cat-file", "blob", entry.blob)

    def matching(self, patterns: Iterable[str]) -> set[str]:
        """Return the files that these lines of a .gitignore would match, including deleted files."""
        return self._excluded(patterns, f"--with-tree={self._commit}")

    def ignored(self, new: Iterable[str], patterns: Iterable[str]) -> set[str]:
        """Return those new paths that the patterns or the commit's .gitignore files match.

        This also drops all changes from the index.
        """
        paths = dict.fromkeys(new, Entry("100644", _EMPTY_BLOB))
        self.put(paths)
        found = self._excluded(patterns, "--exclude-per-directory=.gitignore")
        self.reset()
        return found & paths.keys()

    def apply(self, patch: str, *, by_line_numbers: bool = False) -> str | None:
        """Apply a patch to the index. Return None if it applied, or else git's reason for refusing it.

        Git takes a hunk without context for the start or the end of a file, unless it may go ``by_line_numbers``.
        """
        command, data = ["apply", "--cached", "--whitespace=nowarn"], patch.encode(errors="backslashreplace")
        if by_line_numbers:
            command.append("--unidiff-zero")
        try:
            self._git(*command, stdin=data)
        except GitFailed as refusal:
            try:  # The files may have been saved with other line ends than the patch.
                self._git(*command, "--ignore-whitespace", stdin=data)
            except GitFailed:
                self._git("write-tree")  # This raises if the disk is at fault, and not the patch.
                return str(refusal)
        return None

    def patch(self) -> str:
        """Return the changes as a patch for ``git apply``."""
        command = ["diff-index", "--cached", "--patch", "--binary", "--full-index", "--no-renames", self._commit]

        def all_binary() -> bytes:
            attributes = self._scratch / "info" / "attributes"
            attributes.write_text("* -diff\n")
            patch = self._git(*command)
            attributes.unlink()
            return patch

        return patch_as_text(self._git(*command), all_binary)

    def _excluded(self, patterns: Iterable[str], option: str) -> set[str]:
        listed = self._scratch / "info" / "patterns"
        listed.write_bytes(os.fsencode("\n".join(patterns) + "\n"))
        return set(self._rows("ls-files", "-z", "--cached", "--ignored", f"--exclude-from={listed}", option))

    def _rows(self, *arguments: str) -> list[str]:
        return os.fsdecode(self._git(*arguments)).split("\0")[:-1]

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return git(self._checkout, f"--git-dir={self._scratch}", "--work-tree=.", *arguments, stdin=stdin)


def commit_of(snapshot: Path) -> str:
    return (snapshot / ".git" / "HEAD").read_text(encoding="ascii").strip()


@contextmanager
def index_of(objects: Path, commit: str, checkout: Path | None = None) -> Iterator[Index]:
    """Yield a temporary index that starts at this commit.

    ``checkout`` is an untouched checkout of the commit, of which only .gitignore and .gitattributes files are read.
    """
    with tempfile.TemporaryDirectory(prefix="agentbench-index-") as name:
        scratch = Path(name).resolve()
        for folder in ("objects/info", "refs", "info", "empty"):
            (scratch / folder).mkdir(parents=True)
        (scratch / "HEAD").write_text("ref: refs/heads/main\n")
        (scratch / "objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
        index = Index(scratch, commit, checkout or scratch / "empty")
        index.reset()
        yield index


def patch_as_text(patch: bytes, all_binary: Callable[[], bytes]) -> str:
    """Decode git's patch. A file that is not UTF-8 is taken from the same patch with all files as binary ones."""
    parts = _NEXT_FILE.split(patch)
    if not all(map(_is_text, parts)):
        binary = _NEXT_FILE.split(all_binary())
        parts = [part if _is_text(part) else other for part, other in zip(parts, binary, strict=True)]
    return b"".join(parts).decode(errors="backslashreplace")


def _is_text(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data
