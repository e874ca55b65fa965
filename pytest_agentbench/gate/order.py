"""The order in which a run that may stop early takes its tasks.

It is random, since the first tasks must be a fair sample, and fixed before the run, since crashes and easy tasks finish
first.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ..core.agent import CIRCUMSTANCES
from ..core.attempt import Slot
from ..core.hashing import digest
from ..results.manifest import Manifest


def seed_for(manifest: Manifest, inputs: Mapping[str, str | None]) -> str:
    """Give each version of an agent its own order, so that not every change is judged on the same few tasks.

    ``inputs`` has the fingerprints of what the agent is expected to read. The commit stands in for any other file.
    """
    agent, commit = manifest.agent, manifest.revision["commit"] if manifest.revision else None
    free = CIRCUMSTANCES.difference(agent.get("own_args", ()))
    arguments = sorted((name, value) for name, value in agent["args"].items() if name not in free)
    return digest(agent["spec"], agent["source"], arguments, sorted(inputs.items()), commit)


def task_order(seed: str, benchmark: str, tasks: Iterable[str]) -> list[str]:
    return sorted(tasks, key=lambda task: digest(seed, benchmark, task))


def attempt_order(seed: str, slots: Iterable[Slot]) -> list[Slot]:
    """Keep a task's attempts together. The benchmarks take turns, so that a large one holds up no other."""
    attempts = list(slots)
    tasks = defaultdict(set)
    for slot in attempts:
        tasks[slot.benchmark].add(slot.task)
    turns = {(name, task): turn for name in tasks for turn, task in enumerate(task_order(seed, name, tasks[name]))}
    return sorted(attempts, key=lambda slot: (turns[slot[:2]], slot))
