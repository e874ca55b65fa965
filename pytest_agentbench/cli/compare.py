"""Gate one stored run against another."""

import argparse
from pathlib import Path

from ..core.errors import InputError
from ..gate.baseline import read_baseline
from ..gate.settings import NUMBERS, STRICT, GateSettings
from ..gate.verdict import gate
from ..host.run_folder import holds_run
from ..host.text import printable
from ..reports.verdict import lines, sentence
from ..results.store import StoredRun
from ..results.summary_format import GateVerdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("baseline", type=Path, metavar="BASELINE", help="the earlier run's summary.json, or its folder")
    parser.add_argument("candidate", type=Path, metavar="CANDIDATE", help="the same for the run to judge")
    add_gate_arguments(parser)


def add_gate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help=STRICT)
    for name, (metavar, text) in NUMBERS.items():
        parser.add_argument(_flag(name), metavar=metavar, help=text)


def run(arguments: argparse.Namespace) -> int:
    settings = gate_settings(arguments)
    _refuse_shard(arguments.candidate)
    return show_verdict(gate(read_baseline(arguments.baseline), read_baseline(arguments.candidate), settings))


def gate_settings(arguments: argparse.Namespace) -> GateSettings:
    texts = {name: getattr(arguments, name) for name in NUMBERS}
    return GateSettings.parse(texts, strict=arguments.strict, source=_flag)


def show_verdict(result: GateVerdict) -> int:
    """Print the verdict, and return the exit status that goes with it."""
    print(*map(printable, [sentence(result), *lines(result)]), sep="\n")
    return 0 if result["passed"] else 1


def _refuse_shard(candidate: Path) -> None:
    folder = candidate.parent if candidate.name == "summary.json" else candidate
    if holds_run(folder) and (shard := StoredRun(folder).manifest.shard) and shard["of"] > 1:
        raise InputError(f"{folder} is only shard {shard['number']}/{shard['of']}. Gate after `agentbench merge`.")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
