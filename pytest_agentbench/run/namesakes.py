"""Refuses Python agents that cannot share a process.

Python imports one module of each name. If two agents each have their own, one would silently run the other's code.
"""

from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

from ..agents.base import Traits
from ..agents.choice import Choice
from ..core.errors import InputError


def refuse_namesakes(agents: Sequence[tuple[Choice, Traits]]) -> None:
    for (choice, traits), (other, its_traits) in permutations(agents, 2):
        ours, theirs = _modules(choice, traits), _modules(other, its_traits)
        # An agent's own file is loaded by its path, so only what that file imports can be mistaken.
        imported = ours[1:] if choice.spec.partition(":")[0].endswith(".py") else ours
        for path in imported:
            for namesake in theirs:
                if path.stem == namesake.stem and path != namesake and not (path in theirs and namesake in ours):
                    raise InputError(
                        f"Two agents need different modules named {path.stem!r} ({namesake} and {path}), but Python "
                        "would give both the same one. Run each in its own command, then use `agentbench compare`."
                    )


def _modules(choice: Choice, traits: Traits) -> list[Path]:
    """List an agent's modules, with the one that its spec would name if it ran alone."""
    if choice.kind != "python":
        return []
    top = choice.spec.partition(":")[0].partition(".")[0]
    named = [path for path in (choice.base / f"{top}.py", choice.base / top) if "/" not in top and _is_module(path)]
    return list(dict.fromkeys(path.resolve() for path in (*traits.modules, *named)))


def _is_module(path: Path) -> bool:
    return path.is_file() if path.suffix == ".py" else (path / "__init__.py").is_file()
