"""What the user asked of a run, once it has been checked."""

from dataclasses import dataclass
from pathlib import Path

from ..agents.choice import Choice
from ..benchmarks.listing import BenchmarkOptions, ChosenBenchmark
from ..gate.settings import GateSettings
from ..results.command import Command


@dataclass(frozen=True)
class RunOptions:
    """The options of one agent's run. A command with several agents has a set for each."""

    root: Path
    command: Command

    #: The text of ``--agent``. It is None only in a dry run.
    agent: str | None
    arguments: dict[str, str]
    #: What the agent's text and arguments stand for.
    choice: Choice | None
    #: The agent's time, if the user has set it.
    timeout: float | None
    #: Among several agents, its place from 0, and the name of its folder under the command's.
    place: int
    subfolder: str | None

    #: The benchmarks that an option or the ini file names.
    benchmarks: list[ChosenBenchmark]
    #: The names of those among them that only ``samples`` stands for.
    implied: frozenset[str]
    benchmark_options: BenchmarkOptions
    #: For these three, None stands for the benchmark's own.
    attempts: int | None
    retries: int | None
    grade_timeout: float | None
    limit: int | None
    #: The shard's number, from 1, and how many there are.
    shard: tuple[int, int] | None

    #: The run's own folder, if the user named one.
    results: Path | None
    baseline: Path | None
    save_baseline: Path | None
    gate: GateSettings
    stop_early: bool

    budget: float | None
    attempt_budget: float | None
    rpm: float | None
    progress: float

    sandbox: str
    image: str | None
    #: Whether no test's body will run, as with ``--collect-only``.
    dry: bool

    @property
    def label(self) -> str | None:
        """Name one of several agents in the ids of tests. Its own name would get in the way of ``-k``."""
        return f"agent{self.place + 1}" if self.subfolder else None

    @property
    def capped(self) -> bool:
        return bool(self.budget or self.attempt_budget)

    @property
    def judged_as_a_whole(self) -> bool:
        """Whether the run passes or fails as a whole, so that a missed task does not fail it."""
        return bool(self.baseline or self.save_baseline)
