"""Test coding agents with pytest. The names below are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .benchmarks.assertion import assert_score
    from .benchmarks.bigcodebench.assertion import assert_unittests_pass
    from .benchmarks.catalogue import load_benchmark
    from .benchmarks.codeassistbench.assertion import assert_resolves
    from .benchmarks.distdebug.assertion import assert_diagnosis
    from .benchmarks.tasks.assertion import assert_patch_passes
    from .core.attempt import Answer
    from .core.benchmark import Benchmark
    from .core.errors import InfrastructureError
    from .core.task import Problem, Task
    from .core.workspace import CommandResult, Workspace

__all__ = [
    "Answer",
    "Benchmark",
    "CommandResult",
    "InfrastructureError",
    "Problem",
    "Task",
    "Workspace",
    "assert_diagnosis",
    "assert_patch_passes",
    "assert_resolves",
    "assert_score",
    "assert_unittests_pass",
    "load_benchmark",
]

# pytest imports this package in every suite where it is installed, so nothing loads until it is used.
_HOMES = {
    "Answer": ".core.attempt",
    "Benchmark": ".core.benchmark",
    "CommandResult": ".core.workspace",
    "InfrastructureError": ".core.errors",
    "Problem": ".core.task",
    "Task": ".core.task",
    "Workspace": ".core.workspace",
    "assert_diagnosis": ".benchmarks.distdebug.assertion",
    "assert_score": ".benchmarks.assertion",
    "assert_patch_passes": ".benchmarks.tasks.assertion",
    "assert_resolves": ".benchmarks.codeassistbench.assertion",
    "assert_unittests_pass": ".benchmarks.bigcodebench.assertion",
    "load_benchmark": ".benchmarks.catalogue",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return list(__all__)
