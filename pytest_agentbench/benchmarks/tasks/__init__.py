"""The user's own tasks: change a repository so that hidden tests pass."""

from functools import partial

from ..listing import Listing
from .benchmark import FAMILY, SAMPLES, Tasks

LISTINGS = [
    Listing(
        name,
        partial(Tasks, name),
        FAMILY,
        is_default=name == SAMPLES,
        is_samples=name == SAMPLES,
        suite=f"{__name__}.suite",
        workspace_fixture="repo_snapshot",
    )
    for name in (FAMILY, SAMPLES)
]
