"""The one interface through which a worker calls the coordinator, with or without xdist.

Under xdist, the arguments and the results cross processes as JSON, and are validated by these signatures.
"""

from dataclasses import dataclass, field
from typing import Any, Protocol

from ..core.attempt import Answer, Attempt, Slot
from ..core.usage import Call
from ..models.journal import JournalEntry
from ..models.meter import Charge, Spending
from ..results.agent_record import Findings
from ..results.manifest import Manifest
from ..results.store import StoredTry
from .plan import Outline


@dataclass(frozen=True)
class EarlierWork:
    """What earlier commands left of an attempt, and whether its agent may be called now."""

    attempt: Attempt | None = None
    answer: Answer | None = None
    retries: int = 0
    #: The calls that the agent has made for it.
    calls: list[Call] = field(default_factory=list)
    replies: list[JournalEntry] = field(default_factory=list)
    #: Why no model may be called.
    refusal: str | None = None
    #: Why no agent is needed, not even one that calls no model.
    needless: str | None = None


class Coordination(Spending, Protocol):
    """A method raises ``InputError`` for a usage mistake, and ``InfrastructureError`` if the run cannot be stored."""

    # Before the attempts

    def invocation(self) -> str:
        """Return an id that all workers of this command share."""

    def say(self, line: str) -> None:
        """Show the user a line, unless another worker has shown the same."""

    def report_mistake(self, message: str) -> None:
        """End the run as a usage mistake."""

    def slow_tasks(self, benchmarks: list[str]) -> dict[str, dict[str, float]]:
        """Return the seconds that slow tasks took when they last ran, by benchmark and task."""

    def recorded_inputs(self) -> list[str]:
        """Name what the agent read in the run that is to be resumed, and in a baseline that it may be added to."""

    def baseline_inputs(self) -> list[str]:
        """Name what the agent of the gate's baseline read and did not write."""

    def preview(self, outline: Outline, notes: list[str]) -> None:
        """Build the header of a command that makes no attempt, such as ``--collect-only``."""

    def check(self, manifest: Manifest) -> None:
        """Refuse a run that could not be resumed, without touching it."""

    def start(self, manifest: Manifest, slots: dict[str, Slot], outline: Outline, header: list[str]) -> None:
        """Open or resume the run. ``slots`` has the attempt that each test stands for."""

    def has_started(self) -> bool: ...

    def join(self, manifest: Manifest) -> None:
        """Count a further worker of the run, unless it has another agent, other data or another grader."""

    def seed(self) -> str | None:
        """Return the seed of the order of the tasks, once a run that may stop early has started."""

    # During an attempt

    def recall(self, slot: Slot, answer_file: str) -> EarlierWork | None:
        """Return what earlier commands left of an attempt. None stands for nothing, and no refusal."""

    def charge(self, slot: Slot, charge: Charge) -> str | None:
        """Store a model call and add it to the spend. If that overdraws the budget, say so."""

    def delete_reply(self, slot: Slot, request: str) -> None:
        """Take the last reply to a request out of the attempt's journal."""

    def note_findings(self, findings: Findings, answered: bool) -> str | None:
        """Record what a try showed of the agent. If that makes it another agent, refuse the run and say why."""

    def save_try(self, slot: Slot, stored: StoredTry) -> None:
        """Store one call of the agent."""

    def save_attempt(self, attempt: Attempt, files: dict[str, Any]) -> bool:
        """Store how an attempt ended. Return True if it was to be excluded, but counts because its task does."""
