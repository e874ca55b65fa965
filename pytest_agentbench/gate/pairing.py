"""Matches one benchmark's tasks in two summaries, and decides whether they can be compared at all."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..host.text import count
from ..results.manifest import GRADING_PARTS, differences_between
from ..results.summary_format import AnyBenchmark, AnySummary, AnyTask
from .order import task_order
from .outcomes import TaskOutcome, mean, outcomes
from .sequential import EarlyLook, LastLook
from .settings import GateSettings
from .significance import FixedTest, Scores, drops_of

#: Why a task has no pair.
CAUSES = {
    "error": "ended in error",
    "unrun": "not run",
    "excluded": "newly excluded",
    "unscored": "without a score",
    "changed": "changed since the baseline",
    "new": "not in the baseline",
    "baseline": "without a score in the baseline",
}
#: A change in these keys of ``grading`` is only noted. Any other might move a score, and so forbids a comparison.
_NOTED_ONLY = {"sandbox"}


class Pair(NamedTuple):
    task: str
    #: Its entries in the two summaries.
    baseline: AnyTask
    candidate: AnyTask
    #: Its attempts there.
    old: TaskOutcome
    new: TaskOutcome

    @property
    def before(self) -> float:
        return mean(self.old.scores)

    @property
    def after(self) -> float:
        return mean(self.new.scores)


@dataclass
class Pairing:
    pairs: list[Pair] = field(default_factory=list)
    #: The tasks that would be pairs, if the candidate had a score for them.
    ungraded: list[Pair] = field(default_factory=list)
    #: The tasks that would be pairs, if the baseline had a score for them.
    newly_graded: list[Pair] = field(default_factory=list)
    #: The candidate's tasks, paired or not, but for those that are excluded on both sides.
    selected: list[TaskOutcome] = field(default_factory=list)
    #: How many of the candidate's tasks have no pair, by cause.
    unpaired: dict[str, int] = field(default_factory=dict)
    #: How many are excluded on both sides, and so count as neither.
    excluded: int = 0
    #: How many of the baseline's tasks the candidate does not have.
    left_out: int = 0
    #: Why the two cannot be compared.
    obstacles: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: The tasks after those that settled the verdict, if it was known early. They count as neither paired nor unpaired.
    beyond: list[TaskOutcome] = field(default_factory=list)
    #: The test that is valid for these pairs.
    test: FixedTest = field(default_factory=FixedTest)

    @property
    def missing(self) -> dict[str, int]:
        """Count the candidate's attempts that have no score, by cause."""
        return _in_order(Counter(cause for task in self.selected for cause in task.missing))

    @cached_property
    def drops(self) -> list[float]:
        return drops_of([(pair.old.scores, pair.new.scores) for pair in self.pairs])

    def worst_case(self) -> list[Scores]:
        """Return both sides' scores wherever the baseline has one, with the candidate's missing attempts as 0."""
        return [(pair.old.scores, pair.new.filled(0)) for pair in self.pairs + self.ungraded]


def pairings(baseline: AnySummary, candidate: AnySummary, settings: GateSettings) -> dict[str, Pairing]:
    """Pair up each of the candidate's benchmarks, given the two summaries."""
    old, new, stopping = baseline["benchmarks"], candidate["benchmarks"], candidate.get("early_stopping")
    if stopping is None:
        return {name: pair_up(old.get(name), new[name], settings.max_unpaired) for name in sorted(new)}
    judged = {
        name: task_order(stopping["seed"], name, figures["tasks"])[: stopping["judged"][name]]
        for name, figures in new.items()
        if name in stopping["judged"]
    }
    return {name: pair_so_far(old.get(name), new[name], judged.get(name), len(new), settings) for name in sorted(new)}


def pair_so_far(
    baseline: AnyBenchmark | None,
    candidate: AnyBenchmark,
    judged: Sequence[str] | None,
    benchmarks: int,
    settings: GateSettings,
) -> Pairing:
    """Pair up one benchmark of a run that may stop early. ``judged`` is None if the benchmark ran to its end."""
    pairing = pair_up(baseline, candidate, settings.max_unpaired, judged)
    pairing.test = EarlyLook(benchmarks, settings.margin / 100) if pairing.beyond else LastLook(benchmarks)
    if judged and pairing.beyond:
        pairing.notes.append(f"the verdict is over the first {count(len(judged), 'task')} of a random order")
    pairing.notes.append("p and the bound allow for stopping early")
    return pairing


