"""What decides an agent's answers besides its source: the files that it reads, and variables that name its model.

Each input has a name and a fingerprint of its content. The name is a path from the root directory, a pattern such as
``prompts/*.md`` for the list of some files, or ``$VARIABLE``.
"""

import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ..core.hashing import digest
from ..host.file_watch import WATCH
from ..host.run_folder import holds_run
from ..host.secrets import is_secret_name, without_credentials
from .source import python_files

_VARIABLE = re.compile(r"""["']([A-Z][A-Z0-9_]+)["']""")
_NAMES_A_MODEL = re.compile(r"MODEL|DEPLOYMENT")
_CIRCUMSTANCE = re.compile(r"URL|BASE|ENDPOINT|HOST|PORT|PROXY|TIMEOUT|RETRIES|^PYTEST_|^(HOME|PATH|PWD|TMPDIR)$")
SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", "/usr/lib/", "/run/", "/var/run/")
_GENERATED = re.compile(r"\.git|(site|dist)-packages|node_modules|.*cache_*", re.IGNORECASE)
_PROMPT_SUFFIXES = (".md", ".txt", ".j2", ".jinja", ".prompt")
_ENV_FILE = re.compile(r"\.env.*|.*\.env")
_KEY_FILE = re.compile(r".*\.pem|\.?secrets?\..*")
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
        self._read = {
            path for path, importers in WATCH.at_import.items() if modules & set(map(os.path.realpath, importers))
        }
        self._text = "\n".join(_read(file) for file in files)
        self._variables = set(filter(_may_decide_answers, _VARIABLE.findall(self._text)))
        variables = [f"${name}" for name in self._variables if _NAMES_A_MODEL.search(name)]
        self._fixed = [*variables, *(os.path.relpath(path, root) for path in shown)]
        self._seen: set[str] = set()
        self._reported: set[str] = set()

    def at_start(self, recorded: Iterable[str]) -> dict[str, str | None]:
        """Fingerprint what is known before any attempt, and the inputs that an earlier command recorded."""
        return self.fingerprints({*self._fixed, *recorded}) | self.news()

    def fingerprints(self, names: Iterable[str]) -> dict[str, str | None]:
        return {name: self._fingerprint(name) for name in sorted(names)}

    def news(self) -> dict[str, str | None]:
        """Fingerprint the files that were first read since the last call. One that the agent writes gets None."""
        found: dict[str, str | None] = {}
        # The next attempt in this process may be another agent's, which has not read these.
        read, WATCH.read = WATCH.read, set()
        self._read |= read
        for path in sorted(self._read - self._seen):
            self._seen.add(path)
            if self._is_input(Path(path)):
                self._reported.add(path)
                names = [os.path.relpath(path, self._root)]
                if os.path.dirname(path) + os.sep in self._read and path not in WATCH.written:
                    names.append(os.path.join(os.path.dirname(names[0]), f"*{Path(path).suffix}"))
                found |= {name: self._fingerprint(name) for name in names}
                if os.path.getsize(path) <= _LARGEST_FILE:
                    self._text += _read(Path(path))
        for path in self._reported & WATCH.written:
            self._reported.remove(path)
            found[os.path.relpath(path, self._root)] = None
        return found

    def model_choice(self, models: Collection[str], arguments: Iterable[str]) -> str:
        """Hash whatever may have chosen these models, apart from the agent's fixed parts.

        An agent may choose its model by task. Then this hash stays the same, as it does not when a variable has
        changed, or when a model's name comes from somewhere that we cannot see.
        """
        names = self._variables | {name for name in os.environ if _NAMES_A_MODEL.search(name)}
        values = {name: os.environ[name] for name in filter(_may_decide_answers, names) if name in os.environ}
        known = "\n".join([self._text, *values.values(), *arguments])
        # A provider's reply may add its own name or a date to that of the model.
        unexplained = [model for model in models if re.sub(r".*/|-\d{4}-?\d\d-?\d\d$", "", model) not in known]
        return digest(values, sorted(unexplained))

    def _is_input(self, path: Path) -> bool:
        inside = path.is_relative_to(self._root)
        parts = path.relative_to(self._root).parts if inside else path.parts
        if not inside and (
            str(path).startswith((*SYSTEM_FOLDERS, sys.prefix + os.sep, sys.base_prefix + os.sep))
            or (any(part.startswith(".") for part in parts) and path.suffix not in _PROMPT_SUFFIXES)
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
        if path.name.startswith("*"):
            return digest(sorted(file.name for file in path.parent.glob(path.name) if not _NOTES.fullmatch(file.name)))
        if not os.path.isdir(path):
            return digest(_content(path, _LARGEST_FILE))
        files = sorted(_files_in(path))
        largest = _LARGEST_FILE if len(files) <= _MOST_FILES else 0
        return digest([(file.relative_to(path).as_posix(), _content(file, largest)) for file in files])


def _content(file: Path, largest: int) -> str | int | None:
    try:
        if (size := file.stat().st_size) > largest or not file.is_file():
            return size
        text = _read(file)
    except OSError:
        return None
    if _ENV_FILE.fullmatch(file.name):  # A user who mends a refused key changes this file, and then resumes.
        names = ((line, line.partition("=")[0].strip()) for line in text.splitlines())
        return digest([line for line, name in names if _NAMES_A_MODEL.search(name) and _may_decide_answers(name)])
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


def _may_decide_answers(variable: str) -> bool:
    return not (is_secret_name(variable) or _CIRCUMSTANCE.search(variable))


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="backslashreplace")


def _holds_credentials(file: Path) -> bool:
    return bool(_KEY_FILE.fullmatch(file.name)) or is_secret_name(file.stem)
