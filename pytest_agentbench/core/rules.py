"""How the attempts at a benchmark are made."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rules:
    attempts: int = 1
    retries: int = 0
    #: The most seconds for any one command of the agent's.
    longest_command: float | None = None
    #: The most US dollars for each try.
    cost_limit: float | None = None
    #: Whether what an agent has left in its workspace is graded if it then meets a limit.
    grades_at_limit: bool = True
