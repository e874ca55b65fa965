"""Keeping every pytest command, with or without an agent, from importing what is not the user's own code.

That is model output in a stored run, the libraries and clones in the cache, and the files of a task. This module loads
in ordinary suites, so it knows those folders by their marks and imports nothing of ours.
"""

import json
import os
import re
import sys
from collections.abc import Iterable
from functools import cache
from glob import glob
from pathlib import Path

import pytest

_IN_THE_CACHE = {"clones", "snapshots", "workspaces", "venvs", "pythons", "datasets", "nltk_data"}


class Containment:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._root = config.rootpath.resolve()
        self._runs: list[Path] = []
        self._is_contained = cache(self._find_out)

    def spare_initial_conftests(self) -> None:
        """Keep pytest from loading conftests there, which it does for the folders that it starts from."""
        config, options = self._config, self._config.known_args_namespace
        starts = options.file_or_dir
        if not starts and config.invocation_params.dir == config.rootpath:
            starts = [path for pattern in config.getini("testpaths") for path in sorted(glob(pattern, recursive=True))]
        here = str(config.invocation_params.dir)
        if (allowed := self._allowed(starts)) != starts:
            options.file_or_dir = allowed or [here]
        if not allowed and self._holds(Path(here)):
            options.noconftest = True

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        """Drop such paths from the command line too, which pytest would collect without asking."""
        self._config.args = self._allowed(self._config.args)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return self._holds(collection_path) or None

    def pytest_report_collectionfinish(self) -> list[str]:
        return [
            f"{folder} holds a stored agentbench run, so the tests in it are not collected. Move them elsewhere."
            for folder in self._runs
            if any(folder.glob("test*"))
        ]

    def _allowed(self, arguments: Iterable[str]) -> list[str]:
        return [argument for argument in arguments if not any(map(self._holds, self._meanings(str(argument))))]

    def _meanings(self, argument: str) -> list[Path]:
        """List the paths that an argument may stand for, without importing anything."""
        name = argument.partition("::")[0]
        paths = [self._config.invocation_params.dir / name]
        if self._config.known_args_namespace.pyargs:
            modules = (Path(entry, *name.split(".")) for entry in sys.path)
            paths += [path for path in modules if os.path.isdir(path) or os.path.isfile(f"{path}.py")]
        return paths

    def _holds(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        return self._is_contained(real if os.path.isdir(real) else real.parent)

    def _find_out(self, folder: Path) -> bool:
        if folder == folder.parent:
            return False
        if self._is_contained(folder.parent) or _is_attempt(folder) or _is_part_of_a_task(folder):
            return True
        # The project itself may be where a run or the cache was put, and a workspace lies in the cache.
        if self._root.is_relative_to(folder):
            return False
        if _is_run(folder):
            self._runs.append(folder)
            return True
        return folder.name in _IN_THE_CACHE and _has(folder.parent, ".in-use")


def _is_attempt(folder: Path) -> bool:
    return bool(re.fullmatch(r"run-\d+", folder.name)) and _has(folder, "answer.json")


def _is_part_of_a_task(folder: Path) -> bool:
    if folder.name in ("tests", "solution", "environment", "steps"):  # These are the folders of a Harbor task.
        is_harbors = _has(folder.parent, "instruction.md") or os.path.isdir(folder.parent / "steps")
        return is_harbors and _has(folder.parent, "task.toml")
    return folder.name in ("hidden", "files") and _has(folder.parent, "task.toml")


def _is_run(folder: Path) -> bool:
    """Say whether a folder holds a run and none of the user's code."""
    try:
        manifest = json.loads((folder / "run.json").read_bytes()) if _has(folder, "run.json") else None
    except (OSError, ValueError, RecursionError):
        return False
    keys = {"format", "agent", "benchmarks"}
    return isinstance(manifest, dict) and manifest.keys() >= keys and not manifest.get("shared")


def _has(folder: Path, name: str) -> bool:
    return os.path.isfile(folder / name)
