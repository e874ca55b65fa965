"""DistDebug-Bench: name the code that caused an incident in a distributed system (Jiang et al., NeurIPS 2026)."""

from functools import partial

from ..listing import Listing
from .benchmark import FAMILY, SUBSETS, DistDebug

LISTINGS = [
    Listing(
        name,
        partial(DistDebug, name),
        FAMILY,
        is_default=subset != "lite",
        is_samples=subset == "samples",
        suite=f"{__name__}.suite",
        workspace_fixture="repo_snapshot",
    )
    for name, subset in SUBSETS.items()
]
