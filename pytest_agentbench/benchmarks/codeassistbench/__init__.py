"""CodeAssistBench: answer a GitHub issue in a conversation with its author (Kim et al., NeurIPS 2025)."""

from functools import partial

from ..listing import Listing
from .benchmark import FAMILY, SAMPLES, CodeAssistBench
from .staging import RELEASES

LISTINGS = [
    Listing(
        name,
        partial(CodeAssistBench, name),
        FAMILY,
        is_default=name in (FAMILY, SAMPLES),
        is_samples=name == SAMPLES,
        suite=f"{__name__}.suite",
        workspace_fixture="repo_snapshot",
    )
    for name in [*RELEASES, SAMPLES]
]
