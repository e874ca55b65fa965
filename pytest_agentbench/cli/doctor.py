"""Check what this machine has for running benchmarks, and say how to get the rest."""

import argparse
import os
import shutil

from ..benchmarks.abilities import HasEnvironment, ability
from ..benchmarks.catalogue import listings, load_benchmark
from ..core.benchmark import Benchmark
from ..core.errors import InputError
from ..core.finding import Finding
from ..host.cache import cache_dir
from ..sandbox import choose_sandbox
from ..sandbox.docker import Docker
from ..sandbox.venvs import Recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sandbox", action="store_true", help="check only that a sandbox with isolation works")


def run(arguments: argparse.Namespace) -> int:
    """Fail only for what stops every run. A benchmark's own needs are warnings."""
    essentials = [_sandbox()] if arguments.sandbox else [_sandbox(), _cache()]
    for finding in essentials:
        print(f"{'ok' if finding.fine else 'FAILED':8}{finding.text}")
    for title, findings in ({} if arguments.sandbox else _needs()).items():
        print(f"\n{title}")
        for finding in findings:
            print(f"{'ok' if finding.fine else 'warning':8}{finding.text}")
    return 0 if all(finding.fine for finding in essentials) else 1


def _needs() -> dict[str, list[Finding]]:
    needs = {"docker": [_docker()]}
    families: dict[str, list[Benchmark]] = {}
    for listing in listings().values():
        if listing.is_default and not listing.is_samples:
            families.setdefault(listing.family, []).append(load_benchmark(listing.name))
    for family, variants in families.items():
        checker = ability(variants[0], HasEnvironment)
        needs[family] = [*map(_data, variants), *(checker.diagnose() if checker else [])]
    return needs


def _sandbox() -> Finding:
    try:
        return Finding(True, f"sandbox: {choose_sandbox('auto').name}")
    except InputError as error:
        return Finding(False, str(error))


def _docker() -> Finding:
    """Check Docker even where bubblewrap works, since a task may bring a Dockerfile."""
    docker = Docker()
    if problem := docker.problem():
        return Finding(False, f"{problem} Only the docker sandbox and tasks with an image or a Dockerfile need one.")
    return Finding(True, f"the engine answers; {docker.diagnose(Recipe())[0].text}")


def _cache() -> Finding:
    cache = cache_dir()
    nearest = next(folder for folder in (cache, *cache.parents) if os.path.exists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return Finding(False, f"The cache {cache} is not writable. Point AGENTBENCH_CACHE at a folder that is.")
    return Finding(True, f"cache: {cache} ({shutil.disk_usage(nearest).free / 1e9:.0f} GB free)")


def _data(benchmark: Benchmark) -> Finding:
    state = (
        "available" if benchmark.available() else f"downloaded on first use, or by `agentbench fetch {benchmark.name}`"
    )
    return Finding(True, f"data of {benchmark.name}: {state}")
