"""DistDebug-Bench: name the code that caused an incident in a distributed system (Jiang et al., NeurIPS 2026)."""

from ..listing import built_in

SUBSETS = {"distdebug": "all", "distdebug-lite": "lite", "distdebug-samples": "samples"}
LISTINGS = [
    built_in(__name__, "DistDebug", name, "repo_snapshot", is_default=subset != "lite")
    for name, subset in SUBSETS.items()
]
