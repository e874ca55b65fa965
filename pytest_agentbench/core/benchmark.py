"""What a benchmark must implement.

The built-in benchmarks are written on this class too. What only some of them can do is in ``benchmarks/abilities.py``.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .attempt import Answer, Attempt, Grade
from .exhibits import Exhibit, Text
from .task import Task
from .workspace import Workspace


class Benchmark:
    """A set of tasks, and the way to grade an answer. A subclass needs ``name``, ``tasks`` and ``grade``."""

    name: str
    #: What an attempt's score measures.
    metric = "score"
    #: The least score that passes.
    passing_score = 1.0
    #: The file in which an agent may leave its solution, and under which the solution is stored.
    answer_file = "answer.txt"
    #: The packages that ``python`` has in the workspaces.
    requirements: Sequence[str] = ()
    #: Raise this when grading changes through anything but the source of ``prepare``, ``extract`` and ``grade``.
    version = 1
    #: Where the data is read, if the user gave ``NAME:PATH``.
    path: Path | None = None

    def __init__(self, path: Path | None = None) -> None:
        if path:
            self.path = path

    def tasks(self) -> Sequence[Task]:
        """Return every task, in a fixed order."""
        raise NotImplementedError

    def grade(self, task: Any, solution: str, workspace: Workspace) -> float | Grade:
        """Return a score from 0 to 1. A failing ``assert`` gives 0, with its message as the reason.

        The workspace is a new one, which the agent never had.
        """
        raise NotImplementedError

    def prepare(self, task: Any, workspace: Workspace) -> None:
        """Set up a new workspace, for the agent or for grading."""

    def extract(self, task: Any, reply: str) -> str | None:
        """Return the part of a reply that gets graded, if it has one."""
        return reply

    def reference(self, task: Any) -> str | None:
        """Return a right answer, if one is known."""
        return None

    def facets(self, task: Any) -> dict[str, list[str]]:
        """Name the groups that a report counts the task in, such as ``{"language": ["go"]}``."""
        return {"tag": sorted(task.tags)}

    def exhibits(self, attempt: Attempt, answer: Answer) -> list[Exhibit]:
        """Return what a report shows of a stored attempt, beside its prompt and its trajectory."""
        return [Text("Answer", answer.solution)] if answer.solution else []

    def available(self) -> bool:
        """Say whether the tasks can be read without a download."""
        return self.path is None or self.path.exists()
