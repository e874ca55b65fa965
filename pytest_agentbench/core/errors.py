"""Errors, sorted by whose fault they are."""

import difflib
from collections.abc import Iterable

from .attempt import FailureCause


class InputError(Exception):
    """The user's mistake. The message names the cause and the remedy."""


class InfrastructureError(Exception):
    """A fault of the harness or a provider. The attempt ends as ``error`` and stays out of the score."""


class AttemptFailed(AssertionError):
    """The agent's fault: it gave no answer, or a wrong one. The first line is the reason."""


class OverLimit(BaseException):
    """The agent reached a limit, and has failed. It is no ``Exception``, so its retry loop lets it through."""

    def __init__(self, message: str, cause: FailureCause = "limit") -> None:
        super().__init__(message)
        self.cause = cause


class WorkspaceDestroyed(OverLimit):
    """What ran in the workspace has made it unusable, as by stopping its container. That is no outage."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "exception")


class Unrun(BaseException):
    """The attempt cannot be made now, through nobody's fault: the budget is spent, or a replay has no answer."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Offer the nearest choice in a sentence that begins with a space. Return nothing if no choice is near."""
    nearest = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
