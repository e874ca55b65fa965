"""This module finds the Python interpreter that an environment is based on."""

import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import platformdirs

from ..core.errors import InfrastructureError
from ..host import processes
from ..host.cache import Progress, cache_dir, locked
from .uv import run_uv

_PROBE = """\
import importlib.util, json, platform, sys
base = getattr(sys, "_base_executable", sys.executable)
print(json.dumps([base, sys.base_prefix, platform.python_version(), bool(importlib.util.find_spec("_tkinter"))]))
"""


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    prefix: Path
    version: str
    has_tk: bool

    def is_version(self, series: str | None) -> bool:
        return series is None or self.version.startswith(f"{series}.")


def find_interpreter(series: str | None) -> Interpreter | None:
    """Find an installed Python of a series such as ``3.10``, and prefer one that has Tk.

    Without a series, take the running Python. AGENTBENCH_PYTHON overrides the search in both cases.
    """
    if chosen := os.environ.get("AGENTBENCH_PYTHON"):
        found = _inspect(os.path.expanduser(chosen))
        if found is None or not found.is_version(series):
            fault = f"is Python {found.version}" if found else "does not run"
            raise InfrastructureError(
                f"AGENTBENCH_PYTHON names {chosen}, which {fault}. "
                f"Point it at a Python {series or '3'} interpreter, or unset it."
            )
        return found
    if series is None:
        executable = getattr(sys, "_base_executable", sys.executable)
        return _interpreter(executable, sys.base_prefix, platform.python_version(), bool(find_spec("_tkinter")))
    without_tk = None
    for candidate in _candidates(series):
        found = _inspect(candidate)
        if found and found.is_version(series):
            if found.has_tk:
                return found
            without_tk = without_tk or found
    return without_tk


def provide_interpreter(series: str | None, progress: Progress) -> Interpreter:
    """Find a Python of this series, and have uv download one into the cache if none is installed."""
    if found := find_interpreter(series):
        return found
    downloads, said = cache_dir() / "pythons", ""
    with locked(downloads):
        if series and not find_interpreter(series):
            progress(f"Python {series} is not installed, so uv will download it.")
            try:
                run_uv("python", "install", "--no-bin", "--install-dir", downloads, series, cwd=cache_dir())
            except InfrastructureError as error:
                said = f"\n\n{error}"
    if found := find_interpreter(series):
        return found
    raise InfrastructureError(
        f"Python {series or 3} was not found. Install it, or name its interpreter in AGENTBENCH_PYTHON.{said}"
    )


def _candidates(series: str) -> Iterator[str]:
    if sys.version.startswith(f"{series}."):
        yield sys.executable
    # Version managers' folders are searched too, because their shims on PATH run only the active version.
    home = Path.home()
    managers = [
        Path(os.environ.get("PYENV_ROOT") or home / ".pyenv") / "versions",
        Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or platformdirs.user_data_path("uv") / "python"),
        home / ".asdf/installs/python",
        home / ".local/share/mise/installs/python",
        cache_dir() / "pythons",
    ]
    for folder in os.get_exec_path():
        if program := shutil.which(f"python{series}", path=folder):
            yield program
    for manager in managers:
        if os.access(manager, os.R_OK):
            yield from map(str, sorted(manager.glob(f"*/bin/python{series}"), reverse=True))


def _inspect(program: str) -> Interpreter | None:
    try:
        probe = processes.run([program, "-I", "-S", "-c", _PROBE], timeout=60)
        probe.check_returncode()
        return _interpreter(*json.loads(probe.stdout))
    except (OSError, subprocess.SubprocessError, ValueError):
        return None


def _interpreter(executable: str, prefix: str, version: str, has_tk: bool) -> Interpreter:
    return Interpreter(Path(executable).resolve(), Path(prefix).resolve(), version, has_tk)
