"""Renders several runs side by side: the table, the plot of score against cost, and the grid of tasks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...host.text import printable
from ...results.store import StoredRun
from ...results.summary_format import GateVerdict, Summary
from ..meanings import metric_meanings
from ..standings import COLUMNS, Contender, legend, standings
from ..unfinished import Notice, failures_in, other_failures, unfinished
from .grid import grid
from .plot import plot
from .rendering import render


def comparison_page(
    contenders: Sequence[Contender],
    gate: GateVerdict | None = None,
    *,
    notices: Sequence[Notice] = (),
    whole_file: bool = False,
) -> str:
    """Return a piece of HTML for pytest-html's report, or a ``whole_file``.

    With the ``gate``'s verdict on two runs, that verdict takes the place of the table's finding.
    """
    tables = standings(contenders)
    ends = [abs(end) for table in tables for row in table.rows if row.difference for end in row.difference.interval]
    data, chunks = grid(contenders)
    html = render(
        "comparison.html.j2",
        whole_file=whole_file,
        contenders=contenders,
        gate=gate,
        notices=notices,
        columns=COLUMNS,
        tables=[(table, plot(table)) for table in tables],
        widest=max(ends, default=1),
        legend=legend(tables),
        meanings=_meanings(contenders),
        data=data,
        chunks=chunks,
    )
    return printable(html)


def notices_of_several(runs: Sequence[tuple[str, StoredRun, Summary]], here: Path | None = None) -> list[Notice]:
    """Give each unfinished run's notice under its name, and the other failures once."""
    found = [
        replace(notice, heading=f"{name}: {notice.heading}")
        for name, run, summary in runs
        if (notice := unfinished(run, summary, here))
    ]
    others = other_failures(failures_in(summary for *_, summary in runs))
    return [*found, others] if others else found


def _meanings(contenders: Sequence[Contender]) -> dict[str, str]:
    """Explain each benchmark's score."""
    return {
        name: metric_meanings(name, figures)[figures["metric"]]
        for each in reversed(contenders)
        for name, figures in each.summary["benchmarks"].items()
    }
