"""Making an answer of what an agent returned and what it left in its workspace."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from ..core.attempt import Answer
from ..core.benchmark import Benchmark
from ..core.task import Task
from ..sandbox.workspace import WorkspaceHandle
from .abilities import CollectsAnswers, ability
from .guard import guarded, text_from

# This key in an answer's details says that ``extract`` broke on the reply, which is kept whole.
_UNEXTRACTED = "unextracted"


def collect_answer(benchmark: Benchmark, task: Task, returned: object, handle: WorkspaceHandle | None) -> Answer:
    if collector := ability(benchmark, CollectsAnswers):
        return collector.collect_answer(task, returned, handle)
    return file_or_reply(benchmark, task, returned, handle)


def file_or_reply(benchmark: Benchmark, task: Task, returned: object, handle: WorkspaceHandle | None) -> Answer:
    """Take the benchmark's ``answer_file`` if the agent left one, and else what ``extract`` finds in the reply."""
    return with_answer_file(partial(_read, benchmark, task), benchmark.answer_file, returned, handle)


def with_answer_file(
    read: Callable[[object, str | None], Answer], name: str, returned: object, handle: WorkspaceHandle | None
) -> Answer:
    """Pass ``read`` what the agent returned and the text of the file that it left, unless that file is refused."""
    try:
        left = handle.collect(name) if handle else None
    except OSError as error:
        return Answer(returned if isinstance(returned, str) else "", failure=f"{name} was refused: {error.strerror}")
    return read(returned, left)


def solution_of(benchmark: Benchmark, task: Task, answer: Answer) -> str:
    """Return what gets graded. If ``extract`` broke on the reply, it runs again, since it may have been repaired."""
    return _extract(benchmark, task, answer.text) if answer.details.get(_UNEXTRACTED) else answer.solution


def _read(benchmark: Benchmark, task: Task, returned: object, left: str | None) -> Answer:
    if task.kind == "diagnosis" and isinstance(returned, Mapping):
        with suppress(TypeError, ValueError):
            returned = left = json.dumps(dict(returned), indent=2)
    reply = returned if isinstance(returned, str) else ""
    if left is not None and left.strip():
        return Answer(reply, left)
    if not isinstance(returned, str | None):
        failure = f"the agent returned {type(returned).__name__}, where a {task.kind} task takes text or None"
        return Answer(repr(returned), failure=failure)
    try:
        return Answer(reply, _extract(benchmark, task, reply))
    except AssertionError as error:
        return Answer(reply, failure=f"the reply holds no answer: {error}", cause="no_answer")
    except Exception:  # This is not the agent's fault. The reply is stored, and grading raises the error again.
        return Answer(reply, reply, details={_UNEXTRACTED: True})


def _extract(benchmark: Benchmark, task: Task, reply: str) -> str:
    if not reply.strip():
        return ""
    with guarded(benchmark, "extract"):
        return text_from(benchmark, "extract", benchmark.extract(task, reply)) or ""
