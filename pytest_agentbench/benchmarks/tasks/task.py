"""These types describe a task whose answer is a patch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...core.task import Task
from ..index import File

#: A prompt that holds this has yet to be written.
UNWRITTEN = "TODO: write the prompt."
#: A task with this tag has a prompt that a model wrote.
MODEL_WRITTEN = "model-written"


#: Changes map each path to its new file, or to None if the file is deleted.
Changes = Mapping[str, File | None]


class Commit(NamedTuple):
    repository: str
    hash: str


@dataclass(frozen=True)
class TaskEnvironment:
    requirements: tuple[str, ...] = ()
    python: str | None = None
    image: str | None = None
    #: These shell commands prepare the repository.
    setup: tuple[str, ...] = ()
    #: These are pairs of a variable's name and its value.
    env: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class PatchTask(Task):
    #: The agent starts from this commit, or from these files.
    start: Commit | Mapping[str, File] = field(repr=False)
    environment: TaskEnvironment = field(repr=False)
    hidden: Mapping[str, File] = field(repr=False)
    command: str = field(repr=False)
    #: This is the pattern of the JUnit files that the command writes, if it names any.
    results: str | None = field(repr=False)
    timeout: float = field(repr=False)
    #: These are the task's own patterns of files that a patch cannot change.
    protected: tuple[str, ...] = field(repr=False)
    reference: str = field(repr=False)
