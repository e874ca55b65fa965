"""How a benchmark is listed under its name, and the one that a command has chosen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path

from ..core.benchmark import Benchmark
from ..core.errors import InputError
from ..core.task import Task
from ..models.model import NamedModel


@dataclass(frozen=True)
class BenchmarkOptions:
    """The run's options that a built-in benchmark may have a use for."""

    official: bool = False
    #: The benchmark's own models, by role.
    models: Mapping[str, NamedModel] = field(default_factory=dict)
    rounds: int | None = None
    judge_explores: bool = False
    #: Whether tasks that ask for a network get one. None if the user has not said.
    network: bool | None = None
    #: The host's variables that tasks may read.
    pass_env: tuple[str, ...] = ()


@dataclass(frozen=True)
class Listing:
    """What is known of a benchmark without creating it."""

    name: str
    #: Creates it, to read its data at a path or else from the cache. This reads nothing yet.
    create: Callable[[Path | None, BenchmarkOptions], Benchmark]
    #: The name that all variants and the samples share. A test that is marked with it serves any of them.
    family: str = ""
    #: Whether a run that names no benchmark may take this one.
    is_default: bool = False
    is_samples: bool = False
    #: The module that holds the built-in test, and the workspace fixture that the test uses.
    suite: str = f"{__package__}.suite"
    workspace_fixture: str = "bench_workspace"
    #: Calls the benchmark's ``tasks``, and may check what comes back.
    read_tasks: Callable[[Benchmark], Sequence[Task]] = lambda benchmark: benchmark.tasks()
    #: Creates it for reading a stored run, if ``create`` may need a path.
    create_reader: Callable[[], Benchmark] | None = None


def built_in(package: str, kind: str, name: str, workspace_fixture: str, *, is_default: bool) -> Listing:
    """List a variant of the benchmark in this package, whose class is ``kind`` in its module ``benchmark``.

    That module is imported only when the benchmark is chosen, since every worker lists all of them.
    """

    def create(path: Path | None, options: BenchmarkOptions) -> Benchmark:
        benchmark: Benchmark = getattr(import_module(f"{package}.benchmark"), kind)(name, path, options)
        return benchmark

    family = package.rpartition(".")[2]
    return Listing(name, create, family, is_default, name == f"{family}-samples", f"{package}.suite", workspace_fixture)


@dataclass(eq=False)
class ChosenBenchmark:
    """A listing with the user's path and options. Only a process that needs the benchmark creates it."""

    listing: Listing
    path: Path | None = None
    options: BenchmarkOptions = field(default_factory=BenchmarkOptions)

    def __post_init__(self) -> None:
        if self.path and self.listing.is_samples:
            raise InputError(
                f"{self.name} is bundled and takes no path. For your own data, use {self.listing.family}:PATH."
            )

    @property
    def name(self) -> str:
        return self.listing.name

    @cached_property
    def benchmark(self) -> Benchmark:
        return self.listing.create(self.path, self.options)

    @cached_property
    def tasks(self) -> Sequence[Task]:
        return self.listing.read_tasks(self.benchmark)

    def facets(self, task: Task) -> dict[str, list[str]]:
        """Return the groups of a task as JSON data, whatever kind of collection the benchmark gave them in."""
        return {facet: list(groups) for facet, groups in self.benchmark.facets(task).items()}
