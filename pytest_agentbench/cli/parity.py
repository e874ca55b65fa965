"""Compare the built-in DistDebug scorer with the official scores stored in a results folder."""

import argparse
from pathlib import Path

from ..benchmarks.distdebug.metrics import TOLERANCE
from ..benchmarks.distdebug.parity import SCORES_FILE, Agreement, Parity, compare_scorers, read_official_scores
from ..host.text import count, printable

_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="DIR", help=f"searched at any depth for {SCORES_FILE}")
    parser.add_argument("--benchmark", type=Path, metavar="PATH", help="the data, for files without ground_truth")


def run(arguments: argparse.Namespace) -> int:
    parity = compare_scorers(read_official_scores(arguments.results, arguments.benchmark))
    for agreement in parity.agreements:
        _print_agreement(agreement)
    _print_boundary(parity)
    return 1 if any(agreement.differences for agreement in parity.agreements) else 0


def _print_agreement(agreement: Agreement) -> None:
    agreeing = agreement.compared - len(agreement.differences)
    print(f"{agreement.name:24}{agreeing:,} of {agreement.compared:,} agree")
    for folder, how in list(agreement.differences.items())[:_SHOWN]:
        print(printable(f"    {folder}: {how}"))


def _print_boundary(parity: Parity) -> None:
    if not parity.near_boundary:
        print("No attempt lies near the boundary of a hit, so these scores do not confirm it.")
        return
    print(f"Near the boundary of a hit: {count(parity.near_boundary, 'attempt')}.")
    for tolerance, explained in parity.explained.items():
        mark = " (ours)" if tolerance == TOLERANCE else ""
        print(f"    a gap of up to {tolerance - 1} lines{mark} explains {explained:,}")
