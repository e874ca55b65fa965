"""Stage a benchmark's data in the cache, from its publisher or from a local copy."""

import argparse
from pathlib import Path

from ..benchmarks import load_benchmark, named_by
from ..host.text import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("benchmarks", nargs="+", metavar="NAME[:PATH]")


def run(arguments: argparse.Namespace) -> int:
    for benchmark in [each for spec in arguments.benchmarks for each in named_by(spec, Path.cwd())]:
        place = benchmark.fetch(print)
        staged = load_benchmark(benchmark.name, None if benchmark.samples else place)
        print(f"{benchmark.name}: {count(len(staged.tasks()), 'task')} at {place}")
        for caveat in staged.caveats():
            print(f"  {caveat}")
    return 0
