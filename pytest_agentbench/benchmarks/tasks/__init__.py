"""The user's own tasks: change a repository so that hidden tests pass."""

from functools import partial

from .benchmark import Tasks

BENCHMARKS = {name: partial(Tasks, name) for name in ("tasks", "tasks-samples")}
