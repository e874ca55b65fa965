"""Make and check a submission to the DistDebug-Bench leaderboard."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ..benchmarks.distdebug import SUBSETS, metadata, submission
from ..benchmarks.distdebug.benchmark import DistDebug
from ..benchmarks.distdebug.leaderboard import official_summary
from ..benchmarks.distdebug.metrics import HEADLINE
from ..benchmarks.distdebug.scorers import Reconstruction, scorer
from ..core.errors import InputError
from ..host.run_folder import holds_run
from ..host.text import count, printable
from ..host.user_files import read_yaml
from ..results.store import StoredRun


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    template = actions.add_parser("template", help="print a metadata.yaml to fill in")
    template.set_defaults(action=_template)
    package = actions.add_parser("package", help="score a run, scan it for leakage, and write the submission")
    package.add_argument("results", type=Path, metavar="DIR", help="a stored run, or an official results folder")
    package.add_argument("--metadata", type=Path, required=True, metavar="FILE")
    package.add_argument("--output", "--out", type=Path, default=Path("submissions"), metavar="DIR")
    package.set_defaults(action=_package)
    check = actions.add_parser("check", help="score a submission again, as the maintainers will")
    check.add_argument("submission", type=Path, metavar="DIR")
    check.set_defaults(action=_check)
    for action in (package, check):
        action.add_argument("--benchmark", metavar="PATH", help="the data, or `samples`; default: the cache")


def run(arguments: argparse.Namespace) -> int:
    faults = arguments.action(arguments)
    for fault in faults:
        print(f"refused: {printable(fault)}", file=sys.stderr)
    return 1 if faults else 0


def _template(arguments: argparse.Namespace) -> list[str]:
    print(metadata.TEMPLATE, end="")
    return []


def _package(arguments: argparse.Namespace) -> list[str]:
    fields = read_yaml(arguments.metadata).fields
    if faults := metadata.faults(fields, uploaded=False):
        return [f"{arguments.metadata}: {fault}" for fault in faults]
    target = arguments.output / metadata.submission_name(fields)
    if target.exists():
        return [f"{target} exists. Move it away, or choose another --output."]
    benchmark = _benchmark(arguments, fields)
    results, incidents = _results_in(arguments.results, benchmark), benchmark.incidents()
    summary = official_summary(results, incidents, fields["subset"])
    if faults := submission.incomplete(summary) + submission.flagged(results, incidents):
        return faults
    archive = submission.write(target, results, incidents, arguments.metadata, summary)
    print(f"Wrote {target}: {_describe_score(summary)}.")
    print(f"Upload {archive}, put its address in {target / submission.METADATA} as trajectories_url,")
    print("and run `agentbench submit check` on the folder.")
    if isinstance(scorer(), Reconstruction):
        print(
            "warning: The maintainers refuse figures that differ at all from the official scorer's, and ours is not "
            "known to agree. Package the run with theirs before you send it.",
            file=sys.stderr,
        )
    return []


def _check(arguments: argparse.Namespace) -> list[str]:
    path = arguments.submission / submission.METADATA
    fields = read_yaml(path).fields
    if faults := metadata.faults(fields, uploaded=True):
        return [f"{path}: {fault}" for fault in faults]
    incidents = _benchmark(arguments, fields).incidents()
    rescored = official_summary(arguments.submission / "diagnoses", incidents, fields["subset"])
    faults = submission.incomplete(rescored) + submission.misreported(arguments.submission, rescored)
    if not faults:
        print(f"{arguments.submission} is consistent: {_describe_score(rescored)}.")
    return faults


def _benchmark(arguments: argparse.Namespace, fields: dict[str, Any]) -> DistDebug:
    """Load the subset that the metadata names, from the data that --benchmark names, and print its caveats."""
    subset = "samples" if arguments.benchmark == "samples" else fields["subset"]
    path = Path(arguments.benchmark).expanduser() if arguments.benchmark not in (None, "samples") else None
    benchmark = DistDebug(next(name for name, each in SUBSETS.items() if each == subset), path)
    benchmark.incidents(print)
    for caveat in benchmark.caveats():
        print(f"warning: {caveat}", file=sys.stderr)
    return benchmark


def _results_in(folder: Path, benchmark: DistDebug) -> Path:
    """Return the folder with the benchmark's attempts. For a stored run, first check that it used the same data."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name a stored run, or an official results folder.")
    if holds_run(folder.parent) and folder.name in SUBSETS:
        folder, wanted = folder.parent, [folder.name]
    elif holds_run(folder):
        wanted = [benchmark.name]
        if benchmark.subset == "lite":
            wanted.append("distdebug")  # A run of the full set covers Lite too.
    else:
        return folder
    plans = StoredRun(folder).manifest.benchmarks
    name = next((name for name in wanted if name in plans), None)
    if name is None:
        raise InputError(
            f"The run in {folder} is of {', '.join(plans)}, not {benchmark.name}. Check 'subset' and --benchmark."
        )
    for variant in (benchmark, benchmark.official()):
        if all(plans[name].hashes.get(task.id, task.hash) == task.hash for task in variant.tasks()):
            return folder / name
    raise InputError(f"The run in {folder} was made on other data or labels. Name its data with --benchmark PATH.")


def _describe_score(summary: dict[str, Any]) -> str:
    incidents = count(summary["bugs_scored"], "incident")
    return f"block coverage {summary['metrics'][HEADLINE]:.1%} over {incidents} (scorer: {scorer().name})"
