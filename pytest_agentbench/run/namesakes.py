"""Refuses Python agents that cannot share a process.

Python imports one module of each name. If two agents each have their own, one would silently run the other's code.
"""

from collections.abc import Sequence
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple

from ..agents.base import Traits
from ..agents.choice import Choice
from ..agents.source import with_local_imports
from ..core.errors import InputError


class AgentModules(NamedTuple):
    #: The modules that an agent imports by name, and so might get from another agent.
    imported: list[Path]
    #: The modules that it loads or puts on the search path, and so might give to another.
    offered: list[Path]


def modules_of(choice: Choice, traits: Traits, root: Path) -> AgentModules:
    """List an agent's modules. Call this before the next agent is loaded, which adds its folder to the search path."""
    if choice.kind != "python":
        return AgentModules([], [])
    place = choice.spec.partition(":")[0]
    top, own = place.partition(".")[0], [path.resolve() for path in traits.modules]
    reached = [each for path in own for each in with_local_imports(path, root, through_packages=True)]
    # This is the module that the spec would name if the agent ran alone.
    named = [path for path in (choice.base / f"{top}.py", choice.base / top) if "/" not in top and _is_module(path)]
    modules = list(dict.fromkeys(path.resolve() for path in (*own, *reached, *named)))
    # An agent's own file and a fixture's conftest are loaded by their paths, so only what they import can be mistaken.
    if own and place.endswith(".py"):
        folder = own[0].parent
        beside = [] if folder in (root.resolve(), choice.base.resolve()) else filter(_is_module, folder.iterdir())
        return AgentModules(modules[1:], [*modules, *beside])
    if own and own[0].name == "conftest.py" and top != "conftest":
        return AgentModules(modules[1:], modules)
    return AgentModules(modules, modules)


def refuse_namesakes(agents: Sequence[AgentModules]) -> None:
    for ours, theirs in permutations(agents, 2):
        for path, namesake in product(ours.imported, theirs.offered):
            if path.stem != namesake.stem or path == namesake:
                continue
            if not (path in theirs.offered and namesake in ours.offered):
                raise InputError(
                    f"Two agents have different modules named {path.stem!r} ({namesake} and {path}), but Python "
                    "would give both the same one. Run each in its own command, then use `agentbench compare`."
                )


def _is_module(path: Path) -> bool:
    return path.is_file() if path.suffix == ".py" else (path / "__init__.py").is_file()
