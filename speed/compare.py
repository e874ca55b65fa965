"""Measure the plugin beside its peers, as `python -m speed.compare DATA` on an idle machine. It takes an hour."""

import argparse
import json
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from pytest_agentbench.benchmarks.bigcodebench.environment import official_recipe, provide_environment
from pytest_agentbench.host.user_files import read_records
from pytest_agentbench.sandbox import choose_sandbox
from pytest_agentbench.sandbox.running import RunningSandbox
from pytest_agentbench.sandbox.spec import GIB, Limits
from pytest_agentbench.sandbox.uv import run_uv
from speed.measuring import Measured, in_turns, measure, spread

HERE = Path(__file__).resolve().parent
PEERS = HERE / "peers"
REPORTS = ["--junitxml=junit.xml", "--html=report.html", "--self-contained-html"]
TIMING = """
import time
started = time.perf_counter()
import pytest_agentbench.plugin
print(f"own seconds: {time.perf_counter() - started}")
"""
KAFKA_AGENT = """
def my_agent(problem, workspace):
    return workspace.run("git log -1").output
"""


class Measures:
    def __init__(self, scratch: Path, arguments: argparse.Namespace) -> None:
        self._scratch, self._arguments = scratch, arguments
        self._full = arguments.data.resolve() / "full.jsonl.gz"
        unwritable = "1" if arguments.no_bytecode else ""
        self._env = {**os.environ, "PYTHONPATH": f"{PEERS}:{scratch}", "PYTHONDONTWRITEBYTECODE": unwritable}

    def waiting(self) -> Iterator[str]:
        theirs = partial(self._inspect, 640, 4, "--max-samples=64", "--max-connections=64", watch_all=True)
        ours = partial(self._trivial, 640, 4, "-n64", watch_all=True)
        yield from self._side_by_side({"Inspect AI": theirs, "ours, -n 64": ours}, self._arguments.rounds)

    def trivial(self) -> Iterator[str]:
        sides = {
            "Inspect AI": partial(self._inspect, 1000, 0),
            "ours": partial(self._trivial, 1000, 0),
            "ours, with JUnit and HTML": partial(self._trivial, 1000, 0, *REPORTS),
        }
        yield from self._side_by_side(sides, self._arguments.rounds)

    def kafka(self) -> Iterator[str]:
        (self._scratch / "my_agent.py").write_text(KAFKA_AGENT)
        run = partial(self._pytest, "--agent=my_agent", "--agentbench=samples", "-k", "kafka")
        run()  # Builds the samples' repository.
        yield from self._side_by_side({"without -n": run, "-n 16": partial(run, "-n16")}, self._arguments.rounds)

    def quick(self) -> Iterator[str]:
        ids = set((self._arguments.data / "quick-tasks.txt").read_text().split())
        yield from self._beside_official([each for each in self._tasks if each["task_id"] in ids], 2)

    def whole(self) -> Iterator[str]:
        yield from self._beside_official(self._tasks, self._arguments.workers, rounds=1)

    def memory(self) -> Iterator[str]:
        yield from self._side_by_side({"-n 16": partial(self._references, self._full, 16, watch_all=True)}, 1)

    def scale(self) -> Iterator[str]:
        few, many = (self._trivial(1140, 0, *REPORTS, "-n2", f"--agentbench-attempts={n}") for n in (1, 10))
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

    @cached_property
    def _inspect_program(self) -> Path:
        run_uv("venv", "--python", sys.executable, "inspect", cwd=self._scratch)
        compiled = [] if self._arguments.no_bytecode else ["--compile-bytecode"]
        run_uv("pip", "install", *compiled, "--python", "inspect", "inspect-ai", cwd=self._scratch)
        (self._scratch / "task.py").write_text((PEERS / "inspect_task.py").read_text())
        return self._scratch / "inspect/bin/inspect"

    def _side_by_side(self, sides: dict[str, Callable[[], Measured]], rounds: int) -> Iterator[str]:
        """Describe each side, and compare it with the first, round by round."""
        results = in_turns(sides, rounds)
        first = next(iter(results.values()))
        for name, runs in results.items():
            parts = [spread([run.seconds for run in runs], "s"), *sorted({_outcome(run.output) for run in runs})]
            if runs[0].all_memory:
                parts.append(spread([statistics.median(run.all_memory) for run in runs], "MB of PSS", ",.0f"))
                parts.append(spread([max(run.all_memory) for run in runs], "MB at the peak", ",.0f"))
            elif runs[0].own_memory:
                parts.append(spread([run.own_memory for run in runs], "MB in the first process", ",.0f"))
            if runs is not first:
                ratios = [other.seconds / run.seconds for other, run in zip(first, runs, strict=True)]
                parts.append(spread(ratios, "times the speed", ".2f"))
            yield f"{name}: {'; '.join(parts)}"

    def _beside_official(self, tasks: list[dict[str, str]], workers: int, rounds: int = 0) -> Iterator[str]:
        (self._scratch / "tasks.json").write_text(json.dumps(tasks))
        self._references(self._scratch / "tasks.json", 0, "--agentbench-limit=1")  # Builds the environment.
        sides = {
            "official, 2 workers": partial(self._official, tasks),
            f"ours, -n {workers}": partial(self._references, self._scratch / "tasks.json", workers),
        }
        yield from self._side_by_side(sides, rounds or self._arguments.rounds)

    def _inspect(self, tasks: int, wait: float, *options: str, watch_all: bool = False) -> Measured:
        command = [self._inspect_program, "eval", "task.py", f"-Tsize={tasks}", f"-Twait={wait}", "--display=plain"]
        run = measure(*command, *options, cwd=self._scratch, env=self._env, watch_all=watch_all)
        if not (score := re.search(r"accuracy\s+1\.0+", run.output)):
            raise SystemExit(f"Inspect AI did not score its tasks:\n{run.output[-3000:]}")
        return replace(run, output=" ".join(score[0].split()))

    def _official(self, tasks: list[dict[str, str]]) -> Measured:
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
            return Measured(time.perf_counter() - started, output)

    def _references(self, data: Path, workers: int, *more: str, watch_all: bool = False) -> Measured:
        options = [f"--agentbench=bigcodebench:{data}", f"--agentbench-grade-timeout={self._arguments.timeout}"]
        return self._pytest("--agent=oracle", *options, f"-n{workers}", *more, watch_all=watch_all)

    def _trivial(self, tasks: int, wait: float, *options: str, watch_all: bool = False) -> Measured:
        self._env.update(TRIVIAL_TASKS=str(tasks), TRIVIAL_WAIT=str(wait))
        return self._pytest("-ptrivial", "--agent=trivial", "--agentbench=trivial", *options, watch_all=watch_all)

    def _pytest(self, *options: str, watch_all: bool = False) -> Measured:
        project = Path(tempfile.mkdtemp(dir=self._scratch))
        return measure(self._arguments.pytest, "-q", *options, cwd=project, env=self._env, watch_all=watch_all)


def _outcome(output: str) -> str:
    return re.sub(r" in [\d.]+s.*", "", output.strip().rpartition("\n")[2])


def main() -> None:
    names = [name for name in vars(Measures) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with full.jsonl.gz and quick-tasks.txt")
    parser.add_argument("--only", action="append", choices=names, help="repeatable")
    parser.add_argument("--rounds", type=int, default=3, help="for each measure that takes under five minutes")
    parser.add_argument("--no-bytecode", action="store_true", help="let no process store any, as in a read-only place")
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
