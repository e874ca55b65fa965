"""Prepares the table of tasks: each with its attempts, and with the baseline's if its run is at hand."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean, median

from ...core.attempt import Attempt
from ...core.errors import InputError
from ...gate.baseline_runs import RunsByTask
from ...gate.outcomes import outcomes
from ...results.store import StoredRun
from ...results.summary_format import Baseline, Summary
from ..scorecard import comparison
from ..turns import turns

# This is how Python prints one. A test's name or a message may mention any other.
_EXCEPTION = re.compile(r"(?:^|: |raised )(?:\w+\.)*([A-Z]\w*(?:Error|Exception))(?=: |$)")
_URGENCY = ["error", "failed", "excluded", "passed", "unrun"]
#: Attempts that score further apart than this make their task unstable.
_SPREAD = 0.2
UNSTABLE, COSTLY, SLOW, FAILED_COMMANDS = "unstable", "costly", "slow", "failed commands"
#: What each flag says, as the page explains it.
FLAGS = {
    UNSTABLE: "Some attempts at the task pass and some fail, or their scores are more than 20 points apart.",
    COSTLY: "The attempt is among the costliest tenth, at twice the median or more.",
    SLOW: "The attempt is among the slowest tenth, at twice the median or more, and took over a second.",
    FAILED_COMMANDS: "A command of the agent timed out, or ended with a status other than 0.",
}


@dataclass(frozen=True)
class Entry:
    """An attempt, with the run that holds it."""

    run: StoredRun
    attempt: Attempt
    flags: Sequence[str] = ()
    failed_commands: int = 0

    @property
    def exception(self) -> str:
        """The first exception that the reason for its failure names, if any."""
        named = self.attempt.status == "failed" and _EXCEPTION.search(self.attempt.reason[:1000])
        return named[1] if named else ""


@dataclass(frozen=True)
class TaskRow:
    benchmark: str
    task: str
    entries: list[Entry]
    #: This is ``lost``, ``gained`` or empty.
    change: str
    baseline_score: float | None
    baseline_entries: list[Entry]

    @property
    def score(self) -> float | None:
        scores = [each.attempt.score for each in self.entries if each.attempt.score is not None]
        return fmean(scores) if scores else None

    @property
    def telling(self) -> Entry:
        """The attempt to show first: the best at a gained task, and otherwise the worst."""
        return _extreme(self.entries, best=self.change == "gained")

    @property
    def telling_baseline(self) -> Entry | None:
        return _extreme(self.baseline_entries, best=self.change == "lost") if self.baseline_entries else None


def task_rows(run: StoredRun, summary: Summary, baseline: Baseline | None, earlier: RunsByTask) -> list[TaskRow]:
    """Return a row for each task: the lost, the gained, and then the others with errors and failures first."""
    rows = []
    for name in summary["benchmarks"]:
        changes: dict[str, str] = {}
        if compared := comparison(summary, name):
            changes = dict.fromkeys(compared["lost"], "lost") | dict.fromkeys(compared["gained"], "gained")
        before, old = _baseline_scores(run, name, baseline), _baseline_entries(name, earlier)
        for task, entries in groupby(_entries(run, name), lambda entry: entry.attempt.slot.task):
            paired = old.get(task, []) if task in before else []
            rows.append(TaskRow(name, task, list(entries), changes.get(task, ""), before.get(task), paired))
    return sorted(rows, key=lambda row: (row.change != "lost", not row.change, min(map(_urgency, row.entries))))


def _entries(run: StoredRun, benchmark: str) -> list[Entry]:
    attempts = run.attempts(benchmark)
    made = [each for each in attempts if each.status != "unrun"]
    costly = _stands_out([each.cost for each in made if each.cost is not None], 0)
    slow = _stands_out([each.seconds for each in made], 1)
    unstable = {task for task, own in groupby(attempts, lambda each: each.slot.task) if _is_unstable(list(own))}
    entries = []
    for each in attempts:
        failed = _failed_commands(run, each)
        flags = {
            UNSTABLE: each.slot.task in unstable,
            COSTLY: costly(each.cost or 0),
            SLOW: slow(each.seconds),
            FAILED_COMMANDS: failed > 0,
        }
        entries.append(Entry(run, each, [flag for flag, holds in flags.items() if holds], failed))
    return entries


def _baseline_scores(run: StoredRun, benchmark: str, baseline: Baseline | None) -> dict[str, float]:
    """Return the baseline's score at each task that has not changed since."""
    if baseline is None or benchmark not in baseline["benchmarks"]:
        return {}
    hashes, figures = run.manifest.benchmarks[benchmark].hashes, baseline["benchmarks"][benchmark]
    return {
        task: fmean(outcome.scores)
        for task, outcome in outcomes(figures).items()
        if outcome.scores and figures["tasks"][task]["hash"] == hashes.get(task)
    }


def _baseline_entries(benchmark: str, earlier: RunsByTask) -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {}
    for run in {run for (name, _), run in earlier.items() if name == benchmark}:
        for slot in run.slots(benchmark):
            with suppress(InputError):  # A damaged file of another run is no reason to lose this one's report.
                if earlier.get(slot[:2]) is run and (each := run.attempt(slot)) and each.score is not None:
                    run.calls(slot)  # Its evidence needs these to be whole too.
                    found.setdefault(slot.task, []).append(Entry(run, each))
    return found


def _stands_out(values: list[float], floor: float) -> Callable[[float], bool]:
    if not values:
        return lambda value: False
    least = max(2 * median(values), sorted(values)[len(values) * 9 // 10])
    return lambda value: value >= least and value > floor


def _is_unstable(attempts: list[Attempt]) -> bool:
    scores = [each.score for each in attempts if each.score is not None]
    both = {"passed", "failed"} <= {each.status for each in attempts}
    return both or round(max(scores, default=0) - min(scores, default=0), 9) > _SPREAD


def _failed_commands(run: StoredRun, attempt: Attempt) -> int:
    with suppress(InputError):  # The attempt's evidence says that the file is damaged.
        if isinstance(messages := (run.trajectory(attempt.slot) or {}).get("messages"), list):
            return sum(turn.failed for turn in turns(messages))
    return 0


def _urgency(entry: Entry) -> int:
    return _URGENCY.index(entry.attempt.status)


def _extreme(entries: list[Entry], *, best: bool) -> Entry:
    scored = [each for each in entries if each.attempt.score is not None]
    if not scored:
        return min(entries, key=_urgency)
    return (max if best else min)(scored, key=lambda each: each.attempt.score or 0)
