"""What every kind of agent does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from ..core.attempt import Answer, Slot, Trajectory
from ..core.rules import Rules
from ..core.task import Problem, Task
from ..core.transcript import Transcript
from ..core.workspace import Workspace
from ..models.meter import Meter
from ..models.prices import Tariff
from ..sandbox.workspace import WorkspaceHandle


@dataclass(frozen=True)
class Request:
    """One try, as the harness knows it. A user's agent sees only the problem and the workspace."""

    slot: Slot
    task: Task
    problem: Problem
    workspace: Workspace
    #: The harness's side of the workspace, or None if the test brought a workspace of its own.
    handle: WorkspaceHandle | None
    timeout: float
    meter: Meter
    transcript: Transcript
    #: Makes the answer of what the agent returned, and of what it left in the workspace.
    collect: Callable[[object], Answer]


class Traits:
    """What the harness must know before it calls an agent. The defaults are those of a Python function."""

    #: A hash of whatever decides its answers, as far as that can be read.
    source: str | None = None
    #: A Python agent's modules and packages, and the files and folders of its own that a program can see.
    modules: Sequence[Path] = ()
    shown: Sequence[Path] = ()
    #: Whether asking again can bring another answer, and so can cost money.
    varies: bool = True
    #: Whether its workspace is prepared before it is called.
    needs_workspace: bool = True
    #: What a reader of its scores should know, by benchmark.
    caveats: Mapping[str, str] = MappingProxyType({})
    #: The host's files that its sandbox shows.
    programs: Sequence[Path] = ()
    #: Its model's price, if the model is known before the first call.
    tariff: Tariff | None = None
    #: The most dollars for each try. None takes the benchmark's, and 0 is no limit.
    cost_limit: float | None = None

    def limit_under(self, rules: Rules) -> float | None:
        return rules.cost_limit if self.cost_limit is None else self.cost_limit

    def notes(self, attempts: int) -> Sequence[str]:
        """Say what the user should know before the run."""
        return ()

    def may_answer(self, slot: Slot) -> bool:
        """Say whether there can be an answer to grade in this attempt."""
        return True


class Agent(Traits, ABC):
    @abstractmethod
    def answer(self, request: Request) -> Answer:
        """Try the task once. This may raise anything, and ``run/tries.py`` decides whose fault that is."""

    def stored_trajectory(self, slot: Slot) -> Trajectory | None:
        """Return the trajectory that came with a replayed answer, in place of the transcript's."""
        return None
