"""Finding the callable that a spec names: an entry point, a module's attribute, or a file's."""

import importlib
import importlib.metadata
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from ..core.errors import InputError, suggest
from ..core.hashing import digest
from ..models.endpoint import PROVIDERS
from .presets import PRESETS
from .source import source_of

_ENTRY_POINTS = "pytest_agentbench.agents"
_FORMS = (
    "a fixture, an entry point, module[:name], file.py[:name], PROVIDER/MODEL, cmd:COMMAND, file.yaml, "
    "replay:PATH, oracle or null"
)


def find_callable(spec: str, *, root: Path, cwd: Path) -> tuple[Callable[..., Any], list[Path]]:
    """Return the callable that a spec names, and the paths of its source."""
    entry_points = importlib.metadata.entry_points(group=_ENTRY_POINTS)
    target = entry_points[spec].value if spec in entry_points.names else spec
    place, _, name = target.rpartition(":") if ":" in target else (target, "", "")
    if place.endswith(".py"):
        module = _load_file(spec, [folder / Path(place).expanduser() for folder in (cwd, root)])
        stem = Path(place).stem
    else:
        for folder in (root, cwd):
            if str(folder) not in sys.path:
                sys.path.insert(0, str(folder))
        if not _exists(spec, place):
            known = ["oracle", "null", *entry_points.names, *(path.stem for path in root.glob("*.py"))]
            known += [f"{prefix}/{place.partition('/')[2]}" for prefix in (*PROVIDERS, *PRESETS) if "/" in place]
            raise InputError(
                f"The agent {spec!r} was not found in {root} or among the installed packages."
                f"{suggest(place, known)} --agent takes {_FORMS}."
            )
        with _importing(spec):
            module = importlib.import_module(place)
        stem = place.rpartition(".")[2]
    function = _attribute(module, [name] if name else ["agent", stem], spec)
    # A wrapper module may only re-export the agent.
    home = inspect.getmodule(function)
    return function, source_of(module) + (source_of(home) if home and home.__name__ != "functools" else [])


def _exists(spec: str, name: str) -> bool:
    parts = name.split(".")
    if not all(part.replace("-", "_").isidentifier() for part in parts):
        return False
    with _importing(spec):
        prefixes = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
        return all(prefix in sys.modules or importlib.util.find_spec(prefix) for prefix in prefixes)


def _load_file(spec: str, candidates: list[Path]) -> ModuleType:
    path = next((path.resolve() for path in candidates if path.is_file()), None)
    if path is None:
        raise InputError(f"The agent's file {candidates[0]} does not exist. Check the path.")
    # The file can import its neighbours, as it can when it is run as a script.
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    loaded = sys.modules.get(path.stem)
    if loaded and getattr(loaded, "__file__", None) == str(path):
        return loaded
    name = path.stem if loaded is None and path.stem.isidentifier() else f"agent_{digest(str(path))}"
    module_spec = importlib.util.spec_from_file_location(name, path)
    assert module_spec
    assert module_spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(module_spec)
    with _importing(spec):
        module_spec.loader.exec_module(module)
    return module


@contextmanager
def _importing(spec: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # This includes sys.exit and pytest.skip.
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if "importlib" not in frame.filename and frame.filename != __file__
        ]
        trace = "".join(traceback.format_list(frames) + traceback.format_exception_only(error))
        raise InputError(f"The agent {spec!r} cannot be imported. Fix this first:\n{trace}") from None


def _attribute(module: ModuleType, names: list[str], spec: str) -> Callable[..., Any]:
    for name in names:
        found: object = module
        for part in name.split("."):
            found = getattr(found, part, None)
        if inspect.isclass(found):
            raise InputError(f"The agent {spec!r} is a class. Name a function, or an instance that can be called.")
        if callable(found):
            return found
    functions = [name for name, value in vars(module).items() if callable(value) and not name.startswith("_")]
    raise InputError(
        f"{getattr(module, '__file__', None) or module.__name__} has no function {' or '.join(map(repr, names))}."
        f"{suggest(names[-1], functions)} Define one that takes (problem, workspace), or name it after a colon."
    )
