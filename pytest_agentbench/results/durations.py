"""How long tasks took when they last ran on this machine, so that the slow ones can start first."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..host.cache import cache_dir
from ..host.files import write_text

#: Quicker tasks keep their order.
_SLOW_SECONDS = 1.0


def slow_tasks(benchmark: str) -> dict[str, float]:
    with suppress(OSError, ValueError, TypeError, AttributeError):  # It is only a hint.
        return {task: float(seconds) for task, seconds in json.loads(_file(benchmark).read_bytes()).items()}
    return {}


def remember(measured: Mapping[str, dict[str, float]]) -> None:
    for benchmark, latest in measured.items():
        known = slow_tasks(benchmark)
        slow = {task: seconds for task, seconds in (known | latest).items() if seconds >= _SLOW_SECONDS}
        if slow != known:
            with suppress(OSError):
                write_text(_file(benchmark), json.dumps(slow))


def _file(benchmark: str) -> Path:
    return cache_dir() / "durations" / f"{benchmark}.json"