def pair_up(
    baseline: AnyBenchmark | None, candidate: AnyBenchmark, max_unpaired: float, judged: Sequence[str] | None = None
) -> Pairing:
    """Pair the candidate's tasks with the baseline's, given one benchmark's entry in each summary.

    If ``judged`` names some of the tasks, the others are set aside.
    """
    every = outcomes(candidate)
    now = every if judged is None else {task: every[task] for task in judged}
    beyond = [outcome for task, outcome in every.items() if task not in now]
    if baseline is None:
        obstacle = "the baseline does not have this benchmark"
        return Pairing(selected=list(now.values()), unpaired={"new": len(now)}, obstacles=[obstacle], beyond=beyond)
    before = outcomes(baseline)
    pairing = Pairing(left_out=len(before.keys() - every.keys()), beyond=beyond)
    causes: Counter[str] = Counter()
    for task, new in now.items():
        old = before.get(task)
        if old and old.lack == "excluded" and new.lack == "excluded":
            pairing.excluded += 1
            continue
        pairing.selected.append(new)
        if old is None:
            causes["new"] += 1
            continue
        pair = Pair(task, baseline["tasks"][task], candidate["tasks"][task], old, new)
        if pair.baseline["hash"] != pair.candidate["hash"]:
            causes["changed"] += 1
        elif old.scores and new.scores:
            pairing.pairs.append(pair)
        else:
            causes[new.lack or "baseline"] += 1
            if old.scores:
                pairing.ungraded.append(pair)
            elif new.scores:
                pairing.newly_graded.append(pair)
    pairing.unpaired = _in_order(causes)
    pairing.obstacles, pairing.notes = _grading(baseline, candidate)
    if shortage := _shortage(pairing, max_unpaired):
        pairing.obstacles.append(shortage)
    return pairing


def beyond_allowance(missing_shares: Sequence[float], max_unpaired: float) -> float | None:
    """Return the share of attempts that is missing, if it is more than is allowed. Each task weighs the same."""
    share = mean(missing_shares)
    return share if round(share, 9) > round(max_unpaired, 9) else None


def attempt_cost(task: AnyTask) -> float | None:
    """Return the mean cost of a task's attempts, or None if it is unknown."""
    cost = task.get("cost")
    if cost is None:
        return None
    attempts = max(len(task["scores"]), sum(status != "unrun" for status in task.get("statuses") or ()))
    return cost / attempts if attempts else None


def mean_cost(tasks: Sequence[AnyTask]) -> float | None:
    """Return the mean cost of an attempt, with each task weighing the same, or None if any task's is unknown."""
    costs = [cost for task in tasks if (cost := attempt_cost(task)) is not None]
    return mean(costs) if costs and len(costs) == len(tasks) else None


def listing(causes: Mapping[str, int], **words: str) -> str:
    """Put counts by cause into words, such as "2 not run". ``words`` replaces the wording of a cause."""
    return ", ".join(f"{number:,} {(CAUSES | words)[cause]}" for cause, number in causes.items())


def _in_order(causes: Counter[str]) -> dict[str, int]:
    return {cause: causes[cause] for cause in CAUSES if causes[cause]}


def _shortage(pairing: Pairing, max_unpaired: float) -> str | None:
    """Say why too little is paired, if so. A paired task counts with the share of attempts that either side lacks."""
    why, tasks = listing(pairing.unpaired), sum(pairing.unpaired.values())
    if not pairing.pairs:
        otherwise = "none was finished" if pairing.beyond else "none was selected"
        if pairing.excluded:
            otherwise = f"{pairing.excluded:,} excluded on both sides"
        return f"no task has a pair ({why or otherwise})"
    shares = [max(pair.old.missing_share, pair.new.missing_share) for pair in pairing.pairs]
    share = beyond_allowance(shares + [1.0] * tasks, max_unpaired)
    if share is None:
        return None
    too_many = f"which is more than the {100 * max_unpaired:g}% allowed"
    if not any(shares):
        return f"no pair for {tasks:,} of {count(len(pairing.selected), 'task')} ({why}), {too_many}"
    parts = [f"{count(tasks, 'whole task')}: {why}"] if tasks else []
    if own := Counter(cause for pair in pairing.pairs for cause in pair.new.missing):
        parts.append(f"{count(own.total(), 'attempt')} at paired tasks: {listing(_in_order(own))}")
    if theirs := sum(len(pair.old.missing) for pair in pairing.pairs):
        parts.append(f"{count(theirs, 'attempt')} without a score in the baseline")
    return f"no pair for {share:.1%} of the attempts ({'; '.join(parts)}), {too_many}"


def _grading(baseline: AnyBenchmark, candidate: AnyBenchmark) -> tuple[list[str], list[str]]:
    """Return the differences in grading that forbid a comparison, and those that are only worth knowing."""
    obstacles, notes = [], []
    if baseline["metric"] != candidate["metric"]:
        obstacles.append(f"the metric differs ({baseline['metric']!r}, now {candidate['metric']!r})")
    before, now = baseline.get("grading"), candidate.get("grading")
    if before is None or now is None:
        return obstacles, ["a summary does not record its grading, so that was not compared"]
    for key in sorted({*before, *now}):
        for part in differences_between({key: before.get(key)}, {key: now.get(key)}, GRADING_PARTS):
            if key in _NOTED_ONLY:
                notes.append(f"a change that does not stop the comparison: {part}")
            else:
                obstacles.append(f"the grading differs in {part}")
    return obstacles, notes
