"""The errors and the savings of stopping early, on simulated runs and on real agents' results.

``python -m tests.gate.early_simulation [--data=DIR]`` prints the tables of docs/gate.md.
"""

import argparse
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy

from pytest_agentbench.gate.sequential import crossings
from pytest_agentbench.gate.settings import GateSettings
from pytest_agentbench.gate.verdict import gate, verdict_so_far
from pytest_agentbench.host.user_files import read_records

from .simulation import Setting, draw_arrays, print_row

SETTINGS = GateSettings()


@dataclass(frozen=True)
class Endings:
    """For each gate, its verdict and the share of its tasks that it used."""

    verdicts: numpy.ndarray
    used: numpy.ndarray

    def share(self, verdict):
        return float((self.verdicts == verdict).mean())

    @property
    def cells(self):
        return float(self.used.mean()), self.share("regressed"), self.share("ok")


def figures(scores):
    return {
        "metric": "score",
        "tasks": {str(n): {"scores": each, "hash": ""} for n, each in enumerate(scores.tolist())},
    }


def stop_early(old, new):
    """Gate runs whose scores are by gate, task and attempt, and whose tasks are in the order in which they are judged.

    The early looks are taken for all gates at once. A gate that gets to its end is judged by the gate itself.
    """
    dropped, cleared = crossings(old.mean(axis=2) - new.mean(axis=2), SETTINGS.margin / 100, 1)
    stops = dropped | (cleared & (new.sum(axis=2).cumsum(axis=1) > 0))
    stops[:, -1] = True
    last, tasks = stops.argmax(axis=1), old.shape[1]
    verdicts = numpy.where(dropped[numpy.arange(len(old)), last], "regressed", "ok").astype(object)
    for each in numpy.flatnonzero(last == tasks - 1):
        verdicts[each] = verdict_so_far(figures(old[each]), figures(new[each]), None, 1, SETTINGS)
    return Endings(verdicts, (last + 1) / tasks)


def run_whole(old, new):
    pairs = ([{"benchmarks": {"b": figures(side)}} for side in sides] for sides in zip(old, new, strict=True))
    return Endings(numpy.array([gate(*pair, SETTINGS)["verdict"] for pair in pairs]), numpy.ones(len(old)))


def reordered(old, new, keys):
    """Sort each gate's tasks by a key. Equal keys keep their random order."""
    order = numpy.argsort(keys, axis=1, kind="stable")[..., None]
    return numpy.take_along_axis(old, order, 1), numpy.take_along_axis(new, order, 1)


def halves(data, gates, tasks, attempts, pooled=False):
    """Two runs of an unchanged Terminal-Bench agent, from its real attempts. ``pooled`` mixes all agents' tasks."""
    random, agents = numpy.random.default_rng([tasks, attempts]), []
    for record in read_records(data / "terminal-bench-2.jsonl.gz"):
        rows = [(each["successes"], each["trials"]) for each in record.fields["responses"].values()]
        agents.append(numpy.array([row for row in rows if row[1] >= 2 * attempts]).reshape(-1, 2))
    sources = [numpy.concatenate(agents)] if pooled else [each for each in agents if len(each) >= tasks]
    chosen = numpy.array([random.choice(sources[n % len(sources)], tasks, replace=False) for n in range(gates)])
    # Each task's attempts are shuffled, and dealt to the two sides.
    successes, trials = chosen[..., :1], chosen[..., 1:]
    places = numpy.arange(trials.max())
    shuffled = numpy.where(places < trials, random.random((gates, tasks, len(places))), 2).argsort(axis=2)
    scores = (shuffled < successes).astype(float)
    return scores[..., :attempts], scores[..., attempts : 2 * attempts]


def rivals(data, gates, least, most):
    """Pairs of SWE-bench agents, the second of which scores from ``least`` to under ``most`` points lower."""
    records = [each.fields["responses"] for each in read_records(data / "swebench-verified.jsonl.gz")]
    scores = numpy.array([[each[task] for task in sorted(records[0])] for each in records], dtype=float)
    points = (100 * (scores.mean(axis=1)[:, None] - scores.mean(axis=1))).round(6)
    pairs = numpy.argwhere((least <= points) & (points < most) & ~numpy.eye(len(scores), dtype=bool))
    random = numpy.random.default_rng(len(pairs))
    old, new = (scores[side][..., None] for side in random.choice(pairs, gates).T)
    return *reordered(old, new, random.random(old.shape[:2])), len(pairs)


def _simulated(gates):
    print_row("Tasks", "Scores", "Attempts", "Agent", "Attempts used", "`regressed`", "`ok`")
    plain = [Setting(tasks, drop=drop) for tasks in (1140, 148) for drop in (0, 0.05, 0.1, 0.2)]
    kinds = [(400, (1, 1), False), (400, (1, 1), True), (400, (3, 3), False), (400, (3, 1), True)]
    for setting in plain + [Setting(*kind, drop) for kind in kinds for drop in (0, 0.05)]:
        labels = f"{setting.tasks:,}", "fractional" if setting.fractional else "pass/fail"
        agent = f"{100 * setting.drop:g} points down" if setting.drop else "unchanged"
        print_row(*labels, "{}, {}".format(*setting.attempts), agent, *stop_early(*draw_arrays(setting, gates)).cells)


def _unchanged(data, gates):
    print_row("Tasks", "Attempts", "Used", "`regressed`", "`ok`", "Failures first", "Baseline's passes first")
    for tasks, attempts, pooled in [(80, 1, False), (80, 2, False), (1140, 1, True), (1140, 2, True)]:
        old, new = halves(data, gates, tasks, attempts, pooled)
        biased = (stop_early(*reordered(old, new, keys)) for keys in (new.mean(axis=2), -old.mean(axis=2)))
        alarms = [each.share("regressed") for each in biased]
        print_row(f"{tasks:,}", f"{attempts}, {attempts}", *stop_early(old, new).cells, *alarms)


def _changed(data, gates):
    print_row("Points", "Pairs", "Used", "`regressed`", "`ok`", "Whole: `regressed`", "Whole: `ok`")
    labels = ["20 or more down", "10 to 20 down", "5 to 10 down", "1 to 5 down", "within 1", "1 to 5 up", "over 5 up"]
    for label, (most, least) in zip(labels, pairwise([100, 20, 10, 5, 1, -1, -5, -100]), strict=True):
        old, new, pairs = rivals(data, gates, least, most)
        print_row(label, f"{pairs:,}", *stop_early(old, new).cells, *run_whole(old, new).cells[1:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gates", type=int, default=2000, help="per row; default: %(default)s")
    parser.add_argument(
        "--data", type=Path, help="the folder agent-results, whose tables then replace the simulated one"
    )
    arguments = parser.parse_args()
    if arguments.data:
        _unchanged(arguments.data, arguments.gates)
        _changed(arguments.data, arguments.gates)
    else:
        _simulated(arguments.gates)
