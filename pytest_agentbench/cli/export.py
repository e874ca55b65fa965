"""Write a stored run as its benchmarks' official files, or its trajectories in Harbor's format."""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..benchmarks.abilities import HasOfficialFiles, Provenance, StoredAnswer, ability
from ..benchmarks.catalogue import reader_of
from ..core.attempt import Answer, Slot
from ..core.errors import InputError
from ..host.secrets import HIDDEN, restore_answer
from ..host.text import count
from ..reports.atif import export_trajectories
from ..results.agent_record import recorded_spec
from ..results.store import StoredRun


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder of a stored run")
    parser.add_argument("--output", type=Path, metavar="DIR", help="default: export/ inside the run's folder")
    parser.add_argument(
        "--format", choices=["official", "atif"], default="official", help="atif: the trajectories of any benchmark"
    )
    parser.add_argument("--with-secrets", action="store_true", help="put hidden values back into the answers")
    names = parser.add_argument_group("for the file names, which the leaderboard reads")
    names.add_argument("--model", help="default: the run's agent")
    names.add_argument("--revision", default="main", help="default: %(default)s")
    names.add_argument("--backend", default="agentbench", help="default: %(default)s")
    names.add_argument("--temperature", default="0", help="default: %(default)s")


def run(arguments: argparse.Namespace) -> int:
    stored, output = StoredRun(arguments.folder), arguments.output or arguments.folder / "export"
    atif = arguments.format == "atif"
    written = export_trajectories(stored, output) if atif else _export_official(stored, output, arguments)
    if not written:
        raise InputError(f"The run in {arguments.folder} has no finished attempt to export. Resume it first.")
    print(*written, sep="\n")
    return 0


def _export_official(stored: StoredRun, output: Path, arguments: argparse.Namespace) -> list[Path]:
    names = stored.manifest.benchmarks
    if not any(ability(reader_of(name), HasOfficialFiles) for name in names):
        raise InputError(f"There are no official files for {' or '.join(names)}. --format=atif exports trajectories.")
    model = arguments.model or recorded_spec(stored.manifest.agent["spec"])
    provenance = Provenance(model, arguments.revision, arguments.backend, arguments.temperature)
    written = []
    for name, plan in stored.manifest.benchmarks.items():
        attempts = stored.attempts(name)
        finished = [(each, _answer_of(stored, each.slot, arguments.with_secrets)) for each in attempts if each.final]
        if left_out := len(attempts) - len(finished):
            _warn(f"{name}: left out {count(left_out, 'attempt')} with status error or unrun. Resume the run first.")
        # With a hidden value missing, the benchmark's own tools might give an answer another grade.
        whole = [(attempt, each) for attempt, each in finished if not _lacks_a_value(each.answer)]
        if left_out := len(finished) - len(whole):
            _warn(f"{name}: left out {count(left_out, 'attempt')} with a secret in the answer. See --with-secrets.")
        finished = whole
        if (tasks := len({attempt.slot.task for attempt, _ in finished})) < plan.size:
            _warn(f"{name}: only {tasks:,} of {count(plan.size, 'task')} have a result. A leaderboard needs all.")
        if finished and (exporter := ability(reader_of(name), HasOfficialFiles)):
            errors = [each.slot for each in attempts if each.status == "error"]
            own = replace(provenance, size=plan.size, selected=list(plan.hashes), errors=errors)
            written += exporter.export(finished, output, own)
    return written


def _answer_of(run: StoredRun, slot: Slot, with_secrets: bool) -> StoredAnswer:
    answer = run.answer(slot) or Answer()
    return StoredAnswer(restore_answer(answer) if with_secrets else answer, partial(run.trajectory, slot))


def _lacks_a_value(answer: Answer) -> bool:
    return not answer.failure and HIDDEN in answer.solution and any(mark and mark["needed"] for mark in answer.secrets)


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)
