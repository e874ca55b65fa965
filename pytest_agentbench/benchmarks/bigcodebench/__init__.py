"""BigCodeBench: write one Python function that hidden unit tests accept (Zhuo et al., arXiv 2406.15877)."""

from ..listing import built_in
from .dataset import VARIANTS

LISTINGS = [
    built_in(__name__, "BigCodeBench", name, "library_venv", is_default=variant.split == "instruct")
    for name, variant in VARIANTS.items()
]
