"""``run.json``: what a run is, so that only the same thing can resume it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any

from annotated_types import Predicate
from typing_extensions import TypedDict

from ..core.attempt import Slot
from .agent_record import AgentRecord, agent_differences, with_findings
from .command import Command

FORMAT = 1
#: A time in ISO 8601.
Timestamp = Annotated[str, Predicate(lambda text: bool(datetime.fromisoformat(text)))]

GRADING_PARTS = {
    "grader": "the grader's version",
    "libraries": "the library environment",
    "timeout": "the grading timeout",
    "sandbox": "the sandbox",
    "test": "the test",
    "retries": "the number of retries",
    "longest_command": "the limit on a command's time",
    "cost_limit": "the benchmark's limit on a try's cost",
    "scorer": "the scorer",
    "network": "the network",
    "variables": "the variables passed to tasks",
    "in_workspace": "whether the agent's own workspace is graded",
}


@dataclass
class BenchmarkPlan:
    #: A hash over all of the benchmark's tasks, selected or not.
    data: str
    size: int
    metric: str
    grading: dict[str, Any]
    caveats: list[str]
    #: The hash of each task that the run ever selected.
    hashes: dict[str, str] = field(default_factory=dict)
    #: The attempts that its latest command selected, by task.
    selected: dict[str, list[int]] = field(default_factory=dict)
    #: The groups that each task counts in, such as its language.
    facets: dict[str, dict[str, list[str]]] = field(default_factory=dict)

    @property
    def can_be_replayed(self) -> bool:
        return not self.grading.get("in_workspace")


class Shard(TypedDict):
    number: int
    of: int
    #: A hash of the attempts of all the shards together.
    selection: str


class Revision(TypedDict):
    commit: str
    #: Whether the working tree differed from the commit.
    dirty: bool


@dataclass
class Manifest:
    agent: AgentRecord
    platform: dict[str, str]
    benchmarks: dict[str, BenchmarkPlan]
    shard: Shard | None = None
    #: Whether its folder also holds the user's code, which must stay in sight of pytest and git.
    shared: bool = False
    #: When its first command began, and the agent's commit then. An earlier release's run has neither.
    started: Timestamp | None = None
    revision: Revision | None = None
    #: The seed of the order of its tasks, from the first command that was allowed to stop early.
    seed: str | None = None
    #: Its latest command. An earlier release's run has none.
    command: Command | None = None

    def selected(self) -> list[Slot]:
        return [
            Slot(name, task, number)
            for name, plan in self.benchmarks.items()
            for task, numbers in plan.selected.items()
            for number in numbers
        ]

    def differences(self, new: "Manifest") -> list[str]:
        """Say why attempts under ``new`` could not be counted together with these."""
        found = agent_differences(self.agent, new.agent)
        for name in sorted(self.benchmarks.keys() & new.benchmarks.keys()):
            before, now = self.benchmarks[name], new.benchmarks[name]
            if before.data != now.data:
                found.append(f"the data of {name} (hash {before.data}, now {now.data})")
            found += [
                f"the grading of {name}: {part}"
                for part in differences_between(before.grading, now.grading, GRADING_PARTS)
            ]
        return found

    def resume(self, new: "Manifest") -> None:
        """Take over the selection and the circumstances of the command that resumes the run."""
        self.shard, self.command = new.shard, new.command
        self.seed = self.seed or new.seed
        self.agent = with_findings(new.agent, self.agent)
        for plan in self.benchmarks.values():
            plan.selected = {}
        for name, now in new.benchmarks.items():
            plan = self.benchmarks.setdefault(name, now)
            plan.hashes.update(now.hashes)
            plan.facets.update(now.facets)
            plan.selected = now.selected

    def to_json(self) -> dict[str, Any]:
        plans = {name: vars(plan) for name, plan in self.benchmarks.items()}
        return {"format": FORMAT, **vars(self), "benchmarks": plans}


def differences_between(before: dict[str, Any], now: dict[str, Any], names: dict[str, str]) -> list[str]:
    return [
        f"{names.get(key, key)} ({before.get(key)!r}, now {now.get(key)!r})"
        for key in dict.fromkeys([*before, *now])
        if before.get(key) != now.get(key)
    ]
