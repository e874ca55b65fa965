"""The evidence of an attempt, as plain text in forms that a report can draw without knowing the benchmark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .transcript import Message


@dataclass(frozen=True)
class Text:
    title: str
    text: str
    #: The language to highlight the text as, by its name in Pygments.
    language: str | None = None


@dataclass(frozen=True)
class Check:
    passed: bool
    label: str
    detail: str = ""


@dataclass(frozen=True)
class Checklist:
    title: str
    checks: Sequence[Check]


@dataclass(frozen=True)
class Conversation:
    title: str
    messages: Sequence[Message]


@dataclass(frozen=True)
class Mark:
    """The lines from ``first`` to ``last``, both included."""

    #: This is true for the task's own label, and false for the agent's prediction.
    labelled: bool
    first: int
    last: int


@dataclass(frozen=True)
class Excerpt:
    """Some lines of a file, with ranges drawn on them."""

    title: str
    #: The text of each line by its number. The numbers may have gaps.
    lines: Mapping[int, str]
    marks: Sequence[Mark]
    language: str | None = None


Exhibit = Text | Checklist | Conversation | Excerpt


@dataclass(frozen=True)
class Standing:
    name: str
    score: float
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Leaderboard:
    """Published scores in a benchmark's own metric, to give a run's score a scale."""

    standings: Sequence[Standing]
    #: Whose figures they are, and how they were measured.
    credit: str
