"""BigCodeBench: write one Python function that hidden unit tests accept (Zhuo et al., arXiv 2406.15877)."""

from functools import partial

from ..listing import Listing
from .benchmark import FAMILY, BigCodeBench
from .dataset import VARIANTS

LISTINGS = [
    Listing(
        variant.name,
        partial(BigCodeBench, variant),
        FAMILY,
        is_default=variant.split == "instruct",
        is_samples=variant.subset == "samples",
        suite=f"{__name__}.suite",
        workspace_fixture="library_venv",
    )
    for variant in VARIANTS
]
