"""Join the runs of several shards into one, and gate it if there is a baseline."""

import argparse
from pathlib import Path

from ..benchmarks.catalogue import reader_of
from ..core.errors import InputError
from ..gate.baseline import read_baseline
from ..gate.completion import parts_finished
from ..gate.settings import GateSettings
from ..gate.verdict import gate
from ..host.text import printable
from ..reports.files import append_step_summary, write_summary
from ..reports.terminal import ending
from ..results.merging import merge
from ..results.summary import summarise
from .compare import add_gate_arguments, gate_settings, show_verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", type=Path, nargs="+", metavar="DIR", help="the folder of each part")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="a new folder for the whole run")
    parser.add_argument("--baseline", type=Path, metavar="FILE", help="gate against this summary.json, or its folder")
    add_gate_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = gate_settings(arguments)
    if settings != GateSettings() and not arguments.baseline:
        raise InputError("The gate's settings do nothing without a baseline. Pass --baseline=FILE too.")
    baseline = read_baseline(arguments.baseline) if arguments.baseline else None
    summary = summarise(merge(arguments.folders, arguments.output), reader_of)
    summary["finished"] = parts_finished(summary, arguments.folders)
    summary["gate"] = gate(baseline, summary, settings) if baseline else None
    write_summary(arguments.output, summary)
    print(*map(printable, ending(summary, str(arguments.output))), sep="\n")
    if not summary["gate"]:
        return 0
    append_step_summary(summary)
    return show_verdict(summary["gate"])
