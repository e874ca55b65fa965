"""Choosing the benchmarks of a command that names none, and saying what was chosen."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import pytest

from ..benchmarks.abilities import HasDataset, ability
from ..benchmarks.catalogue import listings
from ..benchmarks.listing import BenchmarkOptions, ChosenBenchmark
from ..host.text import count
from ..results.command import for_shell
from .items import planned_of

_UNNAMED = "No benchmark was named, so"


def choose(options: BenchmarkOptions, *, narrowed: bool) -> list[ChosenBenchmark]:
    """Take the fetched datasets, or else the samples. A dataset costs too much unless ``-k`` has narrowed it."""
    candidates = [ChosenBenchmark(listing, None, options) for listing in listings().values() if listing.is_default]
    if narrowed and (fetched := list(filter(_is_fetched, candidates))):
        return fetched
    return [chosen for chosen in candidates if chosen.listing.is_samples]


def repeats(items: Iterable[pytest.Item], taken: Sequence[ChosenBenchmark]) -> dict[pytest.Item, ChosenBenchmark]:
    """Find the attempts at tasks that an earlier variant of their benchmark has too, each with that variant."""
    attempts = {item: planned for item in items if (planned := planned_of(item))}
    owners: dict[tuple[str, str], ChosenBenchmark] = {}
    found = {}
    # Another plugin may have shuffled the items, so their order must not decide.
    for item, planned in sorted(attempts.items(), key=lambda each: taken.index(each[1].chosen)):
        owner = owners.setdefault((planned.chosen.listing.family, planned.task.id), planned.chosen)
        if owner is not planned.chosen:
            found[item] = owner
    return found


def explain_repeats(repeated: Mapping[pytest.Item, ChosenBenchmark]) -> list[str]:
    shared = defaultdict(set)
    for item, owner in repeated.items():
        if planned := planned_of(item):
            shared[planned.chosen.name, owner.name].add(planned.task.id)
    return [
        f"{name} leaves out {count(len(ids), 'task')} that {owner} has too. To keep all, pass --agentbench={name}."
        for (name, owner), ids in shared.items()
    ]


def explain(
    searched: Sequence[ChosenBenchmark], matched: Collection[ChosenBenchmark], keyword: str | None
) -> list[str]:
    """Say what ``-k`` searched and where it matched, and how to get the data that it could not search."""
    if not keyword:
        return [f"{_UNNAMED} this run takes the samples. Choose one with --agentbench=NAME."]
    taken, option = [chosen for chosen in searched if chosen in matched], for_shell(["-k", keyword])
    found = f"It takes {_names(taken)}." if taken else "It matches no task there."
    datasets = [each.name for each in listings().values() if each.is_default and each.name == each.family]
    if searched[0].listing.is_samples:
        lines = [f"{_UNNAMED} {option} searched the bundled samples, since no dataset is fetched. {found}"]
        wanted = [name for name in datasets if not taken or name in {chosen.listing.family for chosen in taken}]
        purpose = "For the real tasks"
    else:
        lines = [f"{_UNNAMED} {option} searched the fetched datasets: {_names(searched)}. {found}"]
        wanted = [name for name in datasets if name not in {chosen.listing.family for chosen in searched}]
        purpose = "To search the others too"
    return [*lines, f"{purpose}: agentbench fetch {' '.join(wanted)}"] if wanted else lines


def _names(benchmarks: Iterable[ChosenBenchmark]) -> str:
    return ", ".join(chosen.name for chosen in benchmarks)


def _is_fetched(chosen: ChosenBenchmark) -> bool:
    source = ability(chosen.benchmark, HasDataset)
    return source is not None and source.staged()
