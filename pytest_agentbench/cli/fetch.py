"""Stage a benchmark's data in the cache, from its publisher or from a local copy."""

import argparse
from pathlib import Path

from ..benchmarks.abilities import HasDataset, ability
from ..benchmarks.catalogue import load_benchmark, named_by
from ..benchmarks.listing import BenchmarkOptions
from ..core.errors import InputError
from ..host.text import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("benchmarks", nargs="+", metavar="NAME[:PATH]")


def run(arguments: argparse.Namespace) -> int:
    for chosen in [each for spec in arguments.benchmarks for each in named_by(spec, Path.cwd(), BenchmarkOptions())]:
        name, source = chosen.name, ability(chosen.benchmark, HasDataset)
        if source is None:
            raise InputError(f"{name} has no data to fetch. Run it with --agentbench={name}[:PATH].")
        place = source.fetch(print)
        staged = load_benchmark(name, None if chosen.listing.is_samples else place)
        print(f"{name}: {count(len(staged.tasks()), 'task')} at {place}")
        for caveat in described.caveats() if (described := ability(staged, HasDataset)) else []:
            print(f"  {caveat}")
    return 0
