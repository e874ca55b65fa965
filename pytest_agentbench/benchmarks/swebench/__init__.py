"""SWE-bench: resolve a real issue so that its hidden tests pass (Jimenez et al., arXiv 2310.06770)."""

from dataclasses import replace
from typing import NamedTuple

from ..listing import Listing, built_in


class Variant(NamedTuple):
    #: The dataset's name on Hugging Face.
    repository: str
    size: int


VARIANTS = {
    "swebench-verified": Variant("SWE-bench/SWE-bench_Verified", 500),
    "swebench-lite": Variant("SWE-bench/SWE-bench_Lite", 300),
}
LISTINGS = [
    replace(built_in(__name__, "SWEBench", name, "bench_workspace", is_default=name in VARIANTS), suite=Listing.suite)
    for name in ("swebench", *VARIANTS)
]
