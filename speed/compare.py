"""Measure the plugin beside its peers, as `python -m speed.compare DATA` on an idle machine. It takes half an hour."""

import argparse
import json
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pytest_agentbench.benchmarks.bigcodebench.environment import official_recipe, provide_environment
from pytest_agentbench.host.user_files import read_records
from pytest_agentbench.sandbox import choose_sandbox
from pytest_agentbench.sandbox.running import RunningSandbox
from pytest_agentbench.sandbox.spec import GIB, Limits
from pytest_agentbench.sandbox.uv import run_uv
from speed.measuring import Measured, measure

HERE = Path(__file__).resolve().parent
PEERS = HERE / "peers"
REPORTS = ["--junitxml=junit.xml", "--html=report.html", "--self-contained-html"]
TIMING = """
import time
started = time.perf_counter()
import pytest_agentbench.plugin
print(f"own seconds: {time.perf_counter() - started}")
"""


class Measures:
    def __init__(self, scratch: Path, arguments: argparse.Namespace) -> None:
        self._scratch, self._arguments = scratch, arguments
        self._full = arguments.data.resolve() / "full.jsonl.gz"
        self._env = {**os.environ, "PYTHONPATH": str(PEERS), "PYTHONDONTWRITEBYTECODE": ""}

    def quick(self) -> Iterator[str]:
        ids = set((self._arguments.data / "quick-tasks.txt").read_text().split())
        yield from self._beside_official([task for task in self._tasks if task["task_id"] in ids], workers=2)

    def whole(self) -> Iterator[str]:
        yield from self._beside_official(self._tasks, self._arguments.workers)

    def memory(self) -> Iterator[str]:
        run = self._references(self._full, 16, watch_all=True)
        yield f"-n 16: {run.all_memory:,.0f} MB of PSS at the peak; {_outcome(run.output)} in {run.seconds:.0f} s"

    def trivial(self) -> Iterator[str]:
        run_uv("venv", "--python", sys.executable, "inspect", cwd=self._scratch)
        run_uv("pip", "install", "--compile-bytecode", "--python", "inspect", "inspect-ai", cwd=self._scratch)
        (self._scratch / "task.py").write_text((PEERS / "inspect_task.py").read_text())
        command = [self._scratch / "inspect/bin/inspect", "eval", "task.py", "--display=plain"]
        theirs = min((measure(*command, cwd=self._scratch, env=self._env) for _ in range(3)), key=_seconds)
        if not re.search(r"accuracy\s+1\.0", theirs.output):
            raise SystemExit(f"Inspect AI did not score its tasks:\n{theirs.output[-3000:]}")
        yield f"Inspect AI: {theirs.seconds:.1f} s, {theirs.own_memory:.0f} MB"
        for label, options in {"ours": [], "ours, with JUnit and HTML": REPORTS}.items():
            ours = min((self._trivial(1000, *options) for _ in range(3)), key=_seconds)
            ratio = f"{theirs.seconds / ours.seconds:.1f} times as fast"
            yield f"{label}: {ours.seconds:.1f} s, {ours.own_memory:.0f} MB; {_outcome(ours.output)}; {ratio}"

    def scale(self) -> Iterator[str]:
        few, many = (self._trivial(1140, *REPORTS, "-n2", f"--agentbench-attempts={n}") for n in (1, 10))
        yield f"{_outcome(few.output)} in {few.seconds:.1f} s; {_outcome(many.output)} in {many.seconds:.1f} s"
        yield f"{many.seconds / few.seconds:.1f} times the time; the controller took {many.own_memory:.0f} MB"

    def startup(self) -> Iterator[str]:
        def own_milliseconds() -> float:
            (self._scratch / "timing.py").write_text(TIMING)
            run = measure(self._arguments.pytest, "-ptiming", "-qs", "--co", cwd=self._scratch, env=env)
            return float(run.output.partition("own seconds: ")[2].split()[0]) * 1000

        env = {**self._env, "PYTHONPATH": str(self._scratch), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        yield f"importing the plugin in pytest: {statistics.median(own_milliseconds() for _ in range(11)):.1f} ms"

    def collection(self) -> Iterator[str]:
        options = {"empty": [], "1,140 tasks": [f"--agentbench=bigcodebench:{self._full}"]}
        rounds = [[self._pytest("--co", *each).seconds for each in options.values()] for _ in range(7)]
        empty, full = map(statistics.median, zip(*rounds, strict=True))
        yield f"empty: {empty:.2f} s; 1,140 tasks: {full:.2f} s; {full - empty:.2f} s more"

    @cached_property
    def _tasks(self) -> list[dict[str, str]]:
        return [record.fields for record in read_records(self._full)]

    def _beside_official(self, tasks: list[dict[str, str]], workers: int) -> Iterator[str]:
        (self._scratch / "tasks.json").write_text(json.dumps(tasks))
        self._references(self._scratch / "tasks.json", 0, "--agentbench-limit=1")  # Builds the environment.
        ours = self._references(self._scratch / "tasks.json", workers)
        yield f"ours, -n {workers}: {ours.seconds:.1f} s; {_outcome(ours.output)}"
        seconds, output = self._official(tasks)
        yield f"official, 2 workers: {seconds:.1f} s; {_outcome(output)}"
        yield f"{seconds / ours.seconds:.2f} times as fast"

    def _official(self, tasks: list[dict[str, str]]) -> tuple[float, str]:
        package = self._scratch / "official"
        options = ["--no-deps", "--compile-bytecode", "--python", sys.executable, "--target", str(package)]
        run_uv("pip", "install", *options, "bigcodebench==0.2.5", cwd=self._scratch)
        spec = provide_environment(official_recipe(), print).spec
        spec = replace(spec, programs=[package, PEERS], limits=Limits(16 * GIB, 2000, 8 * GIB, GIB))
        with closing(RunningSandbox(choose_sandbox("bwrap"), spec)) as box:
            started = time.perf_counter()
            command = f"python {PEERS}/official.py 2 {self._arguments.timeout}"
            env, stdin = {"PYTHONPATH": str(package)}, json.dumps(tasks).encode()
            output = box.run(command, timeout=7200, cwd=".", env=env, stdin=stdin).output
            return time.perf_counter() - started, output

    def _references(self, data: Path, workers: int, *more: str, watch_all: bool = False) -> Measured:
        options = [f"--agentbench=bigcodebench:{data}", f"--agentbench-grade-timeout={self._arguments.timeout}"]
        return self._pytest("--agent=oracle", *options, f"-n{workers}", *more, watch_all=watch_all)

    def _trivial(self, tasks: int, *options: str) -> Measured:
        self._env["TRIVIAL_TASKS"] = str(tasks)
        return self._pytest("-ptrivial", "--agent=trivial", "--agentbench=trivial", *options)

    def _pytest(self, *options: str, watch_all: bool = False) -> Measured:
        project = Path(tempfile.mkdtemp(dir=self._scratch))
        return measure(self._arguments.pytest, "-q", *options, cwd=project, env=self._env, watch_all=watch_all)


def _seconds(run: Measured) -> float:
    return run.seconds


def _outcome(output: str) -> str:
    return re.sub(r" in [\d.]+s.*", "", output.strip().rpartition("\n")[2])


def main() -> None:
    names = [name for name in vars(Measures) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with full.jsonl.gz and quick-tasks.txt")
    parser.add_argument("--only", action="append", choices=names, help="repeatable")
    parser.add_argument("--workers", type=int, default=3 * (os.cpu_count() or 1), help="ours, for the whole set")
    parser.add_argument("--timeout", type=float, default=60, help="for each task, on both sides")
    parser.add_argument(
        "--pytest", default=Path(sys.executable).with_name("pytest"), help="the installation to measure"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measures = Measures(Path(scratch), arguments)
        for name in arguments.only or names:
            print(f"{name} (load {os.getloadavg()[0]:.1f})", flush=True)
            for line in getattr(measures, name)():
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
