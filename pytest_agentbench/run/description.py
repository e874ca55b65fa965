"""Describing a run that is about to start: its manifest and its header."""

import os
import platform
from collections.abc import Iterable, Mapping
from datetime import datetime, timezone
from pathlib import Path

from ..benchmarks.abilities import GradesInWorkspace, HasDataset, HasImages, HasTimeLimits, ability
from ..benchmarks.grading import grading_conditions
from ..core.agent import CIRCUMSTANCES
from ..core.hashing import digest
from ..host.secrets import is_secret_name
from ..host.text import count
from ..results.agent_record import AgentRecord, recorded_argument, recorded_spec
from ..results.manifest import BenchmarkPlan, Manifest
from .options import RunOptions
from .plan import PlannedAttempt

_OWN_IMAGE = "docker (the task's own image)"
_SAMPLES = "These are the bundled samples, which show that everything works but rank no agent."


def make_manifest(
    attempts: Iterable[PlannedAttempt], tests: Mapping[str, str], agent: AgentRecord, sandbox: str, options: RunOptions
) -> Manifest:
    """Describe the run. ``tests`` identifies the test that makes each benchmark's attempts."""
    plans: dict[str, BenchmarkPlan] = {}
    for planned in attempts:
        name, task = planned.chosen.name, planned.task
        if name not in plans:
            plans[name] = _plan(planned, tests[name], sandbox, options.grade_timeout)
            if options.timeout and ability(planned.chosen.benchmark, HasTimeLimits):
                plans[name].caveats.append(f"The agent had {options.timeout:g} s in place of each task's own time.")
        plans[name].hashes[task.id] = task.hash
        plans[name].facets[task.id] = planned.chosen.facets(task)
        plans[name].selected.setdefault(task.id, []).append(planned.number)
    machine = {"system": platform.system(), "machine": platform.machine(), "python": platform.python_version()}
    return Manifest(agent, machine, plans, started=datetime.now(timezone.utc).isoformat())


def agent_record(options: RunOptions, source: str | None) -> AgentRecord:
    assert options.agent
    assert options.choice
    spec = ":".join(_portable(part, options.root, with_hash=False) for part in options.agent.split(":"))
    arguments = {
        name: recorded_argument(name, value if is_secret_name(name) else _portable(value, options.root, with_hash=True))
        for name, value in options.arguments.items()
    }
    record = AgentRecord(spec=recorded_spec(spec), args=arguments, source=source)
    if options.choice.spec != options.agent:
        record["named"] = recorded_spec(options.choice.spec)
    own = sorted(CIRCUMSTANCES.intersection(arguments) - {"timeout_seconds", "request_timeout"})
    if own and options.choice.kind == "python":
        record["own_args"] = own
    return record


def header(manifest: Manifest, sandbox: str, label: str | None) -> str:
    parts = [
        f"{name} ({count(len(plan.selected), 'task')}, {count(sum(map(len, plan.selected.values())), 'attempt')})"
        for name, plan in manifest.benchmarks.items()
    ]
    agent = f"{label} is {manifest.agent['spec']}," if label else manifest.agent["spec"]
    return f"agentbench: {agent} on {', '.join(parts)}; sandbox: {sandbox}"


def _plan(planned: PlannedAttempt, test: str, sandbox: str, grade_timeout: float | None) -> BenchmarkPlan:
    chosen, rules = planned.chosen, planned.rules
    caveats = [_SAMPLES] if chosen.listing.is_samples else []
    if source := ability(chosen.benchmark, HasDataset):
        caveats += source.caveats()
    return BenchmarkPlan(
        data=digest(sorted((task.id, task.hash) for task in chosen.tasks)),
        size=len(chosen.tasks),
        metric=chosen.benchmark.metric,
        grading={
            **grading_conditions(chosen.benchmark, grade_timeout),
            "sandbox": _OWN_IMAGE if ability(chosen.benchmark, HasImages) else sandbox,
            "test": test,
            "retries": rules.retries,
            "longest_command": rules.longest_command,
            "cost_limit": rules.cost_limit,
            **({"in_workspace": True} if ability(chosen.benchmark, GradesInWorkspace) else {}),
        },
        caveats=caveats,
    )


def _portable(text: str, root: Path, *, with_hash: bool) -> str:
    """Shorten an absolute path, which has no place in a file that is committed."""
    if not os.path.isabs(text):
        return text
    path = Path(text)
    if path.is_relative_to(root):
        return path.relative_to(root).as_posix()
    return f".../{path.name} (hash {digest(text)[:8]})" if with_hash else f".../{path.name}"
