"""What the rest of the package needs from a benchmark."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, SupportsFloat

from ..host.cache import Progress
from ..host.text import shorten
from .attempt import Answer, Attempt, Grade
from .errors import InfrastructureError, InputError
from .exhibits import Exhibit, Leaderboard, Text
from .finding import Finding
from .task import Problem, Task
from .workspace import Workspace

if TYPE_CHECKING:
    from ..models.meter import Meter
    from ..sandbox.runtime import Runtime
    from ..sandbox.workspace import SandboxedWorkspace, WorkspaceHandle


@dataclass(frozen=True)
class Provenance:
    """How the answers were produced, for a leaderboard's file names."""

    model: str
    revision: str
    backend: str
    temperature: str


@dataclass(frozen=True)
class Rules:
    """How attempts are made, where no option says otherwise."""

    attempts: int = 1
    retries: int = 0
    #: In seconds, for any one command of the agent's.
    longest_command: float | None = None
    #: In US dollars, for each try.
    cost_limit: float | None = None


@dataclass(frozen=True)
class Aggregate:
    """A benchmark's own figures over a run."""

    #: The 95% interval of the score, if the benchmark has a method of its own.
    interval: tuple[float, float] | Literal["wilson"] | None = "wilson"
    #: Further figures over the scored attempts.
    metrics: dict[str, float] = field(default_factory=dict)
    #: The figures under the benchmark's own protocol.
    official: dict[str, float] = field(default_factory=dict)
    #: Anything else, as JSON data.
    details: dict[str, Any] = field(default_factory=dict)
    #: What a reader of these particular figures should know.
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Options:
    """The run's options that a benchmark may have a use for."""

    official: bool = False
    #: By role, each as ``PROVIDER/MODEL`` or the path of a YAML file.
    models: Mapping[str, Any] = field(default_factory=dict)
    rounds: int | None = None
    judge_explores: bool = False


@dataclass(frozen=True)
class Context:
    """The attempt in which a conversation is held, or an answer is graded."""

    benchmark: Benchmark
    runtime: Runtime
    #: Calls of the benchmark's own models pass it too.
    meter: Meter
    #: None if the test brought a workspace of its own.
    handle: WorkspaceHandle | None


