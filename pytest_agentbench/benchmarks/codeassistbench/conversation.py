"""The conversation between the agent, as the maintainer, and the simulated user."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ...core.attempt import Answer
from ...core.errors import InfrastructureError, OverLimit, Unrun
from ...core.task import Problem
from ...models.wire_formats.base import Json
from ...sandbox.runtime import Runtime
from .dataset import ChatTask
from .edits import Edits
from .issue import Issue
from .prompts import as_text
from .roles import Speaker, overflowed
from .user import SATISFIED, UNSATISFIED, respond
from .validation import untouched_fault, validate

ROUNDS = 10
USER, MAINTAINER = "user", "maintainer"


@dataclass
class Dialogue:
    """What is stored with an answer. The oracle's has no rounds and no status."""

    history: list[dict[str, str]] = field(default_factory=list)
    rounds: int | None = None
    status: str | None = None
    reason: str = ""
    edits: Edits = field(default_factory=Edits)
    #: The user's model, the most rounds that were allowed, and the user's usage, as far as they are known.
    user: str | None = None
    limit: int | None = None
    usage: dict[str, Any] | None = None

    def add(self, role: str, content: str) -> None:
        self.history.append({"role": role, "content": content})

    def answer(self, text: str, failure: str | None = None) -> Answer:
        return Answer(text, text, failure, {"dialogue": asdict(self)})

    @classmethod
    def of(cls, answer: Answer) -> "Dialogue":
        stored = answer.details.get("dialogue")
        return cls(**{**stored, "edits": Edits(**stored["edits"])}) if stored else cls()


def hold(task: ChatTask, turn: Callable[[Problem], Answer], user: Speaker, limit: int, runtime: Runtime) -> Answer:
    """Hold the conversation, and return the agent's last message with all that led to it."""
    issue, messages = task.issue, task.problem.messages
    dialogue = Dialogue(rounds=0, status=UNSATISFIED, user=user.role.identity, limit=limit)
    dialogue.add(USER, issue.question)
    latest = ""
    for number in range(1, limit + 1):
        try:
            reply = turn(Problem("chat", as_text(messages), [dict(message) for message in messages]))
        except OverLimit as error:
            if not (latest and overflowed(error)):
                raise
            dialogue.reason = "The conversation overflowed the agent's context."
            break
        if reply.failure or not reply.solution.strip():
            failure = reply.failure or "the agent answered nothing"
            answer = dialogue.answer(reply.text, f"in round {number}, {failure}" if latest else failure)
            return replace(answer, cause=reply.cause if reply.failure else "no_answer")
        latest, dialogue.rounds = reply.solution, number
        dialogue.add(MAINTAINER, latest)
        last = number == limit
        try:
            with user.dispensable() if last else nullcontext():
                docker, note = _try_edits(issue, dialogue, latest, runtime) if issue.dockerfile else (None, "")
                response = respond(user, issue, dialogue.history, docker, last=last)
        except (InfrastructureError, Unrun) as error:
            if overflowed(error):
                dialogue.reason = "The conversation overflowed the user's context."
            elif last:  # The verdict does not depend on this reply, so the conversation is kept.
                dialogue.status, dialogue.reason = None, f"The user did not reply to the last message: {error}"
            else:
                raise
            break
        dialogue.status, dialogue.reason, dialogue.usage = response.status, response.reason, asdict(user.usage)
        dialogue.add(USER, note + response.message)
        if response.status == SATISFIED:
            break
        messages += [{"role": "assistant", "content": latest}, dialogue.history[-1]]
    return dialogue.answer(latest)


def _try_edits(issue: Issue, dialogue: Dialogue, message: str, runtime: Runtime) -> tuple[Json | None, str]:
    """Try the agent's edits in Docker. Return what the user is shown, and what the agent is told.

    The agent gets no log: a build can reach the live issue, and the image's clone has the later commits.
    """
    before, dialogue.edits = dialogue.edits, dialogue.edits.after(message)
    if dialogue.edits == Edits():
        return None, ""
    result = validate(issue, dialogue.edits, runtime)
    outcome = result.outcome
    if not result.success and untouched_fault(issue, runtime):
        outcome += "; it also fails without the maintainer's edits"
    docker = {"outcome": outcome, "commands": result.test_commands, "logs": result.logs}
    return docker, f"[Tried in Docker: {outcome}]\n\n" if dialogue.edits != before else ""
