"""One line of ``agentbench doctor``."""

from typing import NamedTuple


class Finding(NamedTuple):
    fine: bool
    text: str
