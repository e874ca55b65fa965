"""Write a stored run as its benchmarks' official files."""

import argparse
import sys
from functools import partial
from pathlib import Path

from ..benchmarks.abilities import HasOfficialFiles, Provenance, StoredAnswer, ability
from ..benchmarks.catalogue import reader_of
from ..core.attempt import Answer, Slot
from ..core.errors import InputError
from ..host.text import count
from ..results.store import StoredRun


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder of a stored run")
    parser.add_argument("--output", type=Path, metavar="DIR", help="default: export/ inside the run's folder")
    names = parser.add_argument_group("for the file names, which the leaderboard reads")
    names.add_argument("--model", help="default: the run's agent")
    names.add_argument("--revision", default="main", help="default: %(default)s")
    names.add_argument("--backend", default="agentbench", help="default: %(default)s")
    names.add_argument("--temperature", default="0", help="default: %(default)s")


def run(arguments: argparse.Namespace) -> int:
    stored = StoredRun(arguments.folder)
    model = arguments.model or stored.manifest.agent["spec"]
    provenance = Provenance(model, arguments.revision, arguments.backend, arguments.temperature)
    written = []
    for name, plan in stored.manifest.benchmarks.items():
        attempts = stored.attempts(name)
        finished = [(each, _answer_of(stored, each.slot)) for each in attempts if each.final]
        if left_out := len(attempts) - len(finished):
            _warn(f"{name}: left out {count(left_out, 'attempt')} with status error or unrun. Resume the run first.")
        if (tasks := len({attempt.slot.task for attempt, _ in finished})) < plan.size:
            _warn(f"{name}: only {tasks:,} of {count(plan.size, 'task')} have a result. A leaderboard needs all.")
        if finished and (exporter := ability(reader_of(name), HasOfficialFiles)):
            written += exporter.export(finished, arguments.output or arguments.folder / "export", provenance)
    if not written:
        raise InputError(f"The run in {arguments.folder} has no finished attempt to export. Resume it first.")
    print(*written, sep="\n")
    return 0


def _answer_of(run: StoredRun, slot: Slot) -> StoredAnswer:
    return StoredAnswer(run.answer(slot) or Answer(), partial(run.trajectory, slot))


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)
