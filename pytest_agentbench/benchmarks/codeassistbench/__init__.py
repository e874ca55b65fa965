"""CodeAssistBench: answer a GitHub issue in a conversation with its author (Kim et al., NeurIPS 2025)."""

from ..listing import built_in
from .staging import RELEASES

SAMPLES = "codeassistbench-samples"
LISTINGS = [
    built_in(__name__, "CodeAssistBench", name, "repo_snapshot", is_default=name in ("codeassistbench", SAMPLES))
    for name in [*RELEASES, SAMPLES]
]
