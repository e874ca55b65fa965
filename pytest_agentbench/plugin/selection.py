"""Narrowing the collected attempts, beyond what pytest does itself."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, product, zip_longest

import pytest

from ..core.errors import InputError, suggest
from ..core.hashing import digest
from ..gate.order import attempt_order
from ..host.text import count
from .items import planned_of


def without_replaced(items: list[pytest.Item]) -> list[pytest.Item]:
    """Leave one test per benchmark. One marked with the variant's own name replaces one for its family."""
    claims: dict[str, dict[str, bool]] = defaultdict(dict)
    for item in items:
        if planned := planned_of(item):
            marker = item.get_closest_marker("agentbench")
            claims[planned.chosen.name][_test_of(item)] = bool(marker and planned.chosen.name in marker.args)
    chosen = {}
    for name, tests in claims.items():
        first, *others = [test for test, exact in tests.items() if exact] or tests
        if others:
            raise InputError(f"Both {first} and {others[0]} are marked for {name}. An attempt has one test: keep one.")
        chosen[name] = first

    kept, seen = [], set()
    for item in items:
        if planned := planned_of(item):
            if chosen[planned.chosen.name] != _test_of(item):
                continue
            if (planned.agent, planned.slot) in seen:
                raise InputError(
                    f"{_test_of(item)} has further parameters, so it would make each attempt more than once. "
                    "Make one run per value instead, with --agentbench-arg."
                )
            seen.add((planned.agent, planned.slot))
        kept.append(item)
    return kept


def matching(items: list[pytest.Item], node_ids: list[str]) -> list[pytest.Item]:
    """Find the items with these ids. One without ``-agentN``, ``-runN`` or brackets stands for all that share it."""
    by_id = defaultdict(list)
    for item in items:
        for name in {item.nodeid, _without_agent(item.nodeid), _without_run(item.nodeid), _test_of(item)}:
            by_id[name].append(item)
    for node_id in node_ids:
        if node_id not in by_id:
            hint = " An id that ends in -runN needs --agentbench-attempts." if "-run" in node_id else ""
            raise InputError(f"Not found: {node_id}.{hint or suggest(node_id, by_id)} --collect-only lists the ids.")
    wanted = {item for node_id in node_ids for item in by_id[node_id]}
    return [item for item in items if item in wanted]


@contextmanager
def labels_hidden(items: list[pytest.Item], keyword: str, labels: list[str]) -> Iterator[None]:
    """Keep from ``-k`` the agents' labels that it does not spell out. Otherwise ``-k 1`` would match all of agent1."""
    names, hidden = {}, set(labels).difference(_labels_in(keyword, labels)) if keyword else set()
    for item in items:
        if hidden and (planned := planned_of(item)) and labels[planned.agent] in hidden:
            names[item] = item.name
            before, _, after = item.name.rpartition(f"-{labels[planned.agent]}")
            item.name = before + after
    try:
        yield
    finally:
        for item, name in names.items():
            item.name = name


def ambiguous_keyword(keyword: str, labels: list[str]) -> str | None:
    """Object if ``-k`` spells out a label, and has another word that would match every test with that label."""
    words = [word for word in re.findall(r"[^\s()]+", keyword.lower()) if word not in labels]
    for label, word in product(_labels_in(keyword, labels), words):
        if word in f"-{label}]":
            return (
                f"In -k, {word!r} is also part of {label!r}, so it would match all of that agent's tasks. "
                "Write more of the task's id, or name the tests by their ids."
            )
    return None


def stale_last_failures(config: pytest.Config, items: list[pytest.Item]) -> str | None:
    """Object if --lf would run everything, as it does when it finds none of its ids. Those depend on the attempts."""
    failed = config.cache.get("cache/lastfailed", {})
    if any(item.nodeid in failed for item in items):
        return None
    tasks = set(map(_without_run, failed))
    if not any(planned_of(item) and _without_run(item.nodeid) in tasks for item in items):
        return None
    return (
        "The last failures had another number of attempts or agents, so --lf would run every task. Use the same number."
    )


def beyond_limit(items: list[pytest.Item], limit: int) -> set[pytest.Item]:
    """Find the attempts outside each benchmark's sample. A larger sample contains every smaller one."""
    attempts = {item: planned.slot for item in items if (planned := planned_of(item))}
    tasks = defaultdict(set)
    for slot in attempts.values():
        tasks[slot.benchmark].add(slot.task)
    samples = {name: set(sorted(ids, key=digest)[:limit]) for name, ids in tasks.items()}
    return {item for item, slot in attempts.items() if slot.task not in samples[slot.benchmark]}


def beyond_shard(items: list[pytest.Item], number: int, shards: int) -> set[pytest.Item]:
    """Find the other shards' attempts. Tasks are dealt out like cards, in an order that is the same everywhere."""
    tasks = {item: planned.slot[:2] for item in items if (planned := planned_of(item))}
    deck = sorted(set(tasks.values()), key=lambda task: (task[0], digest(task)))
    if 0 < len(deck) < shards:
        raise InputError(f"{count(len(deck), 'task')} cannot fill {shards} shards. Use fewer shards.")
    own = set(deck[number - 1 :: shards])
    return {item for item, task in tasks.items() if task not in own}


def slow_first(items: list[pytest.Item], seconds: dict[str, dict[str, float]]) -> list[pytest.Item]:
    """Put the slow attempts first, each with a quick one behind it.

    A worker always holds its next item, which no other worker can take, so two slow ones must not be neighbours.
    """
    attempts = {item: planned.slot for item in items if (planned := planned_of(item))}
    known = {item: took for item, slot in attempts.items() if (took := seconds.get(slot.benchmark, {}).get(slot.task))}
    slow, quick = sorted(known, key=lambda item: -known[item]), [item for item in attempts if item not in known]
    order = filter(None, chain.from_iterable(zip_longest(slow, quick)))
    return [next(order) if item in attempts else item for item in items]  # Ordinary tests keep their places.


def in_random_order(items: list[pytest.Item], seed: str) -> list[pytest.Item]:
    """Put the attempts in the order on which a run that may stop early is judged. Ordinary tests keep their places."""
    attempts = {planned.slot: item for item in items if (planned := planned_of(item))}
    order = (attempts[slot] for slot in attempt_order(seed, attempts))
    return [next(order) if planned_of(item) else item for item in items]


def _labels_in(keyword: str, labels: list[str]) -> list[str]:
    return [label for label in labels if label in re.findall(r"agent\d+", keyword.lower())]


def _without_agent(node_id: str) -> str:
    return re.sub(r"-agent\d+\]$", "]", node_id)


def _without_run(node_id: str) -> str:
    return re.sub(r"-run\d+\]$", "]", _without_agent(node_id))


def _test_of(item: pytest.Item) -> str:
    assert isinstance(item, pytest.Function)
    assert item.parent
    return f"{item.parent.nodeid}::{item.originalname}"
