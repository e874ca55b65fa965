"""Renders a stored run as one piece of HTML that holds its own style and script, and fetches nothing."""

from collections.abc import Sequence

from ...host.text import printable
from ...results.store import StoredRun
from ...results.summary_format import Baseline, Summary
from ..verdict import lines, sentence
from .overview import costs, sections
from .packing import pack
from .table import rows
from .templates import render


def page(
    run: StoredRun,
    summary: Summary,
    baseline: Baseline | None = None,
    *,
    other_failures: Sequence[str] = (),
    rows_omitted: bool = False,
) -> str:
    gate, table = summary["gate"], rows(run, summary)
    chunks, places = pack(run, [row.slot for row in table])
    index = [row.to_json(places.get(row.slot)) for row in table]
    groups = {name: plan.facets for name, plan in run.manifest.benchmarks.items()}
    html = render(
        "page.html.j2",
        agent=summary["agent"],
        gate=gate,
        verdict=gate and sentence(gate),
        gate_details=lines(gate, with_tasks=False) if gate else [],
        sections=sections(run, summary, baseline),
        costs=costs(summary["usage"]),
        other_failures=other_failures,
        rows_omitted=rows_omitted,
        left_out=len(table) - len(places),
        data={"rows": index, "facets": {name: _by_shown_id(facets) for name, facets in groups.items()}},
        chunks=chunks,
    )
    return printable(html)


def _by_shown_id(facets: dict[str, dict[str, list[str]]]) -> dict[str, list[str]]:
    return {
        printable(task): [printable(f"{facet}: {group}") for facet, groups in own.items() for group in groups]
        for task, own in facets.items()
    }
