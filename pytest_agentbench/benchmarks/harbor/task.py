"""A Harbor task, and the places of its parts."""

from dataclasses import dataclass, field
from pathlib import Path

from ...core.task import Task
from .settings import Settings

SETTINGS = "task.toml"
INSTRUCTION = "instruction.md"
ENVIRONMENT = "environment"
DOCKERFILE = "environment/Dockerfile"
#: These two have the same paths in the container, under its root.
VERIFIER = "tests/test.sh"
SOLUTION = "solution/solve.sh"


@dataclass(frozen=True)
class HarborTask(Task):
    folder: Path = field(repr=False)
    settings: Settings = field(repr=False)
    #: What in its settings has no effect here, in sentences.
    warnings: tuple[str, ...] = field(repr=False)

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def script(self, name: str) -> str:
        return (self.folder / name).read_bytes().decode(errors="replace")
