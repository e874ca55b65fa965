"""Carrying a patch's changes into the container that runs the tests, without those to protected files.

The patch is applied in a container of its own. So no failed way of applying it leaves anything behind, and a file
that is set aside has never been touched, even if git ignores it. The commands work with GNU's tools and busybox's.
"""

import base64
import os
import posixpath
import shlex
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import closing
from pathlib import Path

from ...core.errors import InfrastructureError
from ...host.git import GitFailed, git
from ...sandbox.docker.task_container import TaskContainer
from ...sandbox.mounts import TRUSTING_GIT
from ..index import DELETED, LINK, File, index_of
from ..protection import literally, packaged_sources, set_aside
from .task import Row
from .testbed import ACTIVATE, APPLY_EXACTLY, check_count, read_changes, step

_PATCH = "/tmp/changes.patch"
#: After the exact way come upstream's, in its order. The last accepts a patch that is applied already.
_WAYS = [
    f"cat >{_PATCH}; {APPLY_EXACTLY} <{_PATCH} 2>/dev/null || git apply <{_PATCH}",
    "git update-index -q --refresh; git apply --3way",
    "git apply --reject",
    "patch --batch --forward --fuzz=5 -p1",
    "git apply --check --reverse",
]
_APPLY_SECONDS = 300
#: A row has a file's kind, its inode and the time of its last change, and then its path, which need not be UTF-8.
#: Both parts end in two slashes, since no path holds those.
_LIST_FILES = """
set -o pipefail; find . -name .git -prune -o ! -type d -print0 | xargs -0r stat -c '%A %i %z//%n//' | base64
"""
_IN_PYTHON = f"{ACTIVATE}; cd /; if python=$(command -v python || command -v python3); then $python -; fi"
_LIBRARIES = """
import pkgutil, sys
print(" ".join(each[1] for each in pkgutil.iter_modules([p for p in sys.path if p and not p.startswith("/testbed")])))
"""
_ARCHIVE = "/tmp/changes.tar"
_FOR_EACH_PATH = 'while IFS= read -r -d "" path'
_PACK = f'{_FOR_EACH_PATH}; do paths+=("$path"); done; tar -cf {_ARCHIVE} "${{paths[@]}}"'
_REMOVE = f'{_FOR_EACH_PATH}; do rm -rf "$path" || exit; rmdir -p "${{path%/*}}" 2>/dev/null; done; true'
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

#: A listing has a stamp for each file, which changes when the file does.
_Listing = Mapping[str, str]


class DoesNotApply(Exception):
    """The message is what git said."""


def restore_test_files(row: Row, testbed: TaskContainer) -> None:
    """Make sure that the row's script can apply the hidden tests. If it could not, it would run the old ones."""
    if not (paths := _files_of(row.test_patch)):
        return
    # An image that was built from an archive has a history of its own, without the base commit.
    script = f"""
        base=$(git rev-parse --quiet --verify '{row.base_commit}^{{commit}}' || echo HEAD)
        for path in {shlex.join(paths)}; do
          rm -rf -- "$path" || exit
          git cat-file -e "$base:$path" 2>/dev/null || continue
          git --literal-pathspecs checkout -q "$base" -- "$path" || exit
        done
        git apply --check
    """
    step(testbed, "apply the hidden tests", script, _encode(row.test_patch), TRUSTING_GIT)


def carry_over(row: Row, patch: str, start: Callable[[], TaskContainer], testbed: TaskContainer) -> list[str]:
    """Make the patch's changes in the testbed, and return the protected files whose changes were set aside."""
    # A patch that was stripped has lost its last newline, and maybe an empty line that git needs too.
    data = _encode(patch if patch.endswith("\n") else f"{patch}\n\n")
    refusals = []
    for way in _WAYS:
        with closing(start()) as scratch:
            before = _listing(scratch)
            result = scratch.execute(way, timeout=_APPLY_SECONDS, user="0", env=TRUSTING_GIT, stdin=data)
            if result.status:
                refusals.append(result.output)
                continue
            after = _listing(scratch)
            changed = {path for path in {*before, *after} if before.get(path) != after.get(path)}
            check_count(len(changed))
            aside = _protected(row, before, after, changed, testbed)
            kept = sorted(changed - set(aside))
            _copy([path for path in kept if path in after], kept, scratch, testbed)
            return aside
    raise DoesNotApply(refusals[0])


def _listing(container: TaskContainer) -> _Listing:
    listed = os.fsdecode(base64.b64decode(step(container, "list the files", _LIST_FILES)))
    rows = (row.partition("//./") for row in listed.split("//\n")[:-1])
    return {path: stamp for stamp, _, path in rows}


def _protected(
    row: Row, before: _Listing, after: _Listing, changed: Collection[str], testbed: TaskContainer
) -> list[str]:
    def libraries() -> list[str]:
        return step(testbed, "list the libraries", _IN_PYTHON, _LIBRARIES.encode()).split()

    reference, hidden = _files_of(row.patch), _files_of(row.test_patch)
    runners = {posixpath.normpath(word) for word in row.script_parts[1].split()} & before.keys()
    # An attribute could keep git from applying the hidden tests.
    patterns = [".gitattributes", *map(literally, runners), *(f"!{literally(path)}" for path in reference)]
    patterns += map(literally, hidden)  # So could a folder in the place of one.
    # The rules read only names and kinds, so the index needs no file's content.
    with tempfile.TemporaryDirectory() as no_objects, index_of(Path(no_objects), _EMPTY_TREE) as index:
        old, new, link = (index.store(File(*each)) for each in [("100644", b""), ("100644", b"new"), (LINK, b"new")])
        index.put(dict.fromkeys(before, old))
        index.settle()
        sources = [*reference, *packaged_sources(index)]
        present = {path: link if after[path].startswith("l") else new for path in changed if path in after}
        index.put(dict.fromkeys(changed, DELETED) | present)
        return set_aside(index, hidden, patterns, libraries, lambda: sources)


def _copy(present: Collection[str], changed: Collection[str], scratch: TaskContainer, testbed: TaskContainer) -> None:
    step(testbed, "make the changes", _REMOVE, _names(changed))
    if present:
        step(scratch, "pack the changes", _PACK, _names(present))
        step(testbed, "make the changes", "tar -xf -", read_changes(scratch, _ARCHIVE))


def _files_of(patch: str) -> list[str]:
    """List the files that one of the row's own patches touches. A renamed file has both its names."""
    if not patch.strip():
        return []
    try:
        listed = [git(Path(os.sep), "apply", "--numstat", "-z", *way, stdin=_encode(patch)) for way in ([], ["-R"])]
    except GitFailed as error:
        raise InfrastructureError(f"The task's row holds a damaged patch ({error}). Fetch the data again.") from None
    return sorted({row.split("\t", 2)[2] for row in os.fsdecode(b"".join(listed)).split("\0")[:-1]})


def _names(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"./{path}\0" for path in paths))


def _encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
