"""Which of the host's files a program needs in its sandbox."""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..core.errors import InputError
from ..host import processes
from ..sandbox.mounts import in_system
from ..sandbox.spec import SYSTEM_PATH
from .source import imported_by

_PYTHON = re.compile(r"python[\d.]*")
# This script prints where the named modules are, without importing any of them.
_FIND_MODULES = """
import importlib.util, json, sys
specs = filter(None, map(importlib.util.find_spec, set(sys.argv[1:]) - set(sys.modules)))
places = [place for spec in specs for place in spec.submodule_search_locations or [spec.origin]]
print(json.dumps([each for each in places if each[0] == "/" and not each.startswith(sys.base_prefix + "/lib")]))
"""


class Installation:
    def __init__(self, base: Path, root: Path) -> None:
        self.mounts: list[Path] = []
        #: What it needs from the host's system folders. Only a task's own image may lack these.
        self.system: set[Path] = set()
        #: Folders to search for programs before the sandbox's own, and for Python's modules.
        self.path: list[str] = []
        self.python_path: list[str] = []
        #: The files and packages that decide what the program does, as far as they can be found.
        self.sources: list[Path] = []
        self._base = base
        self._root = root
        self._pythons: dict[Path, Path] = {}

    def add_program(self, name: str) -> Path | None:
        """Mount a program and return its path, or None if the host lacks it. A lone file's folder is not mounted."""
        found = self._base / Path(name).expanduser() if "/" in name else shutil.which(name)
        # A sandbox is Linux whatever the host, and has a Python of its own.
        if not found or not os.path.isfile(found) or (platform.system() != "Linux" and _PYTHON.fullmatch(name)):
            return None
        program = Path(os.path.abspath(found))
        if _is_shim(program):
            program = _behind(program, self._base)
        program = next(filter(_in_venv, [program, *_links_from(program)]), program.resolve())
        if _in_venv(program):
            self._mount(program.parent.parent)
            for python in _links_from(program.with_name("python")):
                self._add_file(python)
            # pip starts a script through /bin/sh if the path of its Python is too long for the first line.
            if "python" in "".join(_shebang(program)) or _shebang(program) == ["/bin/sh"]:
                self._add_modules(imported_by(program), program.with_name("python"))
        else:
            self._add_file(program)
            self._add_interpreter(program)
            if program.is_relative_to(self._root):
                self.sources.append(program)
        return program

    def command_for(self, name: str, program: Path) -> str | None:
        """Return the shell's text that runs a program, or None if its name will do."""
        # The sandbox's PATH leads to the benchmark's Python, which lacks the agent's libraries.
        if program in self._pythons:
            return shlex.join(map(str, [self._pythons[program], program]))
        return None if in_system(program) and not _PYTHON.fullmatch(name) else shlex.quote(str(program))

    def add_script(self, path: Path, interpreter: str) -> Path:
        """Mount a script. For a Python script, also mount the modules that it imports."""
        script = path.resolve()
        self._add_sources([script])
        if python := self._python_named(interpreter):
            self._add_modules(imported_by(script), python, script.parent)
        return script

    def add_module(self, name: str, interpreter: str) -> None:
        """Mount the module that ``python -m`` would find on the host."""
        top = name.partition(".")[0]
        if python := self._python_named(interpreter):
            self._add_modules([top], python, self._base)
            if any((self._base / each).exists() for each in (top, f"{top}.py")):
                self.python_path.append(str(self._base.resolve()))

    def add_data(self, name: str) -> Path | None:
        """Mount a file or a folder and return its path, or None if there is none of this name."""
        path = self._base / os.path.expanduser(name)
        if not os.path.exists(path):
            return None
        self._mount(_package_tree(path.resolve()) or path.resolve())
        return path.resolve()

    def _python_named(self, interpreter: str) -> Path | None:
        """Return a Python that can locate a script's imports, or None if the interpreter is not a Python.

        If the host has none of this name, the sandbox's will run the script, and ours can find its neighbours.
        """
        if not _PYTHON.fullmatch(os.path.basename(interpreter)):
            return None
        return self.add_program(interpreter) or Path(sys.executable)

    def _add_file(self, file: Path) -> None:
        prefix = file.parent.parent
        if in_system(file):
            if not _PYTHON.fullmatch(file.name):  # It would need its library, whose place may be taken.
                self.system.add(_global_package(file) or file)
        elif tree := _package_tree(file):
            self._mount(tree)
        elif file.parent.name == "bin" and _PYTHON.fullmatch(file.name):
            for part in filter(Path.exists, (prefix / "bin", prefix / "lib")):
                self._mount(part)
        else:
            self._mount(file)

    def _add_interpreter(self, script: Path) -> None:
        words = _shebang(script)
        searched = words[:1] == ["/usr/bin/env"] and len(words) > 1
        if not words or Path(words[0]) == script or not (found := self.add_program(words[searched])):
            return
        if not in_system(script):
            self.add_script(script, words[searched])
        if not searched:
            self._mount(Path(words[0]))
        elif _PYTHON.fullmatch(words[1]):
            self._pythons[script] = found
        elif not in_system(found):
            self.path.append(str(found.parent))

    def _add_modules(self, names: Iterable[str], python: Path, first: Path | None = None) -> None:
        """Mount these modules and their imports. The interpreter is asked, since only it can find editable installs."""
        pending, seen = set(names), set[str]()
        while pending := {name for name in pending - seen if name.isidentifier()}:
            seen |= pending
            try:
                argv = [str(python), "-E", "-c", _FIND_MODULES, *pending]
                said = processes.run(argv, cwd=first or python.parent, timeout=60)
                said.check_returncode()
                places = [Path(place) for place in json.loads(said.stdout.splitlines()[-1])]
            except (OSError, ValueError, IndexError, subprocess.SubprocessError) as error:
                raise InputError(f"The agent's interpreter {python} does not run ({error}). Repair it.") from None
            own = [place for place in places if not {"site-packages", "dist-packages"} & set(place.parts)]
            self._add_sources(own)
            pending = {name for place in own for name in imported_by(place)}

    def _add_sources(self, paths: list[Path]) -> None:
        for path in paths:
            self.add_data(str(path))
            self.sources.append(path)

    def _mount(self, path: Path) -> None:
        if not in_system(path) and not any(path.is_relative_to(mount) for mount in self.mounts):
            self.mounts = [*(mount for mount in self.mounts if not mount.is_relative_to(path)), path]


