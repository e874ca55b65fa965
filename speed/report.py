"""Time an HTML report in headless Chromium. Run it from the repository's root, as `python -m speed.report FILE`."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from tests.reports.browser import Browser

PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def measure(report: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as profile, closing(Browser("chromium", profile)) as browser:

        def timed(action: Callable[[], object]) -> float:
            started = time.perf_counter()
            action()
            browser.evaluate(PAINTED)
            return time.perf_counter() - started

        time.sleep(3)  # Chromium is still starting.
        seconds = {
            "load": timed(lambda: browser.open(report)),
            "open a row": timed(lambda: (browser.click("tr.row"), browser.wait_for(".evidence details"))),
            "search": timed(lambda: browser.type("[name=search]", "1")),
        }
        if complaints := browser.complaints():
            raise SystemExit(f"The console is not clean: {complaints}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    runs = [measure(arguments.report.resolve()) for _ in range(arguments.repeats)]
    print(f"size: {arguments.report.stat().st_size / 1e6:.1f} MB")
    for step in runs[0]:
        seconds = [run[step] for run in runs]
        print(f"{step}: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s")


if __name__ == "__main__":
    main()
