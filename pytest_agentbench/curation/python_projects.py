"""This module works out how to install a Python project and run its tests, from its files at one commit."""

import configparser
import platform
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from ..benchmarks.index import Index
from ..host.user_files import parse_toml

TEST_MODULE = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")
PYTEST = "python3 -m pytest -q --tb=short --continue-on-collection-errors"
_COLLECTED_BY_DEFAULT = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
# Tools for development are taken only if nothing is named for the tests, since they are many.
_PURPOSES = ["tests?|testing", "dev|develop|development"]
_REQUIREMENTS_FILE = r"(requirements[-_/]({0})|({0})[-_/]requirements)\.txt"
_PLUGIN_OPTIONS = {"--cov": "pytest-cov", "-n": "pytest-xdist", "--timeout": "pytest-timeout"}
_NAME = re.compile(r"[\w.-]*")
_SERIES = [f"3.{minor}" for minor in range(9, 20)]


class PythonProject:
    def __init__(self, index: Index) -> None:
        entries = index.entries()
        self._paths = set(entries)
        settings = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "uv.lock", "poetry.lock"]
        self._texts = {
            path: index.blob(entries[path]).decode("utf-8-sig", "replace") for path in settings if path in entries
        }
        self._pyproject = self._toml("pyproject.toml")

    @property
    def is_package(self) -> bool:
        named = _at(self._pyproject, "project", "name") or _at(self._pyproject, "tool", "poetry", "name")
        return bool(named or "setup.py" in self._paths or self._ini("setup.cfg", "metadata").get("name"))

    @property
    def may_be_application(self) -> bool:
        """Whether the project has a name but no way to be built. It may then never have been installed."""
        return self.is_package and not ("build-system" in self._pyproject or "setup.py" in self._paths)

    @property
    def python(self) -> str | None:
        """The series of Python to use, or None if the project accepts the one that is running."""
        try:
            accepted = SpecifierSet(str(_at(self._pyproject, "project", "requires-python") or ""))
        except InvalidSpecifier:
            return None
        if accepted.contains(platform.python_version(), prereleases=True):
            return None
        return next((series for series in _SERIES if accepted.contains(f"{series}.99")), None)

    @property
    def testpaths(self) -> list[str]:
        folders = self._pytest_settings().get("testpaths", [])
        return [each.strip("/") for each in (folders.split() if isinstance(folders, str) else _texts(folders))]

    def install_arguments(self, *, with_pytest: bool, with_project: bool) -> list[str]:
        """Return the arguments of ``pip install`` for what the project and its tests need."""
        extras, packages, files = self._test_dependencies()
        if "requirements.txt" in self._paths and not _at(self._pyproject, "project", "dependencies"):
            files.insert(0, "requirements.txt")
        if not with_project:
            packages += _texts(_at(self._pyproject, "project", "dependencies"))
            for extra in extras:
                packages += _texts(_at(self._pyproject, "project", "optional-dependencies", extra))
        if with_pytest:
            options = str(self._pytest_settings().get("addopts", ""))
            packages += [name for option, name in _PLUGIN_OPTIONS.items() if re.search(rf"(?<![\w-]){option}", options)]
            # The project's own list may ask for another version than ours.
            packages.append("pytest" if extras or files or packages else f"pytest=={version('pytest')}")
        project = ["-e", f".[{','.join(extras)}]" if extras else "."] if with_project else []
        return [*project, *(word for file in files for word in ("-r", file)), *self._locked(packages)]

    def suite_command(self, modules: Sequence[str]) -> str:
        """Return the command that runs the project's tests, and these modules even if pytest would not find them."""
        folders = self.testpaths
        missed = [
            module
            for module in modules
            if not _COLLECTED_BY_DEFAULT.search(module) or (folders and not module.startswith(tuple(folders)))
        ]
        present = [folder for folder in folders if any(path.startswith(folder) for path in self._paths)]
        return self.pytest_on([*(present or ["."]), *missed] if missed else [])

    def pytest_on(self, paths: Sequence[str]) -> str:
        command = " ".join([PYTEST, *(shlex.quote(f"./{path}") for path in paths)])
        has_src = any(path.startswith("src/") and path.endswith(".py") for path in self._paths)
        return f"PYTHONPATH=src {command}" if has_src and not self.is_package else command

    def _test_dependencies(self) -> tuple[list[str], list[str], list[str]]:
        """Return the extras, the packages of dependency groups, and the requirements files that are for the tests."""
        declared = [*(_at(self._pyproject, "project", "optional-dependencies") or {})]
        declared += self._ini("setup.cfg", "options.extras_require")
        after_extras = self._texts.get("setup.py", "").partition("extras_require")[2]
        declared += re.findall(r"""(\w+)["']?\s*[:=]""", after_extras)
        groups = {"dev": _at(self._pyproject, "tool", "uv", "dev-dependencies")}
        groups |= {
            name: _poetry_names(group) for name, group in _table(self._pyproject, "tool", "poetry", "group").items()
        }
        groups |= _table(self._pyproject, "dependency-groups")
        for purpose in _PURPOSES:
            extras = sorted({name for name in declared if re.fullmatch(purpose, name)})
            packages = [each for name in groups if re.fullmatch(purpose, name) for each in _expanded(groups, [name])]
            files = sorted(path for path in self._paths if re.fullmatch(_REQUIREMENTS_FILE.format(purpose), path))
            if extras or packages or files:
                break
        return extras, packages, files

    def _locked(self, packages: Iterable[str]) -> list[str]:
        """Pin each package that is only named to its version in the lock file. A later one may break the tests."""
        versions: dict[str, set[str]] = {}
        for name in ("uv.lock", "poetry.lock"):
            for package in self._toml(name).get("package", []):
                if "registry" in package.get("source", {"registry": ""}):
                    versions.setdefault(canonicalize_name(package["name"]), set()).add(package["version"])
        pinned = []
        for package in dict.fromkeys(packages):
            known = versions.get(canonicalize_name(package), set()) if _NAME.fullmatch(package) else set()
            pinned.append(f"{package}=={min(known)}" if len(known) == 1 else package)
        return pinned

    def _pytest_settings(self) -> dict[str, Any]:
        table = _table(self._pyproject, "tool", "pytest")
        found = [self._ini("pytest.ini", "pytest"), _table(table, "ini_options") or table]
        return next(filter(None, [*found, self._ini("tox.ini", "pytest"), self._ini("setup.cfg", "tool:pytest")]), {})

    def _toml(self, path: str) -> dict[str, Any]:
        with suppress(ValueError):
            return parse_toml(self._texts.get(path, ""))
        return {}

    def _ini(self, path: str, section: str) -> dict[str, str]:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(configparser.Error, KeyError):
            parser.read_string(self._texts.get(path, ""))
            return dict(parser[section])
        return {}


def _expanded(groups: dict[str, Any], chain: list[str]) -> Iterator[str]:
    """Yield the packages of the chain's last group, with those of the groups that it includes."""
    for item in groups.get(chain[-1]) or []:
        if isinstance(item, str):
            yield item
        elif (included := _at(item, "include-group")) and included not in chain:
            yield from _expanded(groups, [*chain, included])


def _poetry_names(group: object) -> list[str]:
    return list(_table(group, "dependencies"))


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _table(value: object, *keys: str) -> dict[str, Any]:
    found = _at(value, *keys)
    return found if isinstance(found, dict) else {}


def _texts(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
