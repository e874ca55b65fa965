"""What may be saved as a baseline, and what becomes of the one that is there."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from ..core.benchmark import Benchmark
from ..core.errors import InputError
from ..host.run_folder import holds_run
from ..host.text import count
from ..results.agent_record import agent_differences, is_record
from ..results.manifest import Manifest
from ..results.store import StoredRun
from .baseline import read_baseline
from .combining import can_be_combined, combine
from .completion import is_finished
from .improvement import fell, improved
from .outcomes import outcomes
from .pairing import beyond_allowance, listing, pairings
from .settings import GateSettings
from .verdict import NO_BENCHMARK, UNFINISHED, answered_nothing


def existing_baseline(file: Path) -> dict[str, Any] | None:
    """The baseline that saving to this file would change; None if there is nothing to lose."""
    if not file.exists() or (file.is_file() and file.stat().st_size == 0):
        return None
    try:
        return read_baseline(file)
    except InputError as error:
        raise InputError(
            f"{file} is not overwritten, because it cannot be read as a baseline. Delete it, or name another file. "
            f"The cause: {error}"
        ) from None


def check_plan(file: Path, manifest: Manifest, results: Path | None) -> None:
    """Refuse a run that could not be saved to this file, before it starts.

    A resumed run's summary also covers what its folder already holds.
    """
    if (existing := existing_baseline(file)) is None:
        return
    plans, tasks = dict(manifest.benchmarks), {name: set(plan.selected) for name, plan in manifest.benchmarks.items()}
    if results and holds_run(results):
        stored = StoredRun(results)
        for name, plan in stored.manifest.benchmarks.items():
            plan.selected = {}
            if started := {slot.task for slot in stored.slots(name)}:
                plans.setdefault(name, plan)
                tasks.setdefault(name, set()).update(started)
    benchmarks = {
        name: {"metric": plan.metric, "grading": plan.grading, "tasks": tasks[name]} for name, plan in plans.items()
    }
    if difference := _difference(existing, {"agent": manifest.agent, "benchmarks": benchmarks}):
        _check_nothing_is_lost(file, existing, tasks, difference)


def new_content(file: Path, summary: dict[str, Any], benchmark_named: Callable[[str], Benchmark]) -> dict[str, Any]:
    """What the file should hold once this run is saved to it. It is read again, since a run takes long."""
    if (existing := existing_baseline(file)) is None:
        return summary
    if difference := _difference(existing, summary):
        tasks = {name: figures["tasks"] for name, figures in summary["benchmarks"].items()}
        _check_nothing_is_lost(file, existing, tasks, difference)
        return summary
    return combine(existing, summary, benchmark_named)


def unfit(summary: dict[str, Any], settings: GateSettings) -> str | None:
    """Why a run would make a poor baseline, and the remedy; None if it would do."""
    if not summary["benchmarks"]:
        return _not_fit([NO_BENCHMARK], "Select some tasks.")
    if not is_finished(summary):
        return _not_fit([UNFINISHED], "Resume it, which keeps its answers.")
    # The agent `null` answers nothing on purpose.
    if summary.get("agent", {}).get("spec") != "null":
        crashed = [name for name, figures in summary["benchmarks"].items() if answered_nothing(figures)]
        if crashed:
            reasons = [f"the agent answered no task of {name}" for name in crashed]
            return _not_fit(reasons, "Run it without this option to see why each attempt failed.")
    reasons = [
        reason for name, figures in summary["benchmarks"].items() if (reason := _unscored(name, figures, settings))
    ]
    if reasons:
        remedy = "Mend the cause, or allow more with --agentbench-max-unpaired. Resuming the run keeps its answers."
        return _not_fit(reasons, remedy)
    return None


def reason_to_keep(baseline: dict[str, Any], summary: dict[str, Any], settings: GateSettings) -> str | None:
    """Why a run that passed the gate must not replace the baseline that it was held against.

    Saving every tolerated drop would let the score sink without limit, one step at a time.
    """
    paired = pairings(baseline, summary, settings.max_unpaired)
    if not any(improved(paired).values()):
        return "this run is no significant improvement on it"
    for name, pairing in paired.items():
        if pairing.ungraded and _difference(baseline, summary):
            return f"it would lose the score of {count(len(pairing.ungraded), 'task')} of {name}"
        if fell(pairing):
            return f"the score on {name} fell"
    return None


def _not_fit(reasons: list[str], remedy: str) -> str:
    return f"This run is not fit to be a baseline: {'; '.join(reasons)}. {remedy}"


def _unscored(name: str, figures: dict[str, Any], settings: GateSettings) -> str | None:
    """Excluded tasks count, or a broken environment would take them out of every later gate on that machine."""
    tasks = outcomes(figures).values()
    why = listing(Counter(status for task in tasks for status in task.missing), excluded="excluded")
    if not any(task.scores for task in tasks):
        return f"no task of {name} has a score ({why})"
    if share := beyond_allowance([task.missing_share for task in tasks], settings.max_unpaired):
        return (
            f"no score for {share:.1%} of the attempts at {name} ({why}), "
            f"which is more than the {100 * settings.max_unpaired:g}% allowed"
        )
    return None


def _difference(existing: dict[str, Any], run: dict[str, Any]) -> str | None:
    """Why the run's results cannot stand beside those of the baseline; None if they can."""
    if not is_record(existing.get("agent")):
        return "it does not record its agent"
    if differences := agent_differences(existing["agent"], run["agent"]):
        return f"it is of another agent, or of another version of this one: {'; '.join(differences)}"
    for name, figures in run["benchmarks"].items():
        old = existing["benchmarks"].get(name, figures)
        if (old["metric"], old.get("grading")) != (figures["metric"], figures["grading"]):
            return f"its {name} was graded differently"
    if not can_be_combined(existing):
        return "it is not as a run wrote it"
    return None


def _check_nothing_is_lost(
    file: Path, existing: dict[str, Any], tasks: Mapping[str, Collection[str]], difference: str
) -> None:
    lost = [
        f"{count(len(absent), 'task')} of {name}"
        for name, figures in existing["benchmarks"].items()
        if (absent := set(figures["tasks"]).difference(tasks.get(name, ())))
    ]
    if lost:
        raise InputError(
            f"The baseline {file} would lose {', '.join(lost)}. This run cannot be added to it, because {difference}. "
            "Select all of its tasks, save to another file, or delete it first."
        )
