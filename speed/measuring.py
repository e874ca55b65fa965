"""Timing a whole process, and watching the memory of all that it starts."""

import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import psutil

T = TypeVar("T")


@dataclass(frozen=True)
class Measured:
    seconds: float
    output: str
    #: In MB: the peak of the first process's resident memory, and each reading of the proportional memory of all.
    own_memory: float = 0
    all_memory: Sequence[float] = ()


def measure(*command: object, cwd: Path, env: dict[str, str], watch_all: bool = False) -> Measured:
    """Reading the memory of all processes takes time from them, so that is done only on request."""
    own, everyones, done = [0.0], [], threading.Event()

    def watch(root: psutil.Process) -> None:
        while not done.wait(1 if watch_all else 0.1):
            with suppress(psutil.Error):
                own.append(root.memory_info().rss / 1e6)
                if watch_all:
                    everyones.append(sum(map(_proportional, [root, *root.children(recursive=True)])))

    started = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(list(map(str, command)), cwd=cwd, env=env, text=True, **pipes) as process:
        threading.Thread(target=watch, args=[psutil.Process(process.pid)], daemon=True).start()
        output = process.communicate()[0]
    done.set()
    if process.returncode not in (0, 1, 5):
        raise SystemExit(f"{command} failed:\n{output[-3000:]}")
    return Measured(time.perf_counter() - started, output, max(own), everyones)


def in_turns(sides: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Run each side once in each round. The order alternates, since a side may pay for what the last one left."""
    results: dict[str, list[T]] = {name: [] for name in sides}
    for number in range(rounds):
        for name in reversed(sides) if number % 2 else sides:
            results[name].append(sides[name]())
    return results


def spread(values: Sequence[float], unit: str, form: str = ",.1f") -> str:
    """Give the median and the range."""
    return f"{statistics.median(values):{form}} {unit} ({min(values):{form}} to {max(values):{form}})"


def _proportional(process: psutil.Process) -> float:
    with suppress(psutil.NoSuchProcess):
        return process.memory_full_info().pss / 1e6
    return 0
