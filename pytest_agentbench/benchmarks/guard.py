"""Calling a benchmark's methods, which may be the user's code."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..core.benchmark import Benchmark
from ..core.errors import InfrastructureError, OverLimit, Unrun


@contextmanager
def guarded(benchmark: Benchmark | type[Benchmark], method: str) -> Iterator[None]:
    """Turn pytest's outcomes and an exit into ordinary exceptions. They would pass every ``except Exception``."""
    try:
        yield
    except (Exception, KeyboardInterrupt, OverLimit, Unrun):
        raise
    except BaseException as error:
        if type(error).__name__ == "Failed":  # It comes from pytest.fail or pytest.raises.
            raise AssertionError(str(error)) from None
        raise InfrastructureError(f"{benchmark.name}: {method}() raised {type(error).__name__}: {error}") from error


def text_from(benchmark: Benchmark, method: str, value: object) -> str | None:
    """Check what a method that must return text has returned."""
    if not isinstance(value, str | None):
        raise InfrastructureError(f"{benchmark.name}: {method}() must return text or None, not {type(value).__name__}.")
    return value
