"""Adds our part to pytest-html's report.

Its own table draws every row again at each click, and holds every log in the page. So attempts get a table of ours,
made from the stored run, and its table stays as pytest's account of the session.
"""

import html
from functools import cached_property
from typing import Any

import pytest

from ..core.errors import InputError
from ..gate.baseline_runs import baseline_runs
from ..host.garbage import rarely_collected
from ..host.text import printable, shorten
from ..reports.unfinished import notices
from .controller import Controller

#: With more attempts than this, pytest-html's table would stall the page, and leaves them to ours.
_MOST_ROWS = 2000
#: The characters that the logs of all attempts in that table share.
_LOGS = 1_000_000
# pytest-html gives every row a video player, used or not, and they take most of the time that the page needs to load.
_NO_PLAYERS = """<script>
document.getElementById("template_results-table__tbody")?.content.querySelector("video")?.remove();
</script>"""


class HtmlReport:
    def __init__(self, config: pytest.Config, controller: Controller) -> None:
        self._config = config
        self._controller = controller
        self._has_media = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_html_report_title(self, report: Any) -> None:
        if self._config.getini("render_collapsed") == "passed":  # This is pytest-html's default.
            report.set_data("renderCollapsed", ["all"])

    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        if not self._controller.summaries():
            return
        try:
            with rarely_collected():
                prefix.append(self._page())
        except (OSError, InputError) as error:
            prefix.append(f"<p>The stored run cannot be shown: {html.escape(printable(str(error)))}</p>")
        if not self._has_media:
            prefix.append(_NO_PLAYERS)

    # This runs last, as other plugins expect the cells to be there.
    @pytest.hookimpl(trylast=True)
    def pytest_html_results_table_row(self, report: pytest.TestReport, cells: list[str]) -> None:
        self._has_media |= any(extra["format_type"] in ("image", "video") for extra in getattr(report, "extras", []))
        if self._is_stored(report) and self._attempts > _MOST_ROWS:
            cells.clear()
        # pytest-html does not escape the test's id, which holds a task's.
        for index, cell in enumerate(cells):
            if "col-testId" in str(cell):
                cells[index] = cell.replace(report.nodeid, html.escape(report.nodeid))

    # This runs first, while the log is still nothing but escaped text.
    @pytest.hookimpl(tryfirst=True)
    def pytest_html_results_table_html(self, report: pytest.TestReport, data: list[str]) -> None:
        if self._is_stored(report):
            log = printable(html.unescape("\n".join(data)))
            data[:] = [html.escape(shorten(log, max(200, _LOGS // self._attempts)), quote=False)]

    def _page(self) -> str:
        # Jinja and Pygments are loaded only once there is a report to write.
        from ..reports.page import page
        from ..reports.page.comparison import comparison_page, notices_of_several

        here, summaries = self._config.invocation_params.dir, self._controller.summaries()
        if contenders := self._controller.contenders():
            runs = [
                (each.name, each.run, own) for each, own in zip(contenders, summaries.values(), strict=True) if each.run
            ]
            return comparison_page(contenders, notices=notices_of_several(runs, here))
        [(coordinator, summary)] = summaries.items()
        run, gate = coordinator.run, coordinator.gate
        assert run
        earlier = baseline_runs(gate.baseline, gate.baseline_path, run, self._config.rootpath) if gate.baseline else {}
        omitted = self._attempts > _MOST_ROWS
        return page(run, summary, gate.baseline, earlier, notices=notices(run, summary, here), rows_omitted=omitted)

    def _is_stored(self, report: pytest.TestReport) -> bool:
        return report.when != "teardown" and self._controller.coordinator_of(report.nodeid) is not None

    @cached_property
    def _attempts(self) -> int:
        return max(1, sum(len(each.slots) for each in self._controller.coordinators))
