"""The agent as a test sees it, and what may change without making it another one."""

from typing import Protocol

from .attempt import Answer
from .task import Task
from .workspace import Workspace

#: The settings that may change without making another agent.
CIRCUMSTANCES = {"pricing", "base_url", "api_key_env", "request_timeout", "max_retries", "timeout_seconds"}


class BenchAgent(Protocol):
    def solve(self, task: Task, workspace: Workspace) -> Answer:
        """Give the agent the task's problem, and store its answer before returning it.

        If the run already holds this attempt's answer, that is returned and the agent is not called.
        If the agent raises, times out or answers nothing, the test fails here.
        """
