"""Renders ``summary.md``, for a pull request's comment."""

import re
from collections.abc import Iterator, Sequence

from ..host.text import printable, shorten
from ..results.agent_record import recorded_spec
from ..results.summary_format import Summary
from .scorecard import comparison, percent, scorecards, spending
from .unfinished import Notice
from .verdict import lines, sentence

#: The first line, by which a workflow finds its comment again.
MARKER = "<!-- pytest-agentbench -->"
# GitHub takes 65,536 characters. Counting bytes, and leaving room for a workflow's own lines, is on the safe side.
_MOST_BYTES = 60_000
_MOST_TASKS = 30
_LONGEST_COMMAND = 10_000
_CUT = "\nThe rest is left out for length. It is in `summary.json`.\n"
# This matches where GitHub would make a mention, a reference or a link of plain text.
_ACTIVE = re.compile(r"(?<![A-Za-z0-9])@|#(?=\d)|:(?=//)|www(?=\.)", re.IGNORECASE)


def markdown(summary: Summary, notices: Sequence[Notice] = ()) -> str:
    kept: list[str] = []
    size = len(_CUT)
    for line in _lines(summary, notices):
        size += len(line.encode()) + 1
        if size > _MOST_BYTES:
            return "".join([*kept, _CUT])
        kept.append(f"{line}\n")
    return "".join(kept)


def _lines(summary: Summary, notices: Sequence[Notice]) -> Iterator[str]:
    """Yield the lines, the most important first, since the text may be cut after any of them."""
    gate = summary["gate"]
    yield from [MARKER, f"### Results of {_code(recorded_spec(summary['agent']['spec']))}", ""]
    for notice in notices:
        yield from _notice(notice)
    if gate:
        yield from [f"**{_plain(sentence(gate))}**", ""]
    yield from _table(summary)
    if spent := spending(summary["usage"]):
        yield from ["", f"Spent: {_plain(spent)}"]
    for name in summary["benchmarks"]:
        if compared := comparison(summary, name):
            yield from _tasks(f"Lost on {name}", compared["lost"])
            yield from _tasks(f"Gained on {name}", compared["gained"])
    cards = scorecards(summary)
    remarks = [f"{card.benchmark}: Failed by cause: {card.causes}" for card in cards if card.causes]
    remarks += [f"{card.benchmark}: {remark}" for card in cards for remark in card.remarks]
    if remarks:
        yield from ["", *(f"- {_plain(remark)}" for remark in remarks)]
    if gate:
        yield from ["", "#### The gate", ""]
        for line in lines(gate, with_tasks=False):
            indent = "  " if line.startswith(" ") else ""
            yield f"{indent}- {_plain(line)}"


def _notice(notice: Notice) -> Iterator[str]:
    yield from [f"**{_plain(notice.heading)}**", "", *(f"- {_plain(line)}" for line in notice.details[-30:]), ""]
    if notice.command and len(notice.command) > _LONGEST_COMMAND:
        yield from ["The command is too long to show here. It is at the end of pytest's output.", ""]
    elif notice.command:
        fence = _fence(notice.command, 3)
        yield from [f"{fence}sh\n{notice.command}\n{fence}", ""]


def _table(summary: Summary) -> Iterator[str]:
    gated = bool(summary["gate"])
    if gated:
        yield "| Benchmark | Metric | Score | 95% interval | Baseline | Change | Over | Attempts |"
        yield "|---|---|--:|---|--:|--:|---|---|"
    else:
        yield "| Benchmark | Metric | Score | 95% interval | Over | Attempts |"
        yield "|---|---|--:|---|---|---|"
    judged_in_part = summary["early_stopping"]["judged"] if "early_stopping" in summary else {}
    for card in scorecards(summary):
        against = ["not compared", ""] if gated else []
        if compared := comparison(summary, card.benchmark):
            against = [percent(compared["baseline_score"]), f"{100 * compared['difference']:+.1f} points"]
            if compared["unpaired"] or card.benchmark in judged_in_part:  # The score itself may be over more tasks.
                against[1] += f" on {compared['pairs']:,} paired"
            if compared.get("improved"):
                against[1] += ", better"
        cells = [card.benchmark, card.metric, card.score, card.interval, *against, card.basis, card.counts]
        yield f"| {' | '.join(map(_plain, cells))} |"


def _tasks(label: str, tasks: list[str]) -> list[str]:
    more = f", and {len(tasks) - _MOST_TASKS:,} more" if len(tasks) > _MOST_TASKS else ""
    listed = ", ".join(map(_code, tasks[:_MOST_TASKS]))
    return ["", f"**{_plain(label)} ({len(tasks):,}):** {listed}{more}"] if tasks else []


def _plain(text: str) -> str:
    """Escape text, so that GitHub shows it as it is."""
    escaped = re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", _one_line(text, 2000))
    return _ACTIVE.sub(r"\g<0>&#8203;", escaped)


def _code(text: str) -> str:
    line = _one_line(text, 120)
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}"


def _fence(code: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", code))])


def _one_line(text: str, limit: int) -> str:
    return shorten(" ".join(printable(text).split()), limit)
