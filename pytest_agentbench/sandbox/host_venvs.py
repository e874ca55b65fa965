"""This module builds virtual environments in the cache, for the sandboxes that run the host's own programs."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InfrastructureError
from ..core.finding import Finding
from ..core.hashing import digest
from ..host import processes
from ..host.cache import Progress, build_once, cache_dir, note_use
from ..host.text import count
from .interpreters import Interpreter, find_interpreter, provide_interpreter
from .spec import SYSTEM_PATH, base_environment
from .uv import run_uv
from .venvs import PROGRAMS, Recipe, Venv


@dataclass(frozen=True)
class HostVenv(Venv):
    #: The environment is relocatable, so a sandbox may mount this folder at another path.
    folder: Path
    #: This is the installation of Python that the environment is based on.
    python_prefix: Path


class HostSandbox:
    """This base class provides Python environments for the bubblewrap sandbox and the local one."""

    def __init__(self) -> None:
        self._venvs: dict[str, HostVenv] = {}

    def prepare(self, progress: Progress) -> list[str]:
        return []

    def provide(self, recipe: Recipe, progress: Progress) -> HostVenv:
        key = digest(vars(recipe))
        if key not in self._venvs:
            interpreter = provide_interpreter(recipe.python, progress)
            folder = provide_venv(recipe, interpreter, progress)
            self._venvs[key] = HostVenv(str(folder), _missing_programs(interpreter), folder, interpreter.prefix)
        return self._venvs[key]

    def diagnose(self, recipe: Recipe) -> list[Finding]:
        try:
            interpreter = find_interpreter(recipe.python)
        except InfrastructureError as error:
            return [Finding(False, str(error))]
        if interpreter is None:
            text = f"Python {recipe.python} is not installed. uv will download it, or set AGENTBENCH_PYTHON."
            return [Finding(False, text)]
        findings = [Finding(True, f"Python {interpreter.version} at {interpreter.executable}")]
        if recipe.packages:
            venv = _location(recipe, interpreter)
            findings.append(Finding(True, f"libraries at {venv}" if venv.exists() else "libraries: built on first use"))
            if lacks := _missing_programs(interpreter):
                findings.append(Finding(False, f"Not installed, though some tasks need it: {', '.join(lacks)}."))
        return findings


def provide_venv(recipe: Recipe, interpreter: Interpreter, progress: Progress) -> Path:
    def build(folder: Path) -> None:
        python = folder / "bin" / "python"
        run_uv("venv", "--relocatable", "--no-project", "--python", interpreter.executable, folder, cwd=folder.parent)
        if recipe.packages:
            progress(recipe.announcement(f"on Python {interpreter.version}"))
            options = ["--compile-bytecode", "--python", str(python)]
            run_uv("pip", "install", *options, *recipe.packages, cwd=folder.parent, progress=progress)
        if recipe.warm_up:
            _warm_up(folder, recipe.warm_up)

    venv = build_once(_location(recipe, interpreter), build)
    installed = sum(1 for _ in venv.glob("lib/python*/site-packages/*.dist-info"))
    if installed < len(recipe.packages) or not (venv / "bin" / "python").exists():
        raise InfrastructureError(f"The library environment is incomplete. Delete {venv} to have it rebuilt.")
    note_use(venv, f"Python {interpreter.version} with {count(len(recipe.packages), 'package')}")
    return venv


def _location(recipe: Recipe, interpreter: Interpreter) -> Path:
    key = digest(list(recipe.packages), list(recipe.warm_up), str(interpreter.executable))
    return cache_dir() / "venvs" / f"python{interpreter.version}-{key}"


def _missing_programs(interpreter: Interpreter) -> list[str]:
    missing = [name for name in PROGRAMS if not shutil.which(name, path=SYSTEM_PATH)]
    if not interpreter.has_tk:
        missing.append("Tk")
    return missing


def _warm_up(venv: Path, modules: Sequence[str]) -> None:
    """Import the modules once, so that what they cache in the home folder becomes part of the environment."""
    home = venv / "home"
    home.mkdir()
    home.chmod(0o755)
    result = processes.run(
        [venv / "bin" / "python", "-c", f"import {', '.join(modules)}"],
        cwd=home,
        env=base_environment(str(venv), str(home)),
        umask=0o022,
    )
    if result.returncode:
        said = result.stderr.decode(errors="replace")
        raise InfrastructureError(f"The new environment cannot import its libraries.\n\n{said}")
