"""What only some benchmarks can do. The part that needs an ability asks for it with ``ability``.

A benchmark has an ability only if it inherits from the Protocol. A method's name alone does not count, because a user's
subclass may use any name that ``Benchmark`` does not.

A built-in ``grade`` that needs more than its arguments, such as a warm grader or a judge's meter, takes it from
``context.current_attempt()``.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from ..core.attempt import Answer, Attempt, Leak, Slot, Trajectory
from ..core.benchmark import Benchmark
from ..core.exhibits import Leaderboard
from ..core.finding import Finding
from ..core.rules import Rules
from ..core.task import Problem
from ..core.workspace import Workspace
from ..host.cache import Progress
from ..models.meter import Meter
from ..sandbox.docker.task_images import TaskImage
from ..sandbox.runtime import Runtime
from ..sandbox.workspace import SandboxedWorkspace, WorkspaceHandle

T = TypeVar("T")


def ability(benchmark: Benchmark, kind: type[T]) -> T | None:
    """Return the benchmark as this Protocol, or None if it lacks the ability."""
    return cast(T, benchmark) if kind in type(benchmark).__mro__ else None


# Data


class HasDataset(Protocol):
    def fetch(self, progress: Progress) -> Path:
        """Stage the data in the cache, and return where it is."""

    def caveats(self) -> list[str]:
        """Say what a reader of scores on this data should know."""

    def staged(self) -> bool:
        """Say whether the cache holds the data."""
        return False


# Attempts


class HasRules(Protocol):
    #: How attempts are made, unless an option says otherwise.
    rules: Rules


class TimeLimits(NamedTuple):
    #: The seconds for the agent, or None if the task does not say.
    agent: float | None
    grading: float


class HasTimeLimits(Protocol):
    def time_limits(self, task: Any) -> TimeLimits:
        """Return the task's own limits, which hold unless an option says otherwise."""


class ChecksTasks(Protocol):
    def check_tasks(self, tasks: Sequence[Any]) -> list[str]:
        """Raise ``InputError`` unless all the selected tasks can run, and return lines for the run's header."""


class ChecksReadiness(Protocol):
    def check_ready(self, task: Any) -> None:
        """Raise ``InfrastructureError`` if no agent should be paid to try this task yet."""


class HasEnvironment(Protocol):
    """The benchmark brings its own workspaces and grader, where any other gets an empty workspace to ``prepare``."""

    def workspace(self, task: Any, runtime: Runtime) -> SandboxedWorkspace:
        """Make a workspace for the agent or for grading."""

    def conditions(self, timeout: float | None) -> dict[str, Any]:
        """Describe what must stay the same for two grades to be comparable."""

    def reference_fault(self, task: Any, runtime: Runtime) -> str | None:
        """Say why the task cannot be solved on this machine, if that can happen."""
        return None

    def diagnose(self) -> list[Finding]:
        """Check that this machine has what the benchmark needs, for ``agentbench doctor``."""
        return []


class HasImages(Protocol):
    """Each task runs in an image of its own, on the Docker engine, whichever sandbox the other benchmarks use."""

    def image(self, task: Any) -> TaskImage:
        """Describe the task's image. This needs no engine."""


class GradesInWorkspace(Protocol):
    """The answer is the state of the agent's own workspace, which ``grade`` is therefore given.

    It is graded however the agent's work ended. It is not stored, so an attempt cannot be replayed, and one that was
    cut off before its grade runs again.
    """

    def apply_reference(self, task: Any, workspace: Workspace, seconds: float) -> Answer:
        """Solve the task in the workspace, for ``oracle``."""


class Converses(Protocol):
    """The benchmark has models of its own, which talk with the agent."""

    def converse(self, task: Any, turn: Callable[[Problem], Answer], meter: Meter, runtime: Runtime) -> Answer:
        """Put the task to the agent, calling ``turn`` for each of its messages."""

    def missing_model(self) -> str | None:
        """Say which of its models cannot be called, and the remedy."""

    def longest_conversation(self, timeout: float | None) -> float:
        """Return the most seconds that its own models and builds may take in one try."""


class CollectsAnswers(Protocol):
    def collect_answer(self, task: Any, returned: object, handle: WorkspaceHandle | None) -> Answer:
        """Make an answer of what the agent returned and what it left in its workspace."""


class DetectsLeaks(Protocol):
    def leaks(self, task: Any, trajectory: Trajectory) -> list[Leak]:
        """Find signs that the agent knew the task, or looked it up."""


# Results. These are also called where the data is absent, so they work from what a run stores.


@dataclass(frozen=True)
class Aggregate:
    """A benchmark's own figures over a run."""

    #: The 95% interval of the score, if the benchmark has a method of its own.
    interval: tuple[float, float] | None = None
    #: Further figures over the scored attempts.
    metrics: dict[str, float] = field(default_factory=dict)
    #: The figures under the benchmark's own protocol.
    official: dict[str, float] = field(default_factory=dict)
    #: Anything else, as JSON data.
    details: dict[str, Any] = field(default_factory=dict)
    #: What a reader of these particular figures should know.
    remarks: list[str] = field(default_factory=list)


class Aggregates(Protocol):
    def aggregate(self, tasks: Sequence[Sequence[Attempt]]) -> Aggregate:
        """Work out its own figures, given each task's attempts in order."""

    def leaderboard(self, scored_tasks: int, caveats: Sequence[str]) -> Leaderboard | None:
        """Return the published scores, if a run of this size and with these caveats can be set beside them."""
        return None

    def meaning(self, metric: str) -> str | None:
        """Explain one of its metrics in a sentence, for a report."""
        return None


def aggregate_of(benchmark: Benchmark, tasks: Sequence[Sequence[Attempt]]) -> Aggregate:
    aggregator = ability(benchmark, Aggregates)
    return aggregator.aggregate(tasks) if aggregator else Aggregate()


@dataclass(frozen=True)
class StoredAnswer:
    answer: Answer
    #: Reads the trajectory that was stored with the answer. Trajectories are large, so none is read in advance.
    read_trajectory: Callable[[], Trajectory | None] = lambda: None


@dataclass(frozen=True)
class Provenance:
    """How the answers were produced, for a leaderboard's file names, and what they are a part of."""

    model: str
    revision: str
    backend: str
    temperature: str
    #: The number of tasks in the data, and the ids of those that the run selected.
    size: int = 0
    selected: Sequence[str] = ()
    #: The attempts that ended with the status ``error``.
    errors: Sequence[Slot] = ()


class HasOfficialFiles(Protocol):
    def stored_answers(self, path: Path) -> Mapping[str, Sequence[StoredAnswer]]:
        """Read the answers in the benchmark's own files, by task id. An unknown id may be listed, with no answer."""

    def export(
        self, attempts: Sequence[tuple[Attempt, StoredAnswer]], folder: Path, provenance: Provenance
    ) -> list[Path]:
        """Write finished attempts as the benchmark's own files."""

    def answer_details(self, task: Any) -> dict[str, Any]:
        """Return what to store with every answer, even a failed one, so that an export needs no data."""
        return {}

    def attempt_files(self, attempt: Attempt) -> dict[str, Any]:
        """Return the JSON files, by name, that the benchmark's own tools expect beside an answer."""
        return {}
