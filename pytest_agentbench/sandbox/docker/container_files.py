"""This module reads and writes a container's files through its shell, so that a user's permissions apply."""

import errno
import os
import shlex
from collections.abc import Callable, Sequence

LARGEST = 16 << 20
_REFUSALS = {
    errno.ENOENT: "No such file or directory",
    errno.EISDIR: "It is not a regular file",
    errno.ELOOP: "It is a symbolic link",
}

#: Runs a script with this input, and returns its exit status and its output.
Shell = Callable[[str, bytes], tuple[int, bytes]]


def read(shell: Shell, path: str, *, follow_links: bool) -> bytes:
    checks = [] if follow_links else [f'[ ! -L "$file" ] || exit {errno.ELOOP}']
    checks += [f'[ -e "$file" ] || exit {errno.ENOENT}', f'[ -f "$file" ] || exit {errno.EISDIR}']
    data = _on_file(shell, path, [*checks, f'head -c {LARGEST + 1} <"$file"'])
    if len(data) > LARGEST:
        raise OSError(errno.EFBIG, f"It is larger than {LARGEST >> 20} MiB", path)
    return data


def write(shell: Shell, path: str, data: bytes) -> None:
    check = f'[ ! -e "$file" ] || [ -f "$file" ] || exit {errno.EISDIR}'
    _on_file(shell, path, [check, 'mkdir -p "${file%/*}/" && cat >"$file"'], data)


def _on_file(shell: Shell, path: str, lines: Sequence[str], data: bytes = b"") -> bytes:
    """Run shell lines in which ``$file`` is the path, and return what they print. Raise OSError if they fail."""
    if "\0" in path:
        raise OSError(errno.EINVAL, "The name holds a NUL character", path)
    status, output = shell("\n".join([f"file={shlex.quote(os.path.join('.', path))}", *lines]), data)
    if status in _REFUSALS:
        raise OSError(status, _REFUSALS[status], path)
    if status:
        said = output[-200:].decode(errors="replace").strip().rpartition(": ")[2]
        raise OSError(errno.EIO, said or "It cannot be used", path)
    return output
