"""Renders a stored run as HTML that holds its own style and script, and fetches nothing."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from ...gate.baseline_runs import RunsByTask
from ...host.text import printable
from ...results.agent_record import is_record, recorded_spec
from ...results.store import StoredRun
from ...results.summary_format import Baseline, Summary
from ..unfinished import Notice
from .index import index, label
from .overview import costs, sections
from .packing import Source, pack
from .rendering import render
from .tasks import FLAGS, Entry, TaskRow, task_rows


def page(
    run: StoredRun,
    summary: Summary,
    baseline: Baseline | None = None,
    earlier: RunsByTask | None = None,
    *,
    notices: Sequence[Notice] = (),
    whole_file: bool = False,
    rows_omitted: bool = False,
) -> str:
    """Return a piece of HTML for pytest-html's report, or a ``whole_file``. ``earlier`` has the baseline's runs."""
    rows = task_rows(run, summary, baseline, earlier or {})
    shown, sources = sections(run, summary, baseline, rows), _by_importance(rows)
    chunks, places = pack(sources)
    flagged = Counter(flag for row in rows for flag in {flag for entry in row.entries for flag in entry.flags})
    agent = baseline.get("agent") if baseline else None
    html = render(
        "page.html.j2",
        whole_file=whole_file,
        notices=notices,
        agent=recorded_spec(summary["agent"]["spec"]),
        baseline_agent=recorded_spec(str(agent["spec"])) if agent and is_record(agent) else None,
        gate=summary["gate"],
        sections=shown,
        costs=costs(summary["usage"]),
        flags=[(flag, flagged[flag], meaning) for flag, meaning in FLAGS.items() if flagged[flag]],
        label=label,
        rows_omitted=rows_omitted,
        left_out=len(sources) - len(places),
        data=index(run, rows, {each.card.benchmark: each.changes.answers for each in shown}, places),
        chunks=chunks,
    )
    return printable(html)


def _by_importance(rows: Sequence[TaskRow]) -> list[Source]:
    """Put both sides of the changed tasks first, then one attempt at every task before a second at any."""
    entries: list[Entry | None] = [each for row in rows if row.change for each in (row.telling, row.telling_baseline)]
    entries += [row.telling for row in rows]
    failures_first = (sorted(row.entries, key=lambda each: each.attempt.status == "passed") for row in rows)
    entries += [each for turn in zip_longest(*failures_first) for each in turn]
    entries += [each for row in rows for each in row.baseline_entries]
    return list(dict.fromkeys((each.run, each.attempt.slot) for each in entries if each))
