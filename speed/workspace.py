"""Time a workspace on a cached snapshot, from asking for it to the end of its first command, against `cp -a`."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from pytest_agentbench.host.cache import cache_dir, in_use
from pytest_agentbench.sandbox import choose_sandbox
from pytest_agentbench.sandbox.runtime import Runtime
from pytest_agentbench.sandbox.snapshots import snapshot_workspace
from speed.measuring import in_turns, spread


def time_workspace(url: str, revision: str, runtime: Runtime, *, overlay: bool) -> float:
    os.environ["AGENTBENCH_OVERLAY"] = "1" if overlay else "0"
    started = time.perf_counter()
    workspace = snapshot_workspace(url, revision, {}, runtime)
    with closing(workspace._handle):
        result = workspace.run("test -s .git/HEAD")
        seconds = time.perf_counter() - started
        if result.exit_code:
            raise SystemExit(f"The workspace holds no repository. {result.output}")
        if overlay and " /workspace overlay " not in workspace.run("cat /proc/mounts").output:
            raise SystemExit("Overlays do not work here. They need root.")
    return seconds


def time_cp(snapshot: Path) -> float:
    with tempfile.TemporaryDirectory(dir=cache_dir()) as folder:
        started = time.perf_counter()
        subprocess.run(["cp", "-a", snapshot, folder], check=True)
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("revision")
    parser.add_argument("--rounds", type=int, default=20)
    arguments = parser.parse_args()
    url, revision = arguments.url, arguments.revision

    with in_use(), closing(Runtime(choose_sandbox("bwrap"), print, "speed")) as runtime:
        snapshot = snapshot_workspace(url, revision, {}, runtime)._handle.prepared_project()
        assert snapshot
        sizes = [path.lstat().st_size for path in snapshot.rglob("*") if not path.is_dir()]
        print(f"{len(sizes):,} files, {sum(sizes) / 1e6:.0f} MB")
        ways = {
            "copy": lambda: time_workspace(url, revision, runtime, overlay=False),
            "overlay": lambda: time_workspace(url, revision, runtime, overlay=True),
            "cp -a": lambda: time_cp(snapshot),
        }
        in_turns(ways, 1)  # This warms up.
        times = in_turns(ways, arguments.rounds)

    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    for name, seconds in times.items():
        print(f"{name:8} {spread(seconds, 's', '.3f')}, {medians[name] / medians['cp -a']:.2f} of cp -a")
    print(f"{arguments.rounds} rounds; {os.cpu_count()} processors; load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
