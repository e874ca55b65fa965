"""Renders the last lines that a run prints."""

import shlex

from ..results.summary_format import Summary
from .scorecard import scorecards, spending


def ending(summary: Summary, folder: str) -> list[str]:
    lines = []
    cards = scorecards(summary)
    for card in cards:
        interval = f" (95% interval {card.interval})" if card.interval else ""
        score = f"{card.metric} {card.score}{interval} over {card.basis}"
        lines.append(f"{card.benchmark}: {score if card.scored else card.score}")
        lines += [f"  {line}" for line in (card.counts, *card.remarks)]
    if spent := spending(summary["usage"]):
        lines.append(f"spent: {spent}")
    lines.append(f"results: {folder}")
    if summary.get("finished") is False or not all(card.complete for card in cards):
        lines.append(f"To finish this run, repeat the command with --agentbench-results={shlex.quote(folder)}")
    return lines
