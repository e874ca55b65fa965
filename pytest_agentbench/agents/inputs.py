"""What decides an agent's answers besides its source: the files that it reads, and variables that name its model.

Each input has a name, which is a path from the root directory or ``$VARIABLE``, and a fingerprint of its content.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..core.hashing import digest
from ..host.file_watch import WATCH
from ..host.run_folder import holds_run
from ..host.secrets import is_secret_name, without_credentials
from .source import python_files

_MODEL_VARIABLE = re.compile(rb"""["'](\w*(?:MODEL|DEPLOYMENT)\w*)["']""")
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", "/usr/lib/", "/run/", "/var/run/")
_GENERATED = re.compile(r"\.git|(site|dist)-packages|node_modules|.*cache_*", re.IGNORECASE)
# A user who mends a refused key changes one of these, and then resumes.
_CREDENTIALS = re.compile(r"\.env.*|.*\.(env|pem)|\.?secrets?\..*")
_NOTES = re.compile(r"(readme|notes?|todo|changelog|licen[cs]e)\b.*", re.IGNORECASE)
# Beyond these limits, only sizes are compared.
_LARGEST_FILE, _MOST_FILES = 4 << 20, 2000


class AgentInputs:
    def __init__(self, root: Path, sources: Iterable[Path], shown: Iterable[Path]) -> None:
        """``sources`` are a Python agent's modules and packages, and ``shown`` is what a program can see."""
        self._root = root
        files = {file for source in sources for file in python_files(source)}
        modules = {os.path.realpath(file) for file in files}
        WATCH.importing = False
        for path, importers in WATCH.at_import.items():
            if modules & set(map(os.path.realpath, importers)):
                WATCH.read.add(path)
        variables = {f"${name.decode()}" for file in files for name in _MODEL_VARIABLE.findall(file.read_bytes())}
        self._fixed = [*variables, *(os.path.relpath(path, root) for path in shown)]
        self._seen: set[str] = set()
        self._reported: set[str] = set()

    def at_start(self, recorded: Iterable[str]) -> dict[str, str | None]:
        """Fingerprint what is known before any attempt, and the inputs that an earlier command recorded."""
        found: dict[str, str | None] = {name: self._fingerprint(name) for name in sorted({*self._fixed, *recorded})}
        return found | self.news()

    def news(self) -> dict[str, str | None]:
        """Fingerprint the files that were first read since the last call. One that the agent writes gets None."""
        found: dict[str, str | None] = {}
        for path in sorted(WATCH.read - self._seen):
            self._seen.add(path)
            if self._is_input(Path(path)):
                self._reported.add(path)
                name = os.path.relpath(path, self._root)
                found[name] = self._fingerprint(name)
        for path in self._reported & WATCH.written:
            self._reported.remove(path)
            found[os.path.relpath(path, self._root)] = None
        return found

    def _is_input(self, path: Path) -> bool:
        inside = path.is_relative_to(self._root)
        parts = path.relative_to(self._root).parts if inside else path.parts
        if not inside and (
            str(path).startswith((*_SYSTEM, sys.prefix + os.sep, sys.base_prefix + os.sep))
            or any(part.startswith(".") for part in parts)
        ):
            return False
        if any(map(_GENERATED.fullmatch, parts[:-1])) or _holds_credentials(path):
            return False
        # A file that has changed since the command began is one of the run's products.
        return os.path.isfile(path) and (str(path) in WATCH.written or path.stat().st_mtime < WATCH.started)

    def _fingerprint(self, name: str) -> str:
        if name.startswith("$"):
            return digest(os.environ.get(name[1:]))
        path = self._root / name
        if not os.path.isdir(path):
            return digest(_content(path, _LARGEST_FILE))
        files = sorted(_files_in(path))
        largest = _LARGEST_FILE if len(files) <= _MOST_FILES else 0
        return digest([(file.relative_to(path).as_posix(), _content(file, largest)) for file in files])


def _content(file: Path, largest: int) -> str | int | None:
    try:
        if (size := file.stat().st_size) > largest or not file.is_file():
            return size
        text = file.read_text(encoding="utf-8", errors="backslashreplace")
    except OSError:
        return None
    # A settings file may hold the key beside the prompt.
    is_settings = file.suffix in (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg")
    return digest(without_credentials(text) if is_settings else text)


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        if holds_run(Path(parent)) or "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not _GENERATED.fullmatch(name)]
        files = (Path(parent, name) for name in names if not _NOTES.fullmatch(name))
        yield from (file for file in files if not _holds_credentials(file))


def _holds_credentials(file: Path) -> bool:
    return bool(_CREDENTIALS.fullmatch(file.name)) or is_secret_name(file.stem)
