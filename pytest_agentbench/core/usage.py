"""What model calls used and cost."""

from collections.abc import Iterable
from dataclasses import dataclass

#: The role of the model under test. A benchmark may have models in other roles, such as a judge.
AGENT = "agent"
#: Stands for the model of a call that an agent recorded without naming one.
UNNAMED_MODEL = "an unnamed model"


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    #: This includes the tokens that were read from the provider's cache or written to it.
    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    #: This includes the reasoning tokens.
    output_tokens: int = 0
    reasoning_tokens: int = 0
    #: The cost in US dollars, or None if the cost of any call is unknown.
    cost: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        counts = {name: value + getattr(other, name) for name, value in vars(self).items() if name != "cost"}
        cost = None if self.cost is None or other.cost is None else round(self.cost + other.cost, 10)
        return Usage(**counts, cost=cost)


@dataclass(frozen=True)
class Call:
    """One paid call of a model."""

    role: str
    model: str
    usage: Usage


def total(calls: Iterable[Call], role: str | None = None) -> Usage:
    return sum((call.usage for call in calls if role in (None, call.role)), Usage())


def dollars(cost: float) -> str:
    if 0 < cost < 0.00005:
        return "<$0.0001"
    return f"${cost:,.2f}" if cost >= 0.1 or not cost else f"${cost:.4f}"
