"""Decides what may be saved as a baseline, and what becomes of the one that is there."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, cast

from ..core.benchmark import Benchmark
from ..core.errors import InputError
from ..host.run_folder import holds_run
from ..host.text import count
from ..results.agent_record import agent_differences, is_record
from ..results.manifest import Manifest
from ..results.store import StoredRun
from ..results.summary_format import AnyBenchmark, Baseline, Summary
from .baseline import is_whole_summary, read_baseline
from .combining import combine
from .completion import is_finished, stopped_early
from .improvement import fell, improved
from .outcomes import outcomes
from .pairing import beyond_allowance, listing, pair_up, pairings
from .settings import GateSettings
from .verdict import NO_BENCHMARK, UNFINISHED, answered_nothing

#: For each benchmark of a run, its metric and its grading.
_Gradings = dict[str, tuple[str, dict[str, Any]]]


def check_target(path: Path, results: Path | None) -> None:
    """Refuse a file to which no baseline can be saved, or which holds something else."""
    file = Path(os.path.realpath(path))
    folder = next((each for each in file.parents if os.path.exists(each)), file)
    if file.is_dir() or file.is_symlink() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"The baseline cannot be written to {path}. Name a file in a writable folder.")
    if results and file == Path(os.path.realpath(results), "summary.json"):
        raise InputError(f"{path} is this run's own summary, which every command rewrites. Save to another file.")
    existing_baseline(path)


def existing_baseline(file: Path) -> Baseline | None:
    """Read the baseline that saving to this file would change, or return None if there is nothing to lose."""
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
            # With nothing selected, the slots are only the attempts that the folder holds.
            plan.selected = {}
            if started := {slot.task for slot in stored.slots(name)}:
                plans.setdefault(name, plan)
                tasks.setdefault(name, set()).update(started)
    gradings = {name: (plan.metric, plan.grading) for name, plan in plans.items()}
    if difference := _difference(existing, manifest.agent, gradings):
        _check_nothing_is_lost(file, existing, tasks, difference)


def new_content(file: Path, summary: Summary, benchmark_named: Callable[[str], Benchmark]) -> Summary:
    """Return what the file should hold with this run saved. The file is read again, as it may have changed."""
    if (existing := existing_baseline(file)) is None:
        return summary
    if difference := _difference(existing, summary["agent"], _gradings(summary)):
        tasks = {name: figures["tasks"] for name, figures in summary["benchmarks"].items()}
        _check_nothing_is_lost(file, existing, tasks, difference)
        return summary
    # A baseline that is not a whole summary would have been a difference.
    return combine(cast(Summary, existing), summary, benchmark_named)


def unfit(summary: Summary, settings: GateSettings) -> str | None:
    """Say why a run would make a poor baseline and what to do, or return None if it would make a good one."""
    if not summary["benchmarks"]:
        return _not_fit([NO_BENCHMARK], "Select some tasks.")
    if stopped_early(summary):
        return _not_fit(["it stopped early"], "Resume it without --agentbench-stop-early, which keeps its answers.")
    if not is_finished(summary):
        return _not_fit([UNFINISHED], "Resume it, which keeps its answers.")
    # The agent `null` answers nothing on purpose.
    if summary["agent"]["spec"] != "null":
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


def reason_to_keep(baseline: Baseline, summary: Summary, settings: GateSettings) -> str | None:
    """Say why a run that passed the gate must not replace the baseline that it was held against, if so.

    Saving every tolerated drop would let the score sink without limit, one step at a time.
    """
    if not any(improved(pairings(baseline, summary, settings)).values()):
        return "this run is no significant improvement on it"
    for name, figures in summary["benchmarks"].items():
        # All the tasks would be saved, even if the first ones settled the verdict.
        pairing = pair_up(baseline["benchmarks"].get(name), figures, settings.max_unpaired)
        if pairing.ungraded and _difference(baseline, summary["agent"], _gradings(summary)):
            return f"it would lose the score of {count(len(pairing.ungraded), 'task')} of {name}"
        if fell(pairing):
            return f"the score on {name} fell"
    return None


def _not_fit(reasons: list[str], remedy: str) -> str:
    return f"This run is not fit to be a baseline: {'; '.join(reasons)}. {remedy}"


def _unscored(name: str, figures: AnyBenchmark, settings: GateSettings) -> str | None:
    """Say why too many attempts lack a score, if they do.

    Excluded tasks count too. Otherwise a broken environment would take them out of every later gate on that machine.
    """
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


def _gradings(summary: Summary) -> _Gradings:
    return {name: (figures["metric"], figures["grading"]) for name, figures in summary["benchmarks"].items()}


def _difference(existing: Baseline, agent: Mapping[str, Any], gradings: _Gradings) -> str | None:
    """Say why the run's results cannot stand beside those of the baseline, or return None if they can."""
    if not is_record(existing.get("agent")):
        return "it does not record its agent"
    if differences := agent_differences(existing["agent"], agent):
        return f"it is of another agent, or of another version of this one: {'; '.join(differences)}"
    if "finished" not in existing and any(agent.get("inputs", {}).values()):
        return "it is too old to record what its agent read"
    for name, grading in gradings.items():
        old = existing["benchmarks"].get(name)
        if old and (old["metric"], old.get("grading")) != grading:
            return f"its {name} was graded differently"
    if not is_whole_summary(existing):
        return "it is not as a run wrote it"
    return None


def _check_nothing_is_lost(
    file: Path, existing: Baseline, tasks: Mapping[str, Collection[str]], difference: str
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
