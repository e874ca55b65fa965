"""DistDebug-Bench: name the code that caused an incident in a distributed system (Jiang et al., NeurIPS 2026)."""

from functools import partial

from .benchmark import SUBSETS, DistDebug

BENCHMARKS = {name: partial(DistDebug, name) for name in SUBSETS}
