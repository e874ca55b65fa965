"""Finding a benchmark by its name, among the built-in ones and the user's own."""

import os
import pkgutil
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

from ..core.benchmark import Benchmark
from ..core.errors import InputError, suggest
from . import own
from .listing import BenchmarkOptions, ChosenBenchmark, Listing

#: The name that stands for every benchmark's bundled samples.
SAMPLES = "samples"

_from_hooks: list[object] = []


def load_benchmark(name: str, path: str | os.PathLike[str] | None = None) -> Benchmark:
    """Return the benchmark of this name, which has ``.tasks()`` and ``.available()``.

    With ``path``, its data is read there. Without, it comes from the cache, and ``.tasks()`` downloads it if needed.
    """
    return ChosenBenchmark(listing_of(name), None if path is None else Path(path).expanduser()).benchmark


def named_by(spec: str, base: Path, options: BenchmarkOptions) -> list[ChosenBenchmark]:
    """Return the benchmarks that ``NAME[:PATH]`` stands for. A relative path starts at ``base``."""
    name, colon, path = spec.partition(":")
    if colon and not path:
        raise InputError(f"{spec!r} has no path after its colon. Give one, or leave the colon out.")
    if name != SAMPLES:
        return [ChosenBenchmark(listing_of(name), base / Path(path).expanduser() if path else None, options)]
    if path:
        raise InputError(f"The samples are bundled and take no path. Write {SAMPLES!r} alone.")
    return [ChosenBenchmark(listing, None, options) for listing in listings().values() if listing.is_samples]


def reader_of(name: str) -> Benchmark:
    """Return a benchmark for reading a stored run, which must open even where its own is not registered."""
    with suppress(InputError):
        listing = listing_of(name)
        return listing.create_reader() if listing.create_reader else ChosenBenchmark(listing).benchmark
    return Benchmark()


def listing_of(name: str) -> Listing:
    known = listings()
    if name not in known:
        raise InputError(
            f"There is no benchmark {name!r}.{suggest(name, [*known, SAMPLES])} Choose from: {', '.join(known)}."
        )
    return known[name]


def register(kinds: Iterable[object]) -> None:
    """Add the benchmarks that pytest's hooks gave, in place of any from before."""
    _from_hooks[:] = kinds
    listings.cache_clear()


def built_in_packages() -> list[str]:
    modules = pkgutil.iter_modules([os.path.dirname(__file__)], f"{__package__}.")
    return [module.name for module in modules if module.ispkg]


@cache
def listings() -> dict[str, Listing]:
    found = {each.name: each for name in built_in_packages() for each in import_module(name).LISTINGS}
    for listing in map(own.listing_for, dict.fromkeys([*own.installed(), *_from_hooks])):
        if listing.name in found or listing.name in (SAMPLES, "agentbench", "export"):
            raise InputError(f"The benchmark name {listing.name!r} is taken. Give yours another.")
        found[listing.name] = listing
    return found
