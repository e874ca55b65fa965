"""``run.json``: what a run is, so that only the same thing can resume it."""

from dataclasses import dataclass, field
from typing import Any

from ..core.attempt import Slot
from .agent_record import agent_differences, with_findings

FORMAT = 1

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
}


@dataclass
class BenchmarkPlan:
    #: A hash over all of its tasks, selected or not.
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


@dataclass
class Manifest:
    agent: dict[str, Any]
    platform: dict[str, str]
    benchmarks: dict[str, BenchmarkPlan]
    #: If it is one: its ``number``, how many there are ``of`` them, and a hash of their whole ``selection``.
    shard: dict[str, Any] | None = None
    #: Whether its folder also holds the user's code, which must stay in sight of pytest and git.
    shared: bool = False

    def selected(self) -> list[Slot]:
        return [
            Slot(name, task, number)
            for name, plan in self.benchmarks.items()
            for task, numbers in plan.selected.items()
            for number in numbers
        ]

    def differences(self, new: "Manifest") -> list[str]:
        """Why attempts under ``new`` could not be counted together with these."""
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
        self.shard = new.shard
        found: dict[str, Any] = {key: self.agent[key] for key in ("inputs", "models") if key in self.agent}
        self.agent = with_findings({**new.agent, **found}, new.agent)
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

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Manifest":
        plans = {name: BenchmarkPlan(**plan) for name, plan in data["benchmarks"].items()}
        return cls(data["agent"], data["platform"], plans, data["shard"], data.get("shared", False))


def differences_between(before: dict[str, Any], now: dict[str, Any], names: dict[str, str]) -> list[str]:
    return [
        f"{names.get(key, key)} ({before.get(key)!r}, now {now.get(key)!r})"
        for key in dict.fromkeys([*before, *now])
        if before.get(key) != now.get(key)
    ]
