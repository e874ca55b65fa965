"""The benchmarks. Each is a subpackage whose ``BENCHMARKS`` maps its variants' names to factories.

Its ``COMMANDS``, if any, name its modules that are further subcommands of ``agentbench``.
"""

import os
import pkgutil
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from ..core.benchmark import Benchmark, BenchmarkFactory
from ..core.errors import InputError, suggest
from . import own

#: The name that stands for every benchmark's bundled samples.
SAMPLES = "samples"
_hooked: list[object] = []


def load_benchmark(name: str, path: str | os.PathLike[str] | None = None) -> Benchmark:
    """The benchmark of this name, with ``.tasks()`` and ``.available()``.

    With ``path``, its data is read there. Without, it comes from the cache, and ``.tasks()`` downloads
    it if needed.
    """
    factories = _factories()
    if name not in factories:
        raise InputError(
            f"There is no benchmark {name!r}.{suggest(name, [*factories, SAMPLES])} "
            f"Choose from: {', '.join(factories)}."
        )
    return factories[name](None if path is None else Path(path).expanduser())


def all_benchmarks() -> list[Benchmark]:
    return [make(None) for make in _factories().values()]


def named_by(spec: str, base: Path) -> list[Benchmark]:
    """The benchmarks that ``NAME[:PATH]`` stands for. A relative path starts at ``base``."""
    name, colon, path = spec.partition(":")
    if colon and not path:
        raise InputError(f"{spec!r} has no path after its colon. Give one, or leave the colon out.")
    if name != SAMPLES:
        return [load_benchmark(name, base / Path(path).expanduser() if path else None)]
    if path:
        raise InputError(f"The samples are bundled and take no path. Write {SAMPLES!r} alone.")
    return [benchmark for benchmark in all_benchmarks() if benchmark.samples]


def reader_of(name: str) -> Benchmark:
    """For a stored run, which can be read where its benchmark is not registered."""
    return load_benchmark(name) if name in _factories() else type("Unregistered", (Benchmark,), {"name": name})()


def register(kinds: Iterable[object]) -> None:
    """The benchmarks that hooks gave, in place of any from before."""
    _hooked[:] = kinds
    _factories.cache_clear()


@cache
def _factories() -> dict[str, BenchmarkFactory]:
    factories = {name: factory for package in _packages() for name, factory in package.BENCHMARKS.items()}
    for name, factory in map(own.checked, dict.fromkeys([*own.installed(), *_hooked])):
        if name in factories or name in (SAMPLES, "agentbench", "export"):
            raise InputError(f"The benchmark name {name!r} is taken. Give yours another.")
        factories[name] = factory
    return factories


def _packages() -> list[ModuleType]:
    return [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__) if module.ispkg]
