"""The figures and charts above the table."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ...benchmarks.abilities import HasLeaderboard, ability
from ...benchmarks.catalogue import reader_of
from ...core.exhibits import Standing
from ...core.statistics import wilson_interval
from ...core.usage import AGENT, dollars
from ...gate.pairing import pair_up
from ...host.text import count
from ...results.store import StoredRun
from ..scorecard import UNKNOWN, Scorecard, comparison, percent, scorecards

_MOST_GROUPS = 12


@dataclass(frozen=True)
class Bar:
    label: str
    score: float
    interval: tuple[float, float] | None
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
    compared: dict[str, Any] | None
    charts: list[Chart]


def sections(run: StoredRun, summary: dict[str, Any], baseline: dict[str, Any] | None) -> list[Section]:
    found = []
    for card in scorecards(summary):
        name = card.benchmark
        figures, compared = summary["benchmarks"][name], comparison(summary, name)
        bars = [Bar("This run", figures["score"], figures["interval"])] if card.scored else []
        now = {task: fmean(each["scores"]) for task, each in figures["tasks"].items() if each["scores"]}
        before: dict[str, float] = {}
        if compared:
            bars.append(Bar("Baseline", compared["baseline_score"], compared["baseline_interval"], ours=False))
        if compared and baseline:
            pairs = pair_up(baseline["benchmarks"][name], figures, 1).pairs
            now, before = {pair.task: pair.after for pair in pairs}, {pair.task: pair.before for pair in pairs}
        charts = [*_breakdowns(run.manifest.benchmarks[name].facets, now, before), *_leaderboard(name, figures)]
        found.append(Section(card, figures["counts"], bars, compared, charts))
    return found


def costs(usage: dict[str, Any]) -> list[tuple[str, str, str]]:
    """For each role that called a model: its name, its cost and its tokens."""
    unmetered = [(AGENT, UNKNOWN, "no call on record")] if usage["roles"] and AGENT not in usage["roles"] else []
    return unmetered + [
        (
            role,
            UNKNOWN if each["cost"] is None else dollars(each["cost"]),
            f"{count(each['calls'], 'call')}, {each['input_tokens']:,} tokens in ({each['cached_tokens']:,} cached), "
            f"{each['output_tokens']:,} out ({each['reasoning_tokens']:,} reasoning)",
        )
        for role, each in sorted(usage["roles"].items(), key=lambda item: item[0] != AGENT)
    ]


def _breakdowns(
    facets: Mapping[str, dict[str, list[str]]], now: dict[str, float], before: dict[str, float]
) -> list[Chart]:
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
        notes = [f"The {_MOST_GROUPS} largest of {len(groups):,} groups."] * (len(groups) > _MOST_GROUPS)
        notes += ["Over the paired tasks; a diamond marks the baseline."] * bool(before)
        if len(bars) > 1:
            charts.append(Chart(f"by {facet}", bars, " ".join([*notes, "Lines are 95% intervals."]), facet))
    return charts


def _leaderboard(name: str, figures: dict[str, Any]) -> list[Chart]:
    source = ability(reader_of(name), HasLeaderboard)
    scored = sum(bool(task["scores"]) for task in figures["tasks"].values())
    published = source.leaderboard(scored, figures["caveats"]) if source else None
    if published is None:
        return []
    ours = [Standing("This run", figures["score"], figures["interval"])]
    official = figures["official"].get(figures["metric"])
    if official is not None and percent(official) != percent(figures["score"]):
        ours.append(Standing("This run, official protocol", official))
    bars = [Bar(each.name, each.score, each.interval, ours=each in ours) for each in [*ours, *published.standings]]
    return [Chart("beside the published scores", sorted(bars, key=lambda bar: -bar.score), published.credit)]
