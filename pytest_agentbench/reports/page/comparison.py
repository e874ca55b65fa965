"""Renders several runs side by side: the table, the plot of score against cost, and the grid of tasks."""

from collections.abc import Sequence

from ...host.text import printable
from ...results.summary_format import GateVerdict
from ..standings import COLUMNS, Contender, legend, standings
from ..verdict import lines, sentence
from .grid import grid
from .plot import plot
from .templates import render


def comparison_page(
    contenders: Sequence[Contender],
    gate: GateVerdict | None = None,
    *,
    other_failures: Sequence[str] = (),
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
        verdict=gate and sentence(gate),
        gate_details=lines(gate, with_tasks=False) if gate else [],
        other_failures=other_failures,
        columns=COLUMNS,
        tables=[(table, plot(table)) for table in tables],
        widest=max(ends, default=1),
        legend=legend(tables),
        data=data,
        chunks=chunks,
    )
    return printable(html)