class Benchmark:
    """A set of tasks, and the way to grade an answer. Creating it reads no data.

    One of your own needs ``name``, ``tasks`` and ``grade``. All that it may rely on comes first here.
    """

    name: str
    #: What an attempt's score measures, and the least that passes.
    metric = "score"
    passing_score = 1.0
    #: The file in which an agent may leave its solution, and under which the solution is stored.
    answer_file = "answer.txt"
    #: The packages that ``python`` has in its workspaces.
    requirements: Sequence[str] = ()
    #: Raise it when grading changes through anything but the source of the methods below.
    version = 1
    #: Where its data is read, if the user gave ``NAME:PATH``.
    path: Path | None = None

    def __init__(self, path: Path | None = None) -> None:
        if path:
            self.path = path

    def tasks(self) -> Sequence[Task]:
        """Every task, in a fixed order."""
        raise NotImplementedError

    def prepare(self, task: Any, workspace: Workspace) -> None:
        """Set up a new workspace, for the agent or for grading."""

    def extract(self, task: Any, reply: str) -> str | None:
        """The part of a reply that gets graded, if it has one."""
        return reply

    def reference(self, task: Any) -> Answer | str | None:
        """The authors' own answer, if there is one."""
        return None

    def grade(self, task: Any, solution: str, workspace: Workspace) -> float:
        """A score from 0 to 1. The workspace is not the agent's. A failing ``assert`` gives 0, with its message."""
        raise NotImplementedError

    # The rest serves the built-in benchmarks, and may change.

    #: The name that all variants and the samples share, if not its own. A test marked with it serves any of them.
    family = ""
    #: Whether a run that names no benchmark may take this one: as staged data, or as samples.
    default_variant = False
    samples = False
    #: The module that holds the built-in test, and the workspace fixture that the test uses.
    suite = "pytest_agentbench.benchmarks.suite"
    workspace_fixture = "bench_workspace"
    rules = Rules()

    def configured(self, options: Options) -> Benchmark:
        """The same under these options, which may bring other rules and prompts. This one stays as it is."""
        return self

    def lacks(self) -> str | None:
        """What it needs before it can run, with the remedy. A run that did not name it then leaves it out."""
        return None

    # Data

    def staged(self) -> bool:
        """Whether the cache holds its data."""
        return False

    def available(self) -> bool:
        """Whether the tasks can be read without a download."""
        return self.path is None or self.path.exists()

    def fetch(self, progress: Progress) -> Path:
        """Stage the data in the cache, and say where."""
        raise InputError(f"{self.name} has no data to fetch. Run it with --agentbench={self.name}[:PATH].")

    def caveats(self) -> list[str]:
        """What a reader of scores on this data should know."""
        return []

    def facets(self, task: Any) -> dict[str, list[str]]:
        """The groups that a report counts the task in, such as ``{"language": ["go"]}``."""
        return {"tag": sorted(task.tags)}

    # Answers

    def converse(self, task: Any, turn: Callable[[Problem], Answer], context: Context) -> Answer:
        """Put the task to an agent, as often as it takes. Stored and reference answers skip this."""
        return turn(task.problem)

    def conclude(self, task: Any, returned: object, handle: WorkspaceHandle | None) -> Answer:
        """The answer of an agent that returned this value, and may have left something in its workspace."""
        try:
            left = handle.collect(self.answer_file) if handle else None
        except OSError as error:
            reply = returned if isinstance(returned, str) else ""
            return Answer(reply, failure=f"{self.answer_file} was refused: {error.strerror}")
        return self.read_answer(task, returned, left)

    def read_answer(self, task: Any, returned: object, left: str | None) -> Answer:
        """The answer of an agent that returned this value and left this text in ``answer_file``."""
        reply = returned if isinstance(returned, str) else ""
        if left is not None and left.strip():
            return Answer(reply, left)
        if not isinstance(returned, str | None):
            failure = f"the agent returned {type(returned).__name__}, where a {task.kind} task takes text or None"
            return Answer(repr(returned), failure=failure)
        return Answer(reply, self.extract(task, reply) or "")

    def stored_answers(self, path: Path) -> Mapping[str, Sequence[Answer]]:
        """The answers in one of the benchmark's own files, by task id. An id that it lacks may be there, with none."""
        return {}

    def kept_of(self, task: Any) -> dict[str, Any]:
        """What is stored in the details of every answer, even a failed one, so that an export needs no data."""
        return {}

    def leaks(self, task: Any, trajectory: dict[str, Any]) -> list[dict[str, str]]:
        """Signs that the agent knew or looked up the task, each with its ``scope``, ``match`` and ``snippet``."""
        return []

    # Grading

    def grading(self, timeout: float | None) -> dict[str, Any]:
        """What must stay the same for two grades to be comparable."""
        raise NotImplementedError

    def own_seconds(self, timeout: float | None) -> float:
        """How long its own models and builds may take in one try, which is no sign that the agent hangs."""
        return 0

    def workspace(self, task: Any, runtime: Runtime) -> SandboxedWorkspace:
        """A new workspace, after checking that its answer can be graded."""
        workspace = runtime.workspace(self.requirements)
        try:
            self.prepare(task, workspace)
        except BaseException:
            workspace._handle.close()
            raise
        return workspace

    def graded(self, task: Any, solution: str, runtime: Runtime) -> Grade:
        workspace = self.workspace(task, runtime)
        with closing(workspace._handle) as handle:
            handle.longest_command = runtime.grade_timeout or math.inf
            try:
                score, details = self.grade(task, solution, workspace), {}
            except AssertionError as error:
                score, details = 0, {"explanation": shorten(str(error), 20_000)}
            if handle.fault:
                raise handle.fault
        if not (isinstance(score, SupportsFloat) and 0 <= float(score) <= 1):
            raise InfrastructureError(f"{self.name}: grade() must return a number from 0 to 1, not {score!r}.")
        return Grade(float(score), details)

    def reference_fault(self, task: Any, runtime: Runtime) -> str | None:
        """Why the task's reference solution fails here; None if it passes."""
        if type(self).grade is Benchmark.grade or (reference := self.reference(task)) is None:
            return None
        grade = self.graded(task, reference if isinstance(reference, str) else reference.solution, runtime)
        if grade.score >= self.passing_score:
            return None
        return grade.details.get("explanation") or f"it scores {grade.score:g}"

    def diagnose(self) -> list[Finding]:
        """Whether this machine has what the benchmark needs."""
        return []

    # Results. These are called without the data too, so they work from what is stored.

    def attempt_files(self, attempt: Attempt) -> dict[str, Any]:
        """JSON files, by name, that the benchmark's own tools expect beside an answer."""
        return {}

    def exhibits(self, attempt: Attempt, answer: Answer) -> list[Exhibit]:
        """What a report shows of an attempt, beside its prompt and its trajectory."""
        return [Text("Answer", answer.solution)] if answer.solution else []

    def leaderboard(self, figures: Mapping[str, Any]) -> Leaderboard | None:
        """Published scores, if the run with this entry in ``summary.json`` can be set beside them."""
        return None

    def aggregate(self, tasks: Sequence[Sequence[Attempt]]) -> Aggregate:
        """Its figures, given each task's attempts in order."""
        return Aggregate()

    def export(self, attempts: Sequence[tuple[Attempt, Answer]], folder: Path, provenance: Provenance) -> list[Path]:
        """Write finished attempts as the benchmark's own files."""
        return []


#: Makes a benchmark that reads its data at a path, or from the cache.
BenchmarkFactory = Callable[[Path | None], Benchmark]
