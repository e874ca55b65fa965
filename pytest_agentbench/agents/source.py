"""Hashing an agent's source, so that a changed agent cannot resume a run."""

import ast
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from ..core.hashing import digest
from ..host.run_folder import holds_run


def source_hash(paths: Iterable[Path]) -> str:
    """Hash the content of these files, and of the Python files in these folders. Their location does not count."""
    hashes = set()
    for path in paths:
        for file in python_files(path):
            content = hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
            hashes.add((file.relative_to(path).as_posix(), content))
    return digest(sorted(hashes))


def python_files(path: Path) -> list[Path]:
    """List a folder's modules. A file stands for itself."""
    return [file for file in (_modules_in(path) if path.is_dir() else [path]) if file.is_file()]


def _modules_in(folder: Path) -> Iterator[Path]:
    """Yield a folder's Python files, except those of a stored run or a virtual environment."""
    for parent, folders, names in os.walk(folder):
        if holds_run(Path(parent)) or "pyvenv.cfg" in names:
            folders.clear()
        else:
            yield from (Path(parent, name) for name in names if name.endswith(".py"))


def source_of(module: ModuleType | None) -> list[Path]:
    """Return the folders of the whole package that a module is part of, or else its file."""
    if module is None:
        return []
    top = sys.modules.get(module.__name__.partition(".")[0], module)
    if folders := getattr(top, "__path__", None):
        return [Path(folder) for folder in folders]
    return [Path(module.__file__)] if getattr(module, "__file__", None) and module.__file__ else []


def with_local_imports(path: Path, root: Path, *, through_packages: bool = False) -> list[Path]:
    """Return the path and the project's own modules that it imports, directly or through one another.

    The hash of an agent's source follows only the imports of single files, since stored runs must still match it.
    """
    found = [path]
    folders = [path.parent, root, *(Path(entry) for entry in sys.path if _is_local(entry, root))]
    for file in found:
        followed = through_packages if file.is_dir() else file.suffix == ".py" and file.is_file()
        if followed and "site-packages" not in file.parts:
            places = (folder / name for top in imported_by(file) for folder in folders for name in (top, f"{top}.py"))
            found += [place for place in dict.fromkeys(places) if place.exists() and place not in found]
    return found


def imported_by(path: Path) -> set[str]:
    """Return the top-level names that a file or a package imports."""
    if path.is_dir():
        return {name for file in _modules_in(path) for name in imported_by(file)}
    names = []
    with suppress(SyntaxError, ValueError, OSError):  # It may be imported only on another Python.
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module:
                names.append(node.module)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                names += [alias.name for alias in node.names]
    return {name.partition(".")[0] for name in names} - {"pytest_agentbench"}


def _is_local(entry: str, root: Path) -> bool:
    return Path(entry).is_relative_to(root) and "site-packages" not in entry.split(os.sep)
