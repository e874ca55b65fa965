"""Where an attempt's status is decided.

A broken harness is never a wrong answer, nor a right one. And whether an attempt counts never depends on whether it
would have passed.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from ..core.attempt import Answer, FailureCause, Grade, Status
from ..core.errors import AttemptFailed, Unrun
from .tracebacks import describe

_NEVER_ASKED = "The test never called bench_agent.solve(bench_task, workspace), so it says nothing of the agent."
#: A short reply without code, in which a model declines the task. Providers mark only their own filters' refusals.
#: The words must begin the reply, or follow an apology or a reason in plain prose.
_DECLINES = re.compile(
    r"(?=[^`]{0,600}\Z)\s*"
    r"(?:[A-Z][\w\s,.!'\u2019\u2014-]{0,80}?(?:[.!,]\s+|\u2014\s*|\s(?:but|so|and|afraid)\s))?"
    r"I(?: can(?:no|.)t| won.t| will not|(?: am|.m) (?:unable|not able) to) "
    r"(?:help(?! (?:but|thinking|noticing|wondering|feeling)\b)|assist|comply|fulfil|provide|do that)"
)


@dataclass(frozen=True)
class History:
    """What happened in an attempt."""

    #: Whether the test called ``solve``.
    asked: bool = False
    #: What kept the agent from being heard, such as an outage. It counts even if the test catches it.
    cut_short: BaseException | None = None
    answer: Answer | None = None
    grade: Grade | None = None
    #: What the test or its fixtures raised. A skip arrives as ``Unrun``, and ``pytest.fail`` as ``AssertionError``.
    raised: BaseException | None = None
    in_setup: bool = False
    #: Why the task's reference solution fails here, or else why it could not be checked.
    reference_fault: str | None = None
    reference_trouble: str | None = None


class Settlement(NamedTuple):
    status: Status
    score: float | None = None
    explanation: str = ""
    #: Whether the failure may be the task's own, which a check of its reference solution would show.
    check_reference: bool = False
    cause: FailureCause | None = None


def settle(history: History) -> Settlement:
    error = history.cut_short or history.raised
    if history.asked and history.answer and history.answer.failure:
        error = AttemptFailed(history.answer.failure)

    if isinstance(error, Unrun):
        return Settlement("unrun", explanation=str(error))
    if error and (history.in_setup or not isinstance(error, AssertionError)):
        return Settlement("error", explanation=describe(error))
    if not history.asked:
        return Settlement("error", explanation=f"{_NEVER_ASKED}\n\n{describe(error)}" if error else _NEVER_ASKED)
    if error is None:
        return Settlement("passed", history.grade.score if history.grade else 1.0, _explained(history, ""))
    if not isinstance(error, AttemptFailed):  # The test's own assert overrules any grade.
        return Settlement("failed", 0.0, _explained(history, describe(error)), cause="wrong_result")
    if history.reference_fault:
        reason = f"the reference solution fails here too: {history.reference_fault}"
        return Settlement("excluded", explanation=f"{reason}\n\n{describe(error)}", cause=_cause(history))

    explanation = _explained(history, describe(error))
    if history.reference_trouble:  # An error here would take failures out of the score, and never a pass.
        explanation += f"\n\nThe reference solution could not be checked: {history.reference_trouble}"
    score = history.grade.score if history.grade else 0.0
    return Settlement("failed", score, explanation, check_reference=True, cause=_cause(history))


def _explained(history: History, explanation: str) -> str:
    """Begin the explanation with what cut the agent's work short, if anything did."""
    if not (history.answer and history.answer.limit):
        return explanation
    ending, _, evidence = history.answer.limit.partition("\n")
    return "\n\n".join(filter(None, [f"{ending}, and what it had done was graded", evidence.strip(), explanation]))


def _cause(history: History) -> FailureCause:
    """Take the cause from the first step that went wrong: the agent's try, or else the grading."""
    answer = history.answer or Answer()
    cause = history.grade.cause if history.grade else "wrong_result"
    if answer.failure or answer.limit:
        cause = answer.cause or "invalid_answer"
    only_replied = answer.solution.strip() in ("", answer.text.strip())
    if cause in ("wrong_result", "invalid_answer", "no_answer") and only_replied and _DECLINES.match(answer.text):
        return "refusal"
    return cause
