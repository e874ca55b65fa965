"""The gate's error rates, on simulated runs. ``python -m tests.gate.simulation`` prints the tables of docs/gate.md."""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from itertools import product

import numpy

from pytest_agentbench.gate.settings import GateSettings
from pytest_agentbench.gate.significance import FLIPS, LEVEL, p_value, shuffle_p, sign_flip_p
from pytest_agentbench.gate.verdict import gate


@dataclass(frozen=True)
class Setting:
    tasks: int
    #: The baseline's, then the candidate's.
    attempts: tuple[int, int] = (1, 1)
    fractional: bool = False
    #: By how much the candidate's expected score is lower, through tasks that it can no longer solve at all.
    drop: float = 0.0
    score: float = 0.4
    #: The share of tasks whose result differs between two single attempts of the baseline's agent.
    flips: float = FLIPS
    #: The share of tasks whose chance of success is drawn again for the candidate: another agent, but as good.
    redrawn: float = 0.0
    seed: int = 0


def draw(setting, gates):
    """For each gate, the two sides' scores, by task and attempt."""
    return ((old.tolist(), new.tolist()) for old, new in zip(*draw_arrays(setting, gates), strict=True))


def draw_arrays(setting, gates):
    """The two sides' scores, by gate, task and attempt."""
    random, shape = numpy.random.default_rng([setting.seed, setting.tasks, *setting.attempts]), (gates, setting.tasks)
    # Each task has a chance of success, from the beta distribution that gives this score and these flips.
    ratio = setting.flips / (2 * setting.score * (1 - setting.score))
    weight = ratio / (1 - ratio)
    before, other = random.beta(setting.score * weight, (1 - setting.score) * weight, (2, *shape))
    after = numpy.where(random.random(shape) < setting.redrawn, other, before)
    after *= random.random(shape) >= setting.drop / setting.score
    parts = random.integers(1, 8, (*shape, 1)) if setting.fractional else 1
    old, new = (
        random.binomial(parts, chances[..., None], (*shape, attempts)) / parts
        for chances, attempts in zip((before, after), setting.attempts, strict=True)
    )
    return old, new


def verdicts(*settings, gates):
    """The share of each verdict, for runs with one benchmark per setting."""
    names, found = [str(task) for task in range(max(setting.tasks for setting in settings))], Counter()

    def figures(scores):
        tasks = {name: {"scores": each, "hash": ""} for name, each in zip(names, scores, strict=False)}
        return {"metric": "score", "tasks": tasks}

    for drawn in zip(*(draw(setting, gates) for setting in settings), strict=True):
        sides = [{"benchmarks": {str(n): figures(each[side]) for n, each in enumerate(drawn)}} for side in (0, 1)]
        found[gate(*sides, GateSettings())["verdict"]] += 1
    return Counter({verdict: number / gates for verdict, number in found.items()})


def alarms(setting, gates):
    """How often sign flips, shuffles, and the gate's combination of them each find a drop."""
    found = numpy.zeros(3)
    for old, new in draw(setting, gates):
        tasks = list(zip(old, new, strict=True))
        drops = [sum(before) / len(before) - sum(after) / len(after) for before, after in tasks]
        found += [p <= LEVEL for p in (sign_flip_p(drops), shuffle_p(tasks), p_value(drops, tasks))]
    return (found / gates).tolist()


#: Where sign flips alone fail, and where shuffles alone do.
SKEWED = Setting(20, (5, 1), score=0.15, flips=0.24)
DIFFERENT = Setting(148, (3, 3), redrawn=0.3)


def print_row(*cells):
    print("|", " | ".join(f"{cell:.1%}" if not isinstance(cell, str) else cell for cell in cells), "|", flush=True)


def _choice_of_test(gates):
    print_row("Agent", "Tasks", "Attempts", "Sign flips", "Shuffles", "The gate")
    for label, setting in [
        ("unchanged, weak", SKEWED),
        ("unchanged, weak", replace(SKEWED, tasks=148)),
        ("different, as good", DIFFERENT),
        ("different, as good", replace(DIFFERENT, attempts=(5, 1))),
    ]:
        print_row(label, str(setting.tasks), "{}, {}".format(*setting.attempts), *alarms(setting, gates))


def _small_runs(gates):
    print_row("Tasks", "Unchanged: `regressed`", "The same, erratic")
    for sizes in [(5,), (10,), (10, 5), (5, 5)]:
        usual = [Setting(size, seed=seed) for seed, size in enumerate(sizes)]
        erratic = [replace(setting, score=0.35, flips=0.45) for setting in usual]
        print_row(
            " and ".join(map(str, sizes)), *(verdicts(*each, gates=gates)["regressed"] for each in (usual, erratic))
        )


def _error_rates(gates):
    rates = ["Unchanged: `regressed`", "Unchanged: `ok`", "5 points down: `ok`", "10 points down: `regressed`"]
    print_row("Tasks", "Scores", "Attempts", *rates)
    for tasks, fractional, attempts in product([20, 148, 1140], [False, True], [(1, 1), (3, 3), (3, 1), (1, 3)]):
        same, margin, worse = (verdicts(Setting(tasks, attempts, fractional, d), gates=gates) for d in (0, 0.05, 0.1))
        labels = f"{tasks:,}", "fractional" if fractional else "pass/fail", "{}, {}".format(*attempts)
        print_row(*labels, same["regressed"], same["ok"], margin["ok"], worse["regressed"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gates", type=int, default=2000, help="per setting; default: %(default)s")
    gates = parser.parse_args().gates
    for table in (_choice_of_test, _small_runs, _error_rates):
        table(gates)
        print()
