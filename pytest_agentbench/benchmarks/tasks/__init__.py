"""The user's own tasks: change a repository so that hidden tests pass."""

from ..listing import built_in

SAMPLES = "tasks-samples"
LISTINGS = [
    built_in(__name__, "Tasks", name, "repo_snapshot", is_default=name == SAMPLES) for name in ("tasks", SAMPLES)
]
