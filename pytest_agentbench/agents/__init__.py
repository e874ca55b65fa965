"""From the text of ``--agent`` to something that answers."""

from collections.abc import Sequence
from pathlib import Path

from ..core.benchmark import Benchmark
from .base import Agent
from .builtin import BuiltInAgent
from .choice import Choice
from .lookup import find_callable
from .programs import command_agent, preset_agent
from .python import PythonAgent
from .reference import Null, Oracle
from .replay import Replay
from .source import with_local_imports


def resolve_agent(choice: Choice, benchmarks: Sequence[Benchmark], root: Path) -> Agent:
    """Any agent but a fixture, which only pytest can find."""
    spec = choice.spec
    if choice.kind == "built-in":
        return BuiltInAgent(spec, choice.settings)
    if choice.kind == "command":
        return command_agent(choice, root)
    if choice.kind == "preset":
        return preset_agent(choice, root)
    if choice.kind == "python":
        function, modules = find_callable(spec, root=root, cwd=choice.base)
        return PythonAgent(function, choice, [path for module in modules for path in with_local_imports(module, root)])
    if spec.startswith("replay:"):
        return Replay(choice.base / Path(spec.removeprefix("replay:")).expanduser(), benchmarks)
    return Oracle() if spec == "oracle" else Null()
