"""Prepares the figures and charts above the table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from ...benchmarks.abilities import Aggregates, ability
from ...benchmarks.catalogue import reader_of
from ...core.statistics import wilson_interval
from ...core.usage import AGENT, dollars
from ...gate.pairing import pairings
from ...gate.settings import GateSettings
from ...host.text import count
from ...results.store import StoredRun
from ...results.summary_format import Baseline, BenchmarkSummary, ComparedBenchmark, Summary, UsageSummary
from ..amounts import tokens
from ..meanings import metric_meanings
from ..scorecard import UNKNOWN, Scorecard, as_usage, comparison, percent, scorecards
from ..verdict import open_questions
from .changes import Changes, changes
from .tasks import TaskRow

_MOST_GROUPS = 12
_ROLES = {"user": "simulated user"}


@dataclass(frozen=True)
class Bar:
    label: str
    score: float
    interval: Sequence[float] | None
    ours: bool = True
    tasks: int | None = None
    baseline: float | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    bars: list[Bar]
    note: str
    #: If its bars are groups of tasks, what they are grouped by.
    facet: str | None = None


@dataclass(frozen=True)
class Section:
    card: Scorecard
    counts: dict[str, int]
    #: The run's score, and the baseline's.
    bars: list[Bar]
    compared: ComparedBenchmark | None
    charts: list[Chart]
    #: A sentence on each metric, by its name.
    meanings: dict[str, str]
    changes: Changes
    #: What a larger run could tell.
    findings: list[str]


def sections(
    run: StoredRun, summary: Summary, baseline: Baseline | None, rows: Sequence[TaskRow] = ()
) -> list[Section]:
    found = []
    for card in scorecards(summary):
        name = card.benchmark
        figures, compared = summary["benchmarks"][name], comparison(summary, name)
        bars = [Bar("This run", figures["score"], figures["interval"])] if figures["score"] is not None else []
        now = {task: fmean(each["scores"]) for task, each in figures["tasks"].items() if each["scores"]}
        before: dict[str, float] = {}
        if compared:
            bars.append(Bar("Baseline", compared["baseline_score"], compared["baseline_interval"], ours=False))
        if compared and baseline:
            pairs = pairings(baseline, summary, GateSettings())[name].pairs
            now, before = {pair.task: pair.after for pair in pairs}, {pair.task: pair.before for pair in pairs}
        charts = [*_breakdowns(run.manifest.benchmarks[name].facets, now, before), *_leaderboard(name, figures)]
        changed = changes(reader_of(name), [row for row in rows if row.benchmark == name], figures, compared)
        meanings, findings = metric_meanings(name, figures, card.further), open_questions(compared) if compared else []
        found.append(Section(card, figures["counts"], bars, compared, charts, meanings, changed, findings))
    return found


def costs(usage: UsageSummary | None) -> list[tuple[str, str, str]]:
    """List the name, the cost and the tokens of each role that called a model."""
    if usage is None:
        return []
    unmetered = [(AGENT, UNKNOWN, "no call on record")] if usage["roles"] and AGENT not in usage["roles"] else []
    return unmetered + [
        (
            _ROLES.get(role, role),
            UNKNOWN if each["cost"] is None else dollars(each["cost"]),
            f"{count(each['calls'], 'call')}, {tokens(as_usage(each))}",
        )
        for role, each in sorted(usage["roles"].items(), key=lambda item: item[0] != AGENT)
    ]


def _breakdowns(
    facets: Mapping[str, dict[str, list[str]]], now: dict[str, float], before: dict[str, float]
) -> list[Chart]:
    """Chart the scores of the largest groups of each facet, given the score of each task now and in the baseline."""
    members: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for task in now:
        for facet, names in facets.get(task, {}).items():
            for name in dict.fromkeys(names):
                members[facet][name].append(task)
    charts = []
    for facet, groups in members.items():
        bars = []
        for name in sorted(groups, key=lambda name: (-len(groups[name]), name))[:_MOST_GROUPS]:
            scores = [now[task] for task in groups[name]]
            earlier = fmean(before[task] for task in groups[name]) if before else None
            bars.append(Bar(name, fmean(scores), wilson_interval(scores), tasks=len(scores), baseline=earlier))
        notes = []
        if len(groups) > _MOST_GROUPS:
            notes.append(f"The {_MOST_GROUPS} largest of {len(groups):,} groups.")
        if before:
            notes.append("Over the paired tasks; a diamond marks the baseline.")
        if len(bars) > 1:
            charts.append(Chart(f"by {facet}", bars, " ".join([*notes, "Lines are 95% intervals."]), facet))
    return charts


def _leaderboard(name: str, figures: BenchmarkSummary) -> list[Chart]:
    source = ability(reader_of(name), Aggregates)
    scored = sum(bool(task["scores"]) for task in figures["tasks"].values())
    published = source.leaderboard(scored, figures["caveats"]) if source else None
    if published is None or figures["score"] is None:
        return []
    ours = [Bar("This run", figures["score"], figures["interval"])]
    official = figures["official"].get(figures["metric"])
    if official is not None and percent(official) != percent(figures["score"]):
        ours.append(Bar("This run, official protocol", official, None))
    bars = ours + [Bar(each.name, each.score, each.interval, ours=False) for each in published.standings]
    return [Chart("beside the published scores", sorted(bars, key=lambda bar: -bar.score), published.credit)]