def _in_venv(program: Path) -> bool:
    return (program.parent.parent / "pyvenv.cfg").is_file()


def _shebang(script: Path) -> list[str]:
    """Return the words of a script's ``#!`` line, without any options."""
    try:
        with script.open("rb") as file:
            line = file.readline(300).decode(errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read the agent's program {script}: {error.strerror}.") from None
    if not line.startswith("#!"):
        return []
    return [word for word in line[2:].split() if not word.startswith("-")]


def _behind(shim: Path, folder: Path) -> Path:
    """Find the program behind a shim. Python can say where it is; for any other, the system's own is the best guess."""
    if _PYTHON.fullmatch(shim.name):
        with suppress(OSError, subprocess.SubprocessError):
            argv = [str(shim), "-c", "import sys; print(sys.executable)"]
            said = processes.run(argv, cwd=folder, timeout=60)
            said.check_returncode()
            return Path(os.fsdecode(said.stdout).strip())
    return Path(shutil.which(shim.name, path=SYSTEM_PATH) or shim)


def _is_shim(program: Path) -> bool:
    """Say whether this is a version manager's shim, which cannot run without the user's home."""
    return program.parent.name == "shims"


def _package_tree(file: Path) -> Path | None:
    return next((folder for folder in reversed(file.parents) if folder.name == "node_modules"), None)


def _global_package(file: Path) -> Path | None:
    """Return the folder of the package that ``npm install -g`` made, which holds its dependencies too."""
    if not (tree := _package_tree(file)):
        return None
    parts = file.relative_to(tree).parts
    return tree.joinpath(*parts[: 2 if parts[0].startswith("@") else 1])


def _links_from(path: Path) -> Iterator[Path]:
    """Yield each step along a chain of symbolic links, since each must exist in the sandbox."""
    for _ in range(20):
        if not path.is_symlink():
            break
        path = Path(os.path.normpath(path.parent / path.readlink()))
        yield path
    yield path.resolve()
