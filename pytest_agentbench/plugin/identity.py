"""Describing the run that is about to start."""

import os
import platform
from collections.abc import Iterable, Mapping
from pathlib import Path

import pytest

from ..core.agent import CIRCUMSTANCES
from ..core.hashing import digest
from ..host.secrets import is_secret_name
from ..host.text import count, source_digest
from ..results.agent_record import recorded_argument, recorded_spec
from ..results.manifest import BenchmarkPlan, Manifest
from .planned import Planned
from .settings import Settings
from .suites import Suite

_SAMPLES = "These are the bundled samples, which show that everything works but rank no agent."


def make_manifest(
    attempts: Mapping[pytest.Item, Planned], settings: Settings, source: str | None, sandbox: str, root: Path
) -> Manifest:
    plans: dict[str, BenchmarkPlan] = {}
    for item, planned in attempts.items():
        benchmark, task = planned.benchmark, planned.task
        if benchmark.name not in plans:
            tasks = benchmark.tasks()
            plans[benchmark.name] = BenchmarkPlan(
                data=digest(sorted((each.id, each.hash) for each in tasks)),
                size=len(tasks),
                metric=benchmark.metric,
                grading={
                    **benchmark.grading(settings.grade_timeout),
                    "sandbox": sandbox,
                    "test": _test(item),
                    "retries": planned.rules.retries,
                    "longest_command": planned.rules.longest_command,
                    "cost_limit": planned.rules.cost_limit,
                },
                caveats=[_SAMPLES] * benchmark.samples + benchmark.caveats(),
            )
        plans[benchmark.name].hashes[task.id] = task.hash
        plans[benchmark.name].facets[task.id] = benchmark.facets(task)
        plans[benchmark.name].selected.setdefault(task.id, []).append(planned.number)
    arguments = {
        name: recorded_argument(name, value if is_secret_name(name) else _portable(value, root, True))
        for name, value in settings.arguments.items()
    }
    assert settings.agent
    spec = ":".join(_portable(part, root, False) for part in settings.agent.split(":"))
    machine = {"system": platform.system(), "machine": platform.machine(), "python": platform.python_version()}
    agent: dict[str, object] = {"spec": recorded_spec(spec), "args": arguments, "source": source}
    own = sorted(CIRCUMSTANCES.intersection(arguments) - {"timeout_seconds", "request_timeout"})
    if own and settings.choice and settings.choice.kind == "python":
        agent["own_args"] = own
    return Manifest(agent, machine, plans)


def outline(attempts: Iterable[Planned]) -> dict[str, dict[str, tuple[str, int]]]:
    """Each task's hash and number of attempts, by benchmark."""
    planned: dict[str, dict[str, tuple[str, int]]] = {}
    for each in attempts:
        tasks = planned.setdefault(each.benchmark.name, {})
        tasks[each.task.id] = each.task.hash, tasks.get(each.task.id, ("", 0))[1] + 1
    return planned


def header(manifest: Manifest, sandbox: str) -> list[str]:
    parts = [
        f"{name} ({count(len(plan.selected), 'task')}, {count(sum(map(len, plan.selected.values())), 'attempt')})"
        for name, plan in manifest.benchmarks.items()
    ]
    return [f"agentbench: {manifest.agent['spec']} on {', '.join(parts)}; sandbox: {sandbox}"]


def _test(item: pytest.Item) -> str:
    """A user's own test decides what passes, so it is part of the grading."""
    assert isinstance(item, pytest.Function)
    if isinstance(item.parent, Suite):
        return "built-in"
    return f"{item.originalname} {source_digest(item.function)}".strip()


def _portable(text: str, root: Path, distinct: bool) -> str:
    """Without absolute paths, which have no place in a file that is committed."""
    if not os.path.isabs(text):
        return text
    path = Path(text)
    if path.is_relative_to(root):
        return path.relative_to(root).as_posix()
    return f".../{path.name} (hash {digest(text)[:8]})" if distinct else f".../{path.name}"
