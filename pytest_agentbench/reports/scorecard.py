"""Puts one benchmark's figures into phrases, so that every view says the same."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from ..core.usage import AGENT, Usage, dollars
from ..host.text import count
from ..results.summary import may_call_models
from ..results.summary_format import BenchmarkSummary, ComparedBenchmark, Summary, UsageSummary
from .amounts import price, tokens

UNKNOWN = "unknown"
OFFICIAL = "By the official protocol"


@dataclass(frozen=True)
class Scorecard:
    benchmark: str
    metric: str
    score: str
    interval: str
    #: The tasks that the score is the mean of, such as ``148 tasks``.
    basis: str
    counts: str
    #: The failed attempts by cause. It is empty if none failed, or the summary is from an earlier release.
    causes: str
    #: Its other metrics, by name.
    further: dict[str, float]
    #: What a reader must know about all these figures.
    notes: list[str]
    scored: bool
    complete: bool

    @property
    def remarks(self) -> list[str]:
        """The other metrics on one line, and the notes."""
        return [_listing(self.further), *self.notes] if self.further else self.notes


def scorecards(summary: Summary) -> list[Scorecard]:
    may_pay = may_call_models(summary["agent"]["spec"])
    return [_scorecard(name, figures, may_pay) for name, figures in summary["benchmarks"].items()]


def spending(usage: UsageSummary | None) -> str | None:
    """Describe the cost and the tokens, or return None if no model call is on record."""
    if not usage or not usage["calls"]:
        return None
    cost = price(usage["cost"])
    if others := {role: each["cost"] for role, each in usage["roles"].items() if role != AGENT}:
        # An agent that made no call cost nothing, unless the total is unknown too.
        own = None if usage["cost"] is None else 0.0
        if AGENT in usage["roles"]:
            own = usage["roles"][AGENT]["cost"]
        shares = [
            f"{role} {UNKNOWN if part is None else dollars(part)}" for role, part in {AGENT: own, **others}.items()
        ]
        cost += f" ({', '.join(shares)})"
    used = tokens(as_usage(usage), list(map(as_usage, usage["roles"].values())))
    return f"{cost} for {count(usage['calls'], 'model call')}: {used}"


def as_usage(totals: Mapping[str, Any]) -> Usage:
    return Usage(**{field.name: totals[field.name] for field in fields(Usage)})


def comparison(summary: Summary, benchmark: str) -> ComparedBenchmark | None:
    """Return the gate's figures for a benchmark, if it could be compared with a baseline."""
    figures = summary["gate"]["benchmarks"].get(benchmark) if summary["gate"] else None
    if figures is None or figures["p"] is None:
        return None
    return figures


def _scorecard(name: str, figures: BenchmarkSummary, agent_may_pay: bool) -> Scorecard:
    metric, score, counts = figures["metric"], figures["score"], figures["counts"]
    scored, size = sum(bool(task["scores"]) for task in figures["tasks"].values()), figures["data"]["tasks"]
    remarks = []
    ours = {**figures["metrics"], metric: score}
    if official := {
        key: value for key, value in figures["official"].items() if percent(value) != percent(ours.get(key))
    }:
        shown = {metric: official[metric]} if metric in official else official
        remarks.append(f"{OFFICIAL}: {_listing(shown)}")
    if figures["retries"]:
        remarks.append(f"Not in the score: {count(figures['retries'], 'invalid or flagged answer')}, tried again.")
    if open_attempts := counts["error"] + counts["unrun"]:
        remarks.append(f"The score leaves out {count(open_attempts, 'attempt')} with status error or unrun.")
    if agent_may_pay and scored and figures["usage"] and AGENT not in figures["usage"]["roles"]:
        remarks.append("No model call of the agent was seen, so its cost is unknown.")
    return Scorecard(
        benchmark=name,
        metric=metric,
        score=percent(score),
        interval=" to ".join(map(percent, figures["interval"] or [])),
        basis=count(size, "task") if scored == size else f"{scored:,} of {count(size, 'task')}",
        counts=", ".join(f"{number:,} {status}" for status, number in counts.items() if number),
        causes=", ".join(f"{number:,} {cause_in_words(cause)}" for cause, number in figures.get("causes", {}).items()),
        further={key: value for key, value in figures["metrics"].items() if key != metric},
        notes=remarks + figures["caveats"],
        scored=score is not None,
        complete=not open_attempts,
    )


def _listing(figures: dict[str, float]) -> str:
    return ", ".join(f"{key} {percent(value)}" for key, value in figures.items())


def cause_in_words(cause: str) -> str:
    return cause.replace("_", " ")


def percent(value: float | None) -> str:
    return "no score" if value is None else f"{value:.1%}"
