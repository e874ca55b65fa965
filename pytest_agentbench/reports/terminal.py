"""Renders the last lines that a run prints, and the table of several runs."""

from collections.abc import Sequence

from ..results.summary_format import Summary
from .plain import aligned, one_line
from .scorecard import cause_in_words, scorecards, spending
from .standings import COLUMNS, Contender, legend, standings
from .unfinished import Notice


def opening(notices: Sequence[Notice]) -> list[str]:
    """Give what must be read before the scores, with an empty line after each notice."""
    lines = []
    for notice in notices:
        lines += [notice.heading, *notice.details, *([f"  {notice.command}"] if notice.command else []), ""]
    return lines


def ending(summary: Summary, folder: str) -> list[str]:
    lines = []
    for card in scorecards(summary):
        interval = f" (95% interval {card.interval})" if card.interval else ""
        score = f"{card.metric} {card.score}{interval} over {card.basis}"
        lines.append(f"{card.benchmark}: {score if card.scored else card.score}")
        causes = [f"failed by cause: {card.causes}"] if card.causes else []
        lines += [f"  {line}" for line in (card.counts, *causes, *card.remarks)]
    if spent := spending(summary["usage"]):
        lines.append(f"spent: {spent}")
    return [*lines, f"results: {folder}"]


def ending_of_several(contenders: Sequence[Contender], summaries: Sequence[Summary], folder: str) -> list[str]:
    """Give the table, and then what it leaves out of each run's own ending. A remark on them all is given once."""
    lines = table(contenders)
    remarks = [[f"{card.benchmark}: {each}" for card in scorecards(own) for each in card.remarks] for own in summaries]
    shared = [remark for remark in remarks[0] if all(remark in own for own in remarks)]
    lines += shared
    for contender, summary, own in zip(contenders, summaries, remarks, strict=True):
        lines += [f"{contender.name} on {remark}" for remark in own if remark not in shared]
        if spent := spending(summary["usage"]):
            lines.append(f"{contender.name} spent: {spent}")
    return [*lines, f"results: {folder}"]


def table(contenders: Sequence[Contender]) -> list[str]:
    lines, tables = [], standings(contenders)
    for each in tables:
        own = aligned([COLUMNS, *(row.cells for row in each.rows)], right={1, 3, 4, 7, 8, 9})
        if causes := each.causes:
            counts = [[row.cells[0], *(f"{row.causes.get(cause, 0):,}" for cause in causes)] for row in each.rows]
            heading = ["Failed by cause", *map(cause_in_words, causes)]
            own += ["", *aligned([heading, *counts], right=range(1, len(heading)))]
        if each.notes:
            own += ["", *map(one_line, each.notes)]
        lines += [one_line(f"{each.benchmark}: {each.metric}"), *(f"  {line}".rstrip() for line in own), ""]
    lines += [one_line(f"{each.name} is {each.agent}") for each in contenders if each.agent]
    return [*lines, *filter(None, [legend(tables)])]
