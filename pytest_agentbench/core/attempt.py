"""What an attempt at a task produces: an answer, a grade and a status."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

from typing_extensions import TypedDict

from .usage import Usage

Status = Literal["passed", "failed", "error", "excluded", "unrun"]
STATUSES: tuple[Status, ...] = get_args(Status)
#: What happened in an attempt that failed. docs/runs.md explains each. An earlier release's failure is ``unrecorded``.
FailureCause = Literal[
    "wrong_result",
    "failed_import",
    "invalid_answer",
    "no_answer",
    "refusal",
    "timeout",
    "limit",
    "exception",
    "leakage",
    "unrecorded",
]
FAILURE_CAUSES: tuple[FailureCause, ...] = get_args(FailureCause)
#: How the explanation of an attempt begins if its trajectory shows that the agent knew the task.
FLAGGED = "flagged for leakage"

#: The record of one try, whose ``messages`` are in the Chat Completions style.
Trajectory = dict[str, Any]


class Slot(NamedTuple):
    """Identifies an attempt by the benchmark's name, the task's id and a number from 1."""

    benchmark: str
    task: str
    number: int


class HiddenSecret(TypedDict):
    """What stood in one place of an answer before it was stored."""

    #: The variable or the setting that held the value.
    name: str
    #: Enough of a hash to tell the value from another, and too little to find it.
    check: str
    #: Whether the answer's grade could depend on the value.
    needed: bool


class Leak(TypedDict):
    """A sign in a trajectory that the agent knew the task, or looked it up."""

    scope: str
    rule: str
    match: str
    snippet: str


@dataclass(frozen=True)
class Answer:
    """What the agent produced."""

    #: The agent's whole reply.
    text: str = ""
    #: What gets graded: the file that the agent left, or the part taken from its reply.
    solution: str = ""
    #: Why it is not graded: the agent raised, timed out or answered nothing, or the answer is invalid or flagged.
    failure: str | None = None
    #: The benchmark's own record of the answer, such as a conversation, as JSON data.
    details: dict[str, Any] = field(default_factory=dict, repr=False)
    #: In a stored answer, one entry for each ``[secret]`` in the fields above. None stands for that word itself.
    secrets: list[HiddenSecret | None] = field(default_factory=list, repr=False)
    #: The limit or the crash that ended the agent's work, if what it had done by then is graded.
    limit: str | None = field(default=None, kw_only=True)
    #: The kind of ``failure`` or ``limit``. A failure that names none is an ``invalid_answer``.
    cause: FailureCause | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Grade:
    #: The benchmark's primary metric, from 0 to 1.
    score: float
    #: The benchmark's own record of the grading, as JSON data.
    details: dict[str, Any] = field(default_factory=dict)
    #: What to tell the user if the score is too low. It is stored as part of the attempt's explanation.
    explanation: str = ""
    #: What went wrong, if the score is too low. It is stored as the attempt's cause.
    cause: FailureCause = "wrong_result"


@dataclass(frozen=True)
class Attempt:
    """How an attempt ended."""

    slot: Slot
    status: Status
    #: Only a passed or a failed attempt has a score.
    score: float | None = None
    #: Why it did not pass, or the limit at which it did: one line, then the evidence.
    explanation: str = ""
    grade: Grade | None = None
    seconds: float = 0.0
    #: What the agent used over all its tries, or None if it reported no model call.
    usage: Usage | None = None
    #: How many invalid or flagged answers were set aside before this one.
    retries: int = 0
    #: False if the agent raised, timed out, or gave nothing that could be graded.
    answered: bool = True
    #: The groups that its task counts in, such as its language.
    facets: dict[str, list[str]] = field(default_factory=dict)
    #: Only a failed or an excluded attempt has a cause, and none that an earlier release stored.
    cause: FailureCause | None = None

    @property
    def cost(self) -> float | None:
        return self.usage.cost if self.usage else None

    @property
    def reason(self) -> str:
        return self.explanation.partition("\n")[0]

    @property
    def final(self) -> bool:
        """Whether a resumed run keeps this attempt rather than running it again."""
        return self.status not in ("error", "unrun")

    @property
    def overruled(self) -> bool:
        """Whether the user's own test failed it after grading, so that its grade counts for nothing."""
        return bool(self.grade and self.score is not None and self.score < self.grade.score)

    def counted(self) -> "Attempt":
        """Turn an excluded attempt into the failure that it is, given that its task is in the score."""
        explanation = f"failed, and counted because another attempt at the task counts\n\n{self.explanation}"
        return replace(self, status="failed", score=self.grade.score if self.grade else 0.0, explanation=explanation)
