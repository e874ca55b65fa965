"""Benchmarks of the user's own, which a hook or an entry point registers."""

import inspect
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, get_args

from ..core.attempt import Answer
from ..core.benchmark import Benchmark, BenchmarkFactory
from ..core.errors import InfrastructureError, InputError, suggest
from ..core.hashing import digest
from ..core.task import Kind, Task
from ..core.workspace import Workspace
from ..host.text import source_digest
from ..sandbox.runtime import Runtime
from ..sandbox.workspace import SandboxedWorkspace

#: In an answer's details: ``extract`` broke on the reply, which is kept whole.
UNEXTRACTED = "unextracted"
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


def checked(kind: object) -> tuple[str, BenchmarkFactory]:
    """Its name and its factory, once it is clear that it can be run."""
    if not (inspect.isclass(kind) and issubclass(kind, Benchmark)):
        raise InputError(f"{kind!r} is registered as a benchmark, but is not a subclass of Benchmark. Give the class.")
    title, name = f"The benchmark {kind.__qualname__}", getattr(kind, "name", None)
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f"{title} needs a `name` of lower-case letters, digits, - and _, not {name!r}.")
    if missing := [method for method in ("tasks", "grade") if getattr(kind, method) is getattr(Benchmark, method)]:
        raise InputError(f"{title} needs the method {missing[0]}(). Define it.")
    return name, partial(Own, kind)


class Own(Benchmark):
    """Uses only the public members of a user's class, so any other name, such as ``samples``, is the user's to take.

    The class is instantiated when its tasks are first needed, and so never in a run of another benchmark.
    """

    _theirs: Benchmark

    def __init__(self, kind: type[Benchmark], path: Path | None) -> None:
        self.name, self.path, self._kind = kind.name, path, kind
        self._tasks: list[Task] = []
        #: By task, what ``prepare`` put in the answer file.
        self._given: dict[str, str | None] = {}

    def tasks(self) -> Sequence[Task]:
        if not self._tasks:
            title = f"The benchmark {self._kind.__qualname__}"
            try:
                with self._calling("tasks"):
                    self._theirs = _instance(self._kind, self.path)
                    found = list(self._theirs.tasks())
            except (InputError, InfrastructureError):
                raise
            except Exception as error:
                hint = f"\nIf it reads self.path, run it as --agentbench={self.name}:PATH." * (self.path is None)
                raise InputError(f"{title} failed to read its tasks: {type(error).__name__}: {error}{hint}") from error
            for setting in ("metric", "passing_score", "answer_file", "requirements", "version"):
                setattr(self, setting, getattr(self._theirs, setting))
            _check_settings(self, title)
            self._tasks = _valid(found, title)
        return self._tasks

    def prepare(self, task: Task, workspace: Workspace) -> None:
        try:
            with self._calling("prepare"):
                self._theirs.prepare(task, workspace)
        except AssertionError as error:  # During grading, it would pass for a wrong answer.
            raise InfrastructureError(f"{self.name}: prepare() failed: {error}") from error

    def workspace(self, task: Task, runtime: Runtime) -> SandboxedWorkspace:
        workspace = super().workspace(task, runtime)
        with suppress(OSError):
            self._given[task.id] = workspace._handle.collect(self.answer_file)
        return workspace

    def read_answer(self, task: Task, returned: object, left: str | None) -> Answer:
        if left == self._given.get(task.id):  # An untouched stub is no answer, and must not hide the reply.
            left = None
        if task.kind == "diagnosis" and isinstance(returned, Mapping):
            with suppress(TypeError, ValueError):
                returned = left = json.dumps(dict(returned), indent=2)
        try:
            return super().read_answer(task, returned, left)
        except AssertionError as error:
            return Answer(str(returned), failure=f"the reply holds no answer: {error}")
        except Exception:  # Not the agent's fault. The reply is stored, and grading raises this again.
            return Answer(str(returned), str(returned), _details={UNEXTRACTED: True})

    def extract(self, task: Task, reply: str) -> str | None:
        with self._calling("extract"):
            return self._text("extract", self._theirs.extract(task, reply)) if reply.strip() else None

    def reference(self, task: Task) -> str | None:
        with self._calling("reference"):
            reference = self._theirs.reference(task)
        return self._text("reference", reference.solution if isinstance(reference, Answer) else reference)

    def grade(self, task: Task, solution: str, workspace: Workspace) -> float:
        with self._calling("grade"):
            return self._theirs.grade(task, solution, workspace)

    def grading(self, timeout: float | None) -> dict[str, Any]:
        names = [name for name in ("prepare", "extract", "grade") if getattr(self._kind, name) != vars(Benchmark)[name]]
        sources = digest([source_digest(getattr(self._theirs, name)) for name in names], float(self.passing_score))
        limit = {"timeout": timeout} if timeout else {}
        return {"grader": f"{self.version} {sources}", "libraries": digest(list(self.requirements)), **limit}

    @contextmanager
    def _calling(self, method: str) -> Iterator[None]:
        """Turn pytest's outcomes and an exit into ordinary exceptions. They would pass every ``except Exception``."""
        try:
            yield
        except (Exception, KeyboardInterrupt):
            raise
        except BaseException as error:
            if type(error).__name__ == "Failed":  # From pytest.fail or pytest.raises.
                raise AssertionError(str(error)) from None
            raise InfrastructureError(f"{self.name}: {method}() raised {type(error).__name__}: {error}") from error

    def _text(self, method: str, value: object) -> str | None:
        if not isinstance(value, str | None):
            raise InfrastructureError(f"{self.name}: {method}() must return text or None, not {type(value).__name__}.")
        return value


def _instance(kind: type[Benchmark], path: Path | None) -> Benchmark:
    """It has ``self.path`` whether or not its ``__init__`` takes one, or calls ours."""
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
    if not (isinstance(least, int | float) and 0 <= least <= 1):
        raise InputError(f"{title} must have a `passing_score` from 0 to 1, not {least!r}.")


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
