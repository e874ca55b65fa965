"""Finding and checking the user's own benchmarks, which a hook or an entry point registers."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import get_args

from ..core.benchmark import Benchmark
from ..core.errors import InfrastructureError, InputError, suggest
from ..core.task import Kind, Task
from ..host.validation import InvalidRecord, validated
from .guard import guarded
from .listing import Listing

_ENTRY_POINTS = "pytest_agentbench.benchmarks"
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,59}")
_FILE = re.compile(r"\w[\w.-]{0,99}", re.ASCII)
# The files that a stored attempt has anyway.
_TAKEN = {"answer.json", "attempt.json", "trajectory.json", "calls.jsonl", "tries"}


def installed() -> Iterator[object]:
    for entry in entry_points(group=_ENTRY_POINTS):
        try:
            yield entry.load()
        except Exception as error:
            raise InputError(
                f"The benchmark {entry.value} cannot be imported ({error!r}). Repair or uninstall it."
            ) from None


def listing_for(kind: object) -> Listing:
    """List a user's class, once it is clear that it can be run."""
    if not (inspect.isclass(kind) and issubclass(kind, Benchmark)):
        raise InputError(f"{kind!r} is registered as a benchmark, but is not a subclass of Benchmark. Give the class.")
    title, name = _title(kind), getattr(kind, "name", None)
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f"{title} needs a `name` of lower-case letters, digits, - and _, not {name!r}.")
    if missing := [method for method in ("tasks", "grade") if getattr(kind, method) is getattr(Benchmark, method)]:
        raise InputError(f"{title} needs the method {missing[0]}(). Define it.")
    return Listing(
        name, lambda path, options: _create(kind, path), read_tasks=_read_tasks, create_reader=lambda: _reader(kind)
    )


def _create(kind: type[Benchmark], path: Path | None) -> Benchmark:
    with _loading(kind, path, "__init__"):
        return _instance(kind, path)


def _reader(kind: type[Benchmark]) -> Benchmark:
    """Create the class for its ``exhibits``. No path is known then, so its ``__init__`` may well fail."""
    if kind.exhibits is not Benchmark.exhibits:
        with suppress(InputError, InfrastructureError):
            return _create(kind, None)
    return object.__new__(kind)


def _read_tasks(benchmark: Benchmark) -> list[Task]:
    title = _title(type(benchmark))
    with _loading(type(benchmark), benchmark.path, "tasks"):
        tasks = _valid(list(benchmark.tasks()), title)
        if type(benchmark).facets is not Benchmark.facets:
            _check_facets(benchmark, tasks, title)
    _check_settings(benchmark, title)
    return tasks


@contextmanager
def _loading(kind: type[Benchmark], path: Path | None, method: str) -> Iterator[None]:
    """Report what the user's class raises before the run as a usage mistake."""
    try:
        with guarded(kind, method):
            yield
    except (InputError, InfrastructureError):
        raise
    except Exception as error:
        hint = "" if path else f"\nIf it reads self.path, run it as --agentbench={kind.name}:PATH."
        raise InputError(f"{_title(kind)} failed to read its tasks: {type(error).__name__}: {error}{hint}") from error


def _title(kind: type[Benchmark]) -> str:
    return f"The benchmark {kind.__qualname__}"


def _instance(kind: type[Benchmark], path: Path | None) -> Benchmark:
    """Create the class so that it has ``self.path``, whether or not its ``__init__`` takes one or calls ours."""
    instance = object.__new__(kind)
    if path:
        vars(instance)["path"] = path
    parameters = inspect.signature(kind).parameters
    taker = parameters.get("path") or next((each for each in parameters.values() if each.default is each.empty), None)
    if taker is None or taker.kind is taker.VAR_KEYWORD or (path is None and taker.default is not taker.empty):
        kind.__init__(instance)
    elif taker.kind in (taker.POSITIONAL_ONLY, taker.VAR_POSITIONAL):
        kind.__init__(instance, path)
    else:
        kind.__init__(instance, **{taker.name: path})
    return instance


def _check_settings(benchmark: Benchmark, title: str) -> None:
    file, least, packages = benchmark.answer_file, benchmark.passing_score, benchmark.requirements
    if not (isinstance(file, str) and _FILE.fullmatch(file)) or file in _TAKEN:
        raise InputError(f"{title} cannot have the answer_file {file!r}. Choose another plain file name.")
    if not (isinstance(packages, list | tuple) and all(isinstance(each, str) for each in packages)):
        raise InputError(f"{title} must have a list of packages as its `requirements`, not {packages!r}.")
    if not isinstance(benchmark.metric, str):
        raise InputError(f"{title} must have a name as its `metric`, not {benchmark.metric!r}.")
    if not (isinstance(least, int | float) and 0 <= least <= 1):
        raise InputError(f"{title} must have a `passing_score` from 0 to 1, not {least!r}.")


def _check_facets(benchmark: Benchmark, tasks: list[Task], title: str) -> None:
    for task in tasks:
        try:
            validated(dict[str, list[str]], benchmark.facets(task))
        except InvalidRecord as error:
            raise InputError(f"{title} must return lists of names from facets(), but {error}.") from None


def _valid(tasks: list[Task], title: str) -> list[Task]:
    seen, kinds = set(), get_args(Kind)
    for task in tasks:
        if not (isinstance(task, Task) and isinstance(task.id, str) and task.id and isinstance(task.prompt, str)):
            raise InputError(f"{title} gave {task!r}, where a task is a Task whose id and prompt are text.")
        if task.id in seen:
            raise InputError(f"{title} has two tasks with the id {task.id!r}. Give each its own.")
        seen.add(task.id)
        if task.kind not in kinds:
            raise InputError(
                f"{title} has a task of the kind {task.kind!r}.{suggest(str(task.kind), kinds)} "
                f"Choose from: {', '.join(kinds)}."
            )
        if not (isinstance(task.tags, tuple | list | set | frozenset) and all(isinstance(t, str) for t in task.tags)):
            raise InputError(f"{title} gave {task.id!r} the tags {task.tags!r}. Make them a tuple of strings.")
        if not (isinstance(task.hash, str) and task.hash):
            raise InputError(f"{title} gave {task.id!r} no hash as text. Call super().__post_init__() in your own.")
    if not tasks:
        raise InputError(f"{title} has no tasks. Check its tasks(), and the path of its data.")
    return tasks
