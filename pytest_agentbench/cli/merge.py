"""Join the runs of several shards into one, and gate it if there is a baseline."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..benchmarks.catalogue import reader_of
from ..core.errors import InputError
from ..gate.baseline import read_baseline, read_summary
from ..gate.baseline_runs import keep_baseline
from ..gate.completion import is_open, parts_finished
from ..gate.settings import NUMBERS, GateSettings
from ..gate.verdict import gate
from ..host.text import printable
from ..reports.files import append_step_summary, write_summary
from ..reports.terminal import ending, opening
from ..reports.unfinished import failures_in, notices
from ..results.merging import merge
from ..results.summary import summarise
from ..results.summary_format import Summary
from .compare import add_gate_arguments, gate_settings, show_verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", type=Path, nargs="+", metavar="DIR", help="the folder of each part")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="a new folder for the whole run")
    parser.add_argument("--baseline", type=Path, metavar="FILE", help="gate against this summary.json, or its folder")
    add_gate_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if gate_settings(arguments) != GateSettings() and not arguments.baseline:
        raise InputError("The gate's settings do nothing without a baseline. Pass --baseline=FILE too.")
    baseline = read_baseline(arguments.baseline) if arguments.baseline else None
    parts = [part for folder in arguments.folders if (part := read_summary(folder))]
    settings = _settings(arguments, parts) if baseline else GateSettings()
    whole = merge(arguments.folders, arguments.output)
    summary = summarise(whole, reader_of)
    summary["finished"] = parts_finished(summary, arguments.folders)
    summary["gate"] = gate(baseline, summary, settings) if baseline else None
    if failures := failures_in(parts):
        summary["other_failures"] = failures
    stops = [part["stopped"] for part in parts if "stopped" in part]
    if is_open(summary) and (stops or not summary["finished"]):
        reasons = dict.fromkeys(stop["reason"] for stop in stops)
        summary["stopped"] = {
            "reason": "\n".join(["One of its parts did not come to its end.", *reasons]),
            "budget": max((stop["budget"] for stop in stops if stop["budget"] is not None), default=None),
        }
    first = notices(whole, summary)
    keep_baseline(arguments.output, baseline)
    write_summary(arguments.output, summary, first)
    print(*map(printable, opening(first) + ending(summary, str(arguments.output))), sep="\n")
    if not summary["gate"]:
        return 0
    append_step_summary(summary, first)
    return show_verdict(summary["gate"]) or int(bool(failures))


def _settings(arguments: argparse.Namespace, parts: Sequence[Summary]) -> GateSettings:
    """Return the settings that pytest had for the shards, as from its ini file, overridden by this command's flags."""
    recorded = {GateSettings(**part["gate_settings"]) for part in parts if "gate_settings" in part}
    if len(recorded) > 1:
        raise InputError("The shards ran with different settings for the gate. Resume them all with the same.")
    theirs, given = recorded.pop() if recorded else GateSettings(), gate_settings(arguments)
    flags = {name: getattr(given, name) for name in [*NUMBERS, "strict"] if getattr(arguments, name)}
    return replace(theirs, **flags)
