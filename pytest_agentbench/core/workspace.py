"""Where an agent works."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class CommandResult:
    #: Standard output and standard error, interleaved.
    output: str
    #: As a shell gives it: 128 plus the signal's number if the command was killed.
    exit_code: int
    timed_out: bool


class Workspace(Protocol):
    """A private, sandboxed folder that lasts for one attempt."""

    @property
    def path(self) -> Path:
        """A folder on this machine that holds the workspace, for an agent's own tools. It is made on first use.

        Edits there are seen by ``run`` and count towards the answer, and the reverse. No sandbox confines what the
        agent itself runs there.
        """

    def run(
        self,
        command: str,
        *,
        timeout: float = 60,
        cwd: str | os.PathLike[str] = ".",
        env: Mapping[str, str] | None = None,
        stdin: str = "",
    ) -> CommandResult:
        """Run a shell command. Files outlast it; processes do so only in a task's own image."""

    def read(self, path: str | os.PathLike[str]) -> str:
        """Return the text of a file in the workspace."""

    def write(self, path: str | os.PathLike[str], text: str) -> None:
        """Create or replace a file in the workspace, with any folders it needs."""

    def record(
        self,
        response: object = None,
        *,
        messages: Sequence[object] | None = None,
        model: str | None = None,
        cost: float | None = None,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cached_tokens: int | None = None,
        reasoning_tokens: int | None = None,
    ) -> None:
        """Report a call of the agent's own model client, for the trajectory and the budget.

        ``response`` is the OpenAI or Anthropic SDK's, and ``messages`` what was sent. The other arguments
        replace or stand in for what the response says. Raises once a budget is spent. With no arguments,
        it only checks that.
        """
