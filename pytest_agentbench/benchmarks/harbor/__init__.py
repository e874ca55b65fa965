"""Tasks in Harbor's format, such as Terminal-Bench 2: the answer is the state in which the agent leaves a container."""

from ..listing import built_in

LISTINGS = [built_in(__name__, "Harbor", "harbor", "bench_workspace", is_default=False)]
