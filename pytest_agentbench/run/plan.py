"""The attempts that a command is going to make."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ..benchmarks.abilities import HasDataset, HasRules, HasTimeLimits, TimeLimits, ability
from ..benchmarks.listing import ChosenBenchmark
from ..core.attempt import Slot
from ..core.rules import Rules
from ..core.task import Task
from ..host.cache import Progress
from .options import RunOptions

_DEFAULT_TIMEOUT = 3600

#: For each benchmark and task, the task's hash and its number of attempts.
Outline = dict[str, dict[str, tuple[str, int]]]


@dataclass(frozen=True, eq=False)
class PlannedAttempt:
    chosen: ChosenBenchmark
    task: Task
    number: int
    rules: Rules
    #: The place of its agent among those of the command.
    agent: int = 0

    @property
    def slot(self) -> Slot:
        return Slot(self.chosen.name, self.task.id, self.number)

    @property
    def own_limits(self) -> TimeLimits:
        limited = ability(self.chosen.benchmark, HasTimeLimits)
        return limited.time_limits(self.task) if limited else TimeLimits(agent=None, grading=0)

    def agent_seconds(self, options: RunOptions) -> float:
        return options.timeout or self.own_limits.agent or _DEFAULT_TIMEOUT

    def __repr__(self) -> str:
        return f"<attempt {self.number} at {self.task.id!r}>"


def plan_attempts(chosen: ChosenBenchmark, options: RunOptions, progress: Progress) -> Iterator[PlannedAttempt]:
    """Yield every attempt at every task of a benchmark, after fetching its data if need be."""
    benchmark = chosen.benchmark
    if (source := ability(benchmark, HasDataset)) and chosen.path is None and not benchmark.available():
        source.fetch(progress)
    rules = ruled.rules if (ruled := ability(benchmark, HasRules)) else Rules()
    if options.attempts is not None:
        rules = replace(rules, attempts=options.attempts)
    if options.retries is not None:
        rules = replace(rules, retries=options.retries)
    for task in chosen.tasks:
        for number in range(1, rules.attempts + 1):
            yield PlannedAttempt(chosen, task, number, rules)


def outline(attempts: Iterable[PlannedAttempt]) -> Outline:
    found: Outline = {}
    for planned in attempts:
        tasks = found.setdefault(planned.chosen.name, {})
        _, so_far = tasks.get(planned.task.id, ("", 0))
        tasks[planned.task.id] = planned.task.hash, so_far + 1
    return found
