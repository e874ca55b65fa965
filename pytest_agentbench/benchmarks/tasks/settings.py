"""This module reads and checks a task's ``task.toml``."""

import re
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError, suggest
from ...host.user_files import read_text, read_toml
from .task import Commit, TaskEnvironment

LONGEST_TIMEOUT = 3600
_DEFAULT_TIMEOUT = 300
_KEYS = ["command", "repository", "commit", "requirements", "python", "image", "timeout", "protected", "tags"]
_KEYS += ["setup", "env", "results"]
# Git takes a name for a remote, and not a path, if it starts with a scheme or a host and a colon.
_REMOTE = re.compile(r"[^/]+:")


@dataclass(frozen=True)
class TaskSettings:
    command: str
    results: str | None
    commit: Commit | None
    environment: TaskEnvironment
    timeout: float
    protected: tuple[str, ...]
    tags: tuple[str, ...]


def read_settings(path: Path) -> TaskSettings:
    table = _Table(path)
    environment = _environment(table)
    if not (command := table.text("command")):
        raise InputError(f'{path}: the command that runs the hidden tests is missing. Add command = "...".')
    timeout = table.values.get("timeout", _DEFAULT_TIMEOUT)
    if type(timeout) not in (int, float) or not 0 < timeout <= LONGEST_TIMEOUT:
        raise table.mistake("timeout", f"must be a number of seconds, unquoted, above 0 and up to {LONGEST_TIMEOUT}")
    return TaskSettings(
        command=command,
        results=table.text("results"),
        commit=_commit(table),
        environment=environment,
        timeout=float(timeout),
        protected=table.texts("protected"),
        tags=table.texts("tags"),
    )


class _Table:
    """This holds the values of a ``task.toml``, and makes errors that name the line of a mistaken key."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.values = read_toml(path)
        for key in self.values:
            if key not in _KEYS:
                raise self.mistake(key, f"is not a setting.{suggest(key, _KEYS)} Choose from: {', '.join(_KEYS)}")

    def text(self, key: str) -> str | None:
        value = self.values.get(key)
        if value is not None and not _is_text(value):
            raise self.mistake(key, "must be text in quotes, and not empty")
        return None if value is None else str(value).strip()

    def texts(self, key: str) -> tuple[str, ...]:
        values = self.values.get(key, [])
        if not (isinstance(values, list) and all(map(_is_text, values))):
            raise self.mistake(key, 'must be a list of texts, as in ["one", "two"]')
        return tuple(value.strip() for value in values)

    def mistake(self, key: str, complaint: str) -> InputError:
        text = re.sub(r"\r\n?", "\n", read_text(self.path))
        found = re.search(rf"^[ \t\[\"']*{re.escape(key)}\b", text, re.MULTILINE)
        line = f", line {len(text[: found.end()].splitlines())}" if found else ""
        return InputError(f"{self.path}{line}: {key!r} {complaint}.")


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value


def _commit(table: _Table) -> Commit | None:
    repository, commit = table.text("repository"), table.text("commit")
    if not (repository and commit):
        if repository or commit:
            given, missing = ("repository", "commit") if repository else ("commit", "repository")
            raise table.mistake(given, f"needs {missing!r} too")
        return None
    if not re.fullmatch(r"[0-9a-fA-F]{40}", commit):
        raise table.mistake("commit", "must be a full hash, which cannot move. `git rev-parse NAME` prints it")
    if not _REMOTE.match(repository):
        repository = str((table.path.parent / Path(repository).expanduser()).resolve())
    return Commit(repository, commit.lower())


def _environment(table: _Table) -> TaskEnvironment:
    requirements, python, image = table.texts("requirements"), table.text("python"), table.text("image")
    if image and (requirements or python):
        raise table.mistake("image", "brings its own Python and libraries. Remove it, or 'requirements' and 'python'")
    if python and not re.fullmatch(r"3\.\d+", python):
        raise table.mistake("python", 'must be a series, such as "3.12"')
    if odd := [each for each in requirements if not re.match(r"[A-Za-z0-9]", each)]:
        raise table.mistake("requirements", f'takes packages, such as "pytest==8.4.1", not {odd[0]!r}')
    setup = table.texts("setup") if isinstance(table.values.get("setup", []), list) else (str(table.text("setup")),)
    return TaskEnvironment(tuple(sorted(set(requirements))), python, image, setup, _variables(table))


def _variables(table: _Table) -> tuple[tuple[str, str], ...]:
    variables = table.values.get("env", {})
    if not isinstance(variables, dict):
        raise table.mistake("env", 'must be a table, as in env = { TZ = "UTC" }')
    for name, value in variables.items():
        if name in _KEYS:
            raise table.mistake(name, "stands below [env], which makes it a variable. Move it above that line")
        if not re.fullmatch(r"[^=\0]+", name) or type(value) not in (str, int) or "\0" in str(value):
            raise table.mistake("env", f"needs a plain name and text in quotes for the variable {name!r}")
    return tuple(sorted((name, str(value)) for name, value in variables.items()))
