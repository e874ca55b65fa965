"""Works out the table that compares several runs with the first, so that every view shows the same."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..core.statistics import wilson_interval
from ..core.usage import dollars
from ..gate.completion import is_finished, stopped_early
from ..gate.differences import Difference, differences
from ..gate.outcomes import mean, outcomes
from ..gate.pairing import listing, mean_cost
from ..host.text import count, shorten
from ..results.agent_record import recorded_spec
from ..results.causes import causes_of_tasks, in_usual_order
from ..results.store import StoredRun
from ..results.summary_format import AnySummary, AnyTask
from ..run.folders import agent_folders
from .scorecard import UNKNOWN, percent

COLUMNS = [
    "Run",
    "Score",
    "95% interval",
    "Tasks",
    "Difference",
    "Its interval",
    "Finding",
    "Cost per task",
    "Time per task",
    "Cost per solved",
]


@dataclass(frozen=True)
class Contender:
    """One of the runs that are compared."""

    name: str
    summary: AnySummary
    #: None if there is only a summary, which has no answers and no times.
    run: StoredRun | None

    @property
    def agent(self) -> str | None:
        """Return the agent's spec, unless it is unknown or the name says it already."""
        record = self.summary.get("agent")
        if not (isinstance(record, dict) and isinstance(spec := record.get("spec"), str)):
            return None
        return None if self.name in (spec, *agent_folders([spec])) else recorded_spec(spec)


@dataclass(frozen=True)
class Standing:
    """One run's figures on one benchmark. The cost and the time are those of one attempt at a task."""

    contender: Contender
    score: float | None
    interval: Sequence[float]
    tasks: int
    #: None for the first run, and for one that cannot be compared with it.
    difference: Difference | None
    cost: float | None
    seconds: float | None
    cost_per_solved: float | None
    causes: dict[str, int]
    notes: list[str]

    @property
    def cells(self) -> list[str]:
        """Put the figures into words, in the order of ``COLUMNS``."""
        against = ["", "", ""]
        if change := self.difference:
            ends = " to ".join(map(_points, change.interval))
            against = [_points(change.mean), ends, change.finding or "cannot tell"]
        cost = per_solved = UNKNOWN
        if self.cost is not None:
            cost = dollars(self.cost)
            per_solved = "none solved" if self.cost_per_solved is None else dollars(self.cost_per_solved)
        score = [percent(self.score), " to ".join(map(percent, self.interval)), f"{self.tasks:,}"]
        seconds = UNKNOWN if self.seconds is None else f"{self.seconds:,.1f} s"
        return [shorten(self.contender.name, 100), *score, *against, cost, seconds, per_solved]


@dataclass(frozen=True)
class Standings:
    benchmark: str
    metric: str
    rows: list[Standing]

    @property
    def causes(self) -> list[str]:
        return list(in_usual_order({cause: 1 for row in self.rows for cause in row.causes}))

    @property
    def notes(self) -> list[str]:
        """List the rows' notes. One that they all have is given once."""
        shared = [note for note in self.rows[0].notes if self.rows[1:] and all(note in row.notes for row in self.rows)]
        own = [f"{row.contender.name}: {note}" for row in self.rows for note in row.notes if note not in shared]
        return [f"In each case, {note}" for note in shared] + own


def standings(contenders: Sequence[Contender]) -> list[Standings]:
    """Return a table for each benchmark, with a row for each run that has it."""
    against = [{}, *differences(contenders[0].summary, [each.summary for each in contenders[1:]])]
    tables: dict[str, Standings] = {}
    for contender, compared in zip(contenders, against, strict=True):
        for name, figures in contender.summary["benchmarks"].items():
            table = tables.setdefault(name, Standings(name, figures["metric"], []))
            table.rows.append(_standing(contender, name, compared.get(name)))
    return list(tables.values())


def legend(tables: Sequence[Standings]) -> str:
    """Explain the differences. The text is empty if there are none."""
    comparisons = sum(row.difference is not None for table in tables for row in table.rows)
    if not comparisons:
        return ""
    corrected = f", corrected for {comparisons} comparisons" if comparisons > 1 else ""
    return f"A difference is from the first run, in points, over the paired tasks. Its interval is 95%{corrected}."


def _standing(contender: Contender, name: str, compared: Difference | str | None) -> Standing:
    figures = contender.summary["benchmarks"][name]
    scored = {task: entry for task, entry in figures["tasks"].items() if entry["scores"]}
    means = [mean(entry["scores"]) for entry in scored.values()]
    cost = mean_cost(list(scored.values()))
    solved = mean(list(map(_share_solved, scored.values()))) if scored else 0
    return Standing(
        contender=contender,
        score=mean(means) if means else None,
        interval=figures.get("interval") or (wilson_interval(means) if means else []),
        tasks=len(scored),
        difference=compared if isinstance(compared, Difference) else None,
        cost=cost,
        seconds=_seconds(contender.run, name) if contender.run else None,
        cost_per_solved=cost / solved if cost is not None and solved else None,
        causes=causes_of_tasks(figures["tasks"].values()),
        notes=_notes(contender.summary, name, compared, len(scored)),
    )


def _share_solved(task: AnyTask) -> float:
    statuses = task.get("statuses")
    return statuses.count("passed") / len(task["scores"]) if statuses else mean(task["scores"])


def _seconds(run: StoredRun, name: str) -> float | None:
    by_task: dict[str, list[float]] = {}
    for attempt in run.attempts(name) if name in run.manifest.benchmarks else []:
        if attempt.score is not None:
            by_task.setdefault(attempt.slot.task, []).append(attempt.seconds)
    return mean(list(map(mean, by_task.values()))) if by_task else None


def _notes(summary: AnySummary, name: str, compared: Difference | str | None, scored: int) -> list[str]:
    notes = []
    if stopped_early(summary):
        notes.append(
            "the run stopped early, so its score covers only the tasks that it ran, and its intervals are rough"
        )
    elif not is_finished(summary):
        notes.append("the run is unfinished")
    if missing := Counter(status for task in outcomes(summary["benchmarks"][name]).values() for status in task.missing):
        notes.append(
            f"the score leaves out {count(missing.total(), 'attempt')} ({listing(missing, excluded='excluded')})"
        )
    if isinstance(compared, str):
        notes.append(f"not compared, because {compared}")
    elif compared and compared.pairs < scored:
        notes.append(f"the difference is over {count(compared.pairs, 'paired task')}")
    return notes


def _points(share: float) -> str:
    return f"{round(100 * share, 1) + 0.0:+.1f}"
