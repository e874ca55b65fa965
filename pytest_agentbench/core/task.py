"""A task, and the part of it that an agent may see."""

import hashlib
from collections.abc import Mapping, Set
from dataclasses import KW_ONLY, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Literal

from .hashing import digest

Kind = Literal["code", "diagnosis", "chat", "patch", "terminal"]


@dataclass(frozen=True)
class Problem:
    """All that the agent is told. It has no id, tests or labels."""

    kind: Kind
    prompt: str
    messages: list[dict[str, str]]


@dataclass(frozen=True)
class Task:
    """One task of a benchmark. Each benchmark's subclass adds what its grader needs."""

    id: str
    prompt: str = field(repr=False)
    _: KW_ONLY
    kind: Kind = field(default="code", repr=False)
    #: Keywords for ``-k``.
    tags: tuple[str, ...] = field(default=(), repr=False)
    #: A hash that changes with the prompt and all that grading reads. By default it covers every field but the tags.
    hash: str = field(default="", repr=False)
    # This tells a hash that was given from a default one that ``dataclasses.replace`` carried over.
    _default_hash: str = field(default="", repr=False, compare=False)

    def __post_init__(self) -> None:
        if isinstance(self.tags, str):
            raise TypeError(f"The tags of {self.id!r} must be a tuple of strings, not one string.")
        if self.hash in ("", self._default_hash):
            values = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "_default_hash"}
            try:
                hashed = digest(_plain({**values, "tags": None, "hash": ""}))
            except TypeError as error:
                raise TypeError(f"A field of the task {self.id!r} cannot be hashed ({error}). Pass hash=.") from None
            object.__setattr__(self, "hash", hashed)
            object.__setattr__(self, "_default_hash", hashed)

    @property
    def problem(self) -> Problem:
        return Problem(self.kind, self.prompt, [{"role": "user", "content": self.prompt}])


def _plain(value: object) -> object:
    """Turn a value into JSON data that is the same on every machine. A file counts by its content."""
    if isinstance(value, Path):
        if not value.is_file():
            raise TypeError(f"{value} is not a file")
        value = value.read_bytes()
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Set):
        return sorted(digest(_plain(item)) for item in value)
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
