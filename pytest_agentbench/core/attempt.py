"""What an attempt at a task produces: an answer, a grade and a status."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from ..host.secrets import conceal, redact, restore
from .usage import Usage

if TYPE_CHECKING:
    from .benchmark import Context

Status = Literal["passed", "failed", "error", "excluded", "unrun"]
STATUSES: tuple[Status, ...] = get_args(Status)
#: How the explanation of an attempt begins if its trajectory shows that the agent knew the task.
FLAGGED = "flagged for leakage"


class Slot(NamedTuple):
    """Which attempt: the benchmark's name, the task's id and a number from 1."""

    benchmark: str
    task: str
    number: int


@dataclass(frozen=True)
class Grade:
    #: The benchmark's primary metric, from 0 to 1.
    score: float
    #: The benchmark's own record of the grading, as JSON data.
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    """What the agent produced."""

    #: Its reply, whole.
    text: str = ""
    #: What gets graded: the file it left, or the part taken from its reply.
    solution: str = ""
    #: Why it is not graded: the agent raised, timed out or answered nothing, or the answer is invalid or flagged.
    failure: str | None = None
    # The benchmark's own record of it, such as a conversation, as JSON data. It is stored with the answer.
    _details: dict[str, Any] = field(default_factory=dict, repr=False)
    # What was hidden in a stored answer.
    _secrets: list[Any] = field(default_factory=list, repr=False)
    # Reads the trajectory that was stored with it, if it is replayed.
    _trajectory: Callable[[], dict[str, Any] | None] = field(default=lambda: None, repr=False, compare=False)
    # How an assertion, which is handed only the answer, reports to the attempt.
    _on_grade: Callable[[Grade], None] = field(default=lambda grade: None, repr=False, compare=False)
    _context: "Context | None" = field(default=None, repr=False, compare=False)

    def _to_json(self) -> dict[str, Any]:
        data = {"text": self.text, "solution": self.solution, "failure": self.failure, "details": self._details}
        return {**data, "secrets": self._secrets} if self._secrets else data

    def _concealed(self, public: Callable[[str], bool]) -> "Answer":
        (text, solution, details), marks = conceal((self.text, self.solution, self._details), public)
        return Answer(text, solution, redact(self.failure), details, marks)

    def _restored(self) -> "Answer":
        if self.failure or not self._secrets:
            return self
        text, solution, details = restore((self.text, self.solution, self._details), self._secrets)
        return replace(self, text=text, solution=solution, _details=details, _secrets=[])

    @classmethod
    def _from_json(cls, data: dict[str, Any]) -> "Answer":
        return cls(data["text"], data["solution"], data["failure"], data["details"], data.get("secrets", []))


@dataclass(frozen=True)
class Attempt:
    """How an attempt ended."""

    slot: Slot
    status: Status
    #: Set for ``passed`` and ``failed`` only.
    score: float | None = None
    #: Why it did not pass: one line, then the evidence.
    explanation: str = ""
    grade: Grade | None = None
    seconds: float = 0.0
    #: The agent's, over all its tries; None if it reported no model call.
    usage: Usage | None = None
    #: How many invalid or flagged answers were set aside before this one.
    retries: int = 0
    #: False if the agent raised, timed out, or gave nothing that could be graded.
    answered: bool = True
    #: The groups that its task counts in, such as its language.
    facets: dict[str, list[str]] = field(default_factory=dict)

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

    def to_json(self) -> dict[str, Any]:
        data = {**self.slot._asdict(), **vars(self), "cost": self.cost}
        del data["slot"]
        return data | {name: dict(vars(data[name])) for name in ("grade", "usage") if data[name]}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Attempt":
        if data["status"] not in STATUSES:
            raise ValueError(f"unknown status {data['status']!r}")
        return cls(
            slot=Slot(data["benchmark"], data["task"], data["number"]),
            status=data["status"],
            score=data["score"],
            explanation=data["explanation"],
            grade=Grade(**data["grade"]) if data["grade"] else None,
            seconds=data["seconds"],
            usage=Usage(**data["usage"]) if data["usage"] else None,
            retries=data["retries"],
            answered=data["answered"],
            facets=data.get("facets", {}),
        )
