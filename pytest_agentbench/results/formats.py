"""The files of one attempt, as they are stored. ``docs/reference.md`` describes them for users."""

from typing import Any

from typing_extensions import NotRequired, TypedDict

from ..core.attempt import Answer, Attempt, FailureCause, Grade, HiddenSecret, Slot, Status
from ..core.usage import Usage
from ..host.validation import validated


class _AnswerFile(TypedDict):
    text: str
    solution: str
    failure: str | None
    details: dict[str, Any]
    secrets: NotRequired[list[HiddenSecret | None]]
    limit: NotRequired[str | None]
    cause: NotRequired[FailureCause | None]


class _AttemptFile(TypedDict):
    benchmark: str
    task: str
    number: int
    status: Status
    score: float | None
    explanation: str
    grade: Grade | None
    seconds: float
    usage: Usage | None
    retries: int
    answered: bool
    facets: NotRequired[dict[str, list[str]]]
    cause: NotRequired[FailureCause | None]


def answer_from_json(data: object) -> Answer:
    return own_answer_from_json(validated(_AnswerFile, data))


def own_answer_from_json(fields: _AnswerFile) -> Answer:
    if fields["failure"]:
        fields.setdefault("cause", "unrecorded")
    return Answer(**fields)


def answer_to_json(answer: Answer) -> dict[str, Any]:
    return {key: value for key, value in vars(answer).items() if key not in ("secrets", "limit", "cause") or value}


def attempt_from_json(data: object) -> Attempt:
    fields: dict[str, Any] = {**validated(_AttemptFile, data)}
    return Attempt(Slot(*map(fields.pop, Slot._fields)), **fields)


def attempt_to_json(attempt: Attempt) -> dict[str, Any]:
    """Flatten an attempt. Its ``cost`` is repeated for readers, and its grade's explanation is in its own."""
    data = {**attempt.slot._asdict(), **vars(attempt), "cost": attempt.cost}
    del data["slot"]
    data["grade"] = {"score": attempt.grade.score, "details": attempt.grade.details} if attempt.grade else None
    data["usage"] = vars(attempt.usage) if attempt.usage else None
    return data
