"""What a run or a baseline records of its agent, and whether two records are of the same one."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from typing_extensions import NotRequired, TypedDict

from ..core.agent import CIRCUMSTANCES
from ..core.hashing import digest
from ..host.secrets import is_secret_name, without_credentials

_HASH = re.compile(r" \(hash [0-9a-f]{8}\)$")

#: Each set of models with which a Python agent produced an answer, by a hash of what may have chosen them.
ModelSets = dict[str, list[list[str]]]


class AgentRecord(TypedDict):
    spec: str
    args: dict[str, str]
    #: A hash of the agent's source and of the settings that decide its answers.
    source: str | None
    #: The arguments of a Python agent that are named like one of ``CIRCUMSTANCES``, but are its own.
    own_args: NotRequired[list[str]]
    #: The fingerprints of what the agent reads, with None for a file that it also writes.
    inputs: NotRequired[dict[str, str | None]]
    models: NotRequired[ModelSets]
    #: The agent that a YAML file names, if ``spec`` is such a file.
    named: NotRequired[str]


class Findings(TypedDict, total=False):
    """The parts of a record that show only as the agent runs."""

    inputs: dict[str, str | None]
    models: ModelSets


def is_record(value: object) -> bool:
    """Say whether a value is an agent's record. A hand-made baseline may hold anything in its place."""
    return isinstance(value, dict) and value.keys() >= {"spec", "args", "source"}


def recorded_spec(spec: str) -> str:
    """Hide a command's secrets. A stored spec needs this too, since an earlier release left them in clear."""
    return without_credentials(spec) if spec.startswith("cmd:") else spec


def recorded_argument(name: str, value: str) -> str:
    """Hide an argument's secrets, and leave a hash by which two such values can still be told apart."""
    if value.startswith("(hidden, hash ") or _HASH.search(value):
        return value
    if is_secret_name(name):
        return f"(hidden, hash {digest(value)[:8]})"
    shown = without_credentials(value)
    return value if shown == value else f"{shown} (hash {digest(value)[:8]})"


def agent_differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Say how the agent of ``now`` differs from the one of ``before``, whose secrets may be in clear."""
    found = []
    # A setting such as ``pricing`` may be added by moving an agent into a YAML file.
    was, spec = (recorded_spec(record.get("named", record["spec"])) for record in (before, now))
    if was != spec and ("named" in before or was != now["spec"]):
        found.append(f"the agent ({was!r}, now {spec!r})")
    free = CIRCUMSTANCES - {*before.get("own_args", ()), *now.get("own_args", ())}
    old, new = (
        {name: recorded_argument(name, value) for name, value in record["args"].items() if name not in free}
        for record in (before, now)
    )
    if old.keys() != new.keys() or not all(_is_same(old[name], value) for name, value in new.items()):
        found.append(f"the agent's arguments ({old!r}, now {new!r})")
    if before["source"] != now["source"]:
        found.append(f"the agent's source ({before['source']!r}, now {now['source']!r})")
    old, new = before.get("inputs", {}), now.get("inputs", {})
    found += [f"{name}, which the agent reads" for name in old if old[name] and new.get(name) not in (None, old[name])]
    if change := other_model(before.get("models", {}), now.get("models", {})):
        found.append(change)
    return found


def _is_same(old: str, new: str) -> bool:
    """Compare two records of an argument. An earlier release may have hidden less of it, or left no hash."""
    hashes = _HASH.findall(old)
    return old in (new, _HASH.sub("", new)) or (bool(hashes) and hashes == _HASH.findall(new))


def other_model(before: ModelSets, now: ModelSets) -> str | None:
    """Say so if a model has taken another's place, and something may have caused that."""
    earlier = [models for sets in before.values() for models in sets]
    changes = (_replacement(earlier, models) for cause, sets in now.items() if cause not in before for models in sets)
    return next(filter(None, changes), None)


def _replacement(earlier: Sequence[Collection[str]], used: Collection[str]) -> str | None:
    """Name the models that were exchanged. One that is called as well may be needed for some tasks only."""
    known = {model for models in earlier for model in models}
    new = set(used) - known
    if not (known and new):
        return None
    gone = known if known.isdisjoint(used) else known.intersection(*earlier) - set(used)
    if not gone:
        return None
    return f"the agent now calls {', '.join(sorted(new))} in place of {', '.join(sorted(gone))}"


def with_findings(record: AgentRecord, findings: Findings | AgentRecord) -> AgentRecord:
    """Add the ``inputs`` and ``models`` of ``findings``. An input keeps the fingerprint that it had first."""
    added, inputs = record.copy(), dict(record.get("inputs", {}))
    for name, fingerprint in findings.get("inputs", {}).items():
        inputs[name] = None if fingerprint is None else inputs.get(name, fingerprint)
    if inputs:
        added["inputs"] = dict(sorted(inputs.items()))
    models = dict(record.get("models", {}))
    for cause, sets in findings.get("models", {}).items():
        models[cause] = sorted(map(list, {tuple(each) for each in [*models.get(cause, []), *sets]}))
    if models:
        added["models"] = dict(sorted(models.items()))
    return added
