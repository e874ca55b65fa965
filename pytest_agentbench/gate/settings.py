"""The gate's settings, for pytest's options and for ``agentbench compare`` alike."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, cast

from ..core.errors import InputError
from ..results.summary_format import GateSettingsRecord

#: The settings that take a number, each with its placeholder and help.
NUMBERS = {
    "margin": ("POINTS", "The drop in score that the gate must rule out to say ok. Default: 5."),
    "max_unpaired": ("SHARE", "The share of attempts that may lack a score or a pair. Default: 0.1."),
    "min_score": ("POINTS", "A score, out of 100, below which a benchmark has regressed."),
    "max_cost_growth": ("SHARE", "How much dearer an attempt may get: 0.25 allows a quarter more."),
}
STRICT = "Fail an inconclusive gate too."

_RANGES = {
    "margin": (100, "points from 0 to 100"),
    "max_unpaired": (1, "a share from 0 to 1 (0.1 is 10%)"),
    "min_score": (100, "points from 0 to 100"),
    # Anything higher was meant as a percentage, and would let every cost through.
    "max_cost_growth": (4, "a share from 0 to 4 (0.25 is 25% dearer)"),
}


@dataclass(frozen=True)
class GateSettings:
    #: The drop that must be ruled out, in points.
    margin: float = 5.0
    strict: bool = False
    max_unpaired: float = 0.1
    #: The lowest score that is allowed, in points.
    min_score: float | None = None
    #: How much dearer an attempt may get, as a share of its cost in the baseline.
    max_cost_growth: float | None = None

    def __post_init__(self) -> None:
        for name in NUMBERS:
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, _checked(name, value, name))

    @classmethod
    def parse(cls, texts: Mapping[str, str | None], *, strict: bool, source: Callable[[str], str]) -> "GateSettings":
        """Parse what the user wrote for each of ``NUMBERS``. ``source`` names a setting's option, for an error."""
        numbers = {name: _checked(name, text, source(name)) for name, text in texts.items() if text}
        return cls(strict=strict, **numbers)

    def to_json(self) -> GateSettingsRecord:
        return cast(GateSettingsRecord, asdict(self))


def _checked(name: str, value: Any, source: str) -> float:
    most, wanted = _RANGES[name]
    try:
        if 0 <= float(value) <= most:
            return float(value)
    except ValueError:
        pass
    raise InputError(f"{source} takes {wanted}, not {value!r}.")
