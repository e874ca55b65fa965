"""Draw a stored run as one HTML file. It runs nothing, and changes nothing in the run."""

import argparse
from pathlib import Path

from ..core.errors import InputError
from ..gate.baseline import read_baseline
from ..gate.baseline_runs import baseline_runs, kept_baseline, run_at, summary_of
from ..gate.settings import GateSettings
from ..gate.verdict import gate
from ..host.run_folder import folder_named
from ..host.text import printable
from ..reports.unfinished import notices
from ..results.store import StoredRun
from ..results.summary_format import Baseline
from .compare import check_page_file, refuse_shard, write_page


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the run's folder")
    parser.add_argument(
        "--against",
        type=Path,
        metavar="DIR",
        help="another run's folder, or a baseline; default: the baseline that the run was gated against, if any",
    )
    parser.add_argument("--html", type=Path, required=True, metavar="FILE", help="the file to write")


def run(arguments: argparse.Namespace) -> int:
    # Jinja and Pygments are loaded only once there is a page to write.
    from ..reports.page import page

    stored, against, file = StoredRun(folder_named(arguments.folder)), arguments.against, arguments.html
    check_page_file(file)
    summary = summary_of(stored)
    first = notices(stored, summary)
    baseline: Baseline | None
    if against:
        refuse_shard(stored.folder)
        if (other := run_at(against)) and other.folder.samefile(stored.folder):
            raise InputError("--against names the run itself. Name the run or the baseline to compare it with.")
        baseline = read_baseline(against)
        settings = GateSettings(**summary["gate"]["settings"]) if summary["gate"] else GateSettings()
        summary["gate"] = gate(baseline, summary, settings)
    else:
        baseline = kept_baseline(stored.folder) if summary["gate"] else None
    earlier = baseline_runs(baseline, against, stored, Path.cwd()) if baseline else {}
    write_page(file, page(stored, summary, baseline, earlier, notices=first, whole_file=True))
    print(printable(f"Wrote {file}."))
    if summary["gate"] and not earlier:
        print("The baseline's run was not found, so its answers are not shown. Name its folder with --against.")
    return 0
