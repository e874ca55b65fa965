"""Gathers all that is stored of one attempt, in the order in which to read it."""

from dataclasses import dataclass
from itertools import takewhile

from ..core.attempt import Attempt
from ..core.benchmark import Benchmark
from ..core.errors import InputError
from ..core.exhibits import Checklist, Conversation, Excerpt, Exhibit, Text
from ..core.usage import AGENT, dollars, total
from ..host.text import count
from ..results.store import StoredRun
from .turns import ShownConversation, turns

Part = Text | Checklist | Excerpt | ShownConversation


@dataclass(frozen=True)
class Evidence:
    #: Short phrases, such as its time and cost.
    facts: list[str]
    prompt: ShownConversation | None
    parts: list[Part]


def evidence(run: StoredRun, benchmark: Benchmark, attempt: Attempt) -> Evidence:
    """Gather the evidence of an attempt. If a file is damaged, a notice takes the place of the part that it held."""
    exhibits: list[Exhibit] = []
    notices: list[Part] = []
    solution, limit, said = "", None, []
    try:
        if answer := run.answer(attempt.slot):
            solution, limit = answer.solution, answer.limit
            exhibits = benchmark.exhibits(attempt, answer)
    except Exception as error:  # A user's own benchmark may raise anything.
        notices.append(Text("The answer cannot be shown", f"{type(error).__name__}: {error}"))
    try:
        messages = (run.trajectory(attempt.slot) or {}).get("messages")
        said = turns(messages if isinstance(messages, list) else [])
    except InputError as error:
        notices.append(Text("The trajectory cannot be shown", str(error)))

    parts = [
        ShownConversation(each.title, turns(each.messages)) if isinstance(each, Conversation) else each
        for each in exhibits
    ]
    failed_check = any(not check.passed for each in parts if isinstance(each, Checklist) for check in each.checks)
    if attempt.explanation and (limit or not (attempt.status == "failed" and failed_check)):
        parts.insert(0, Text("What happened", attempt.explanation))
    opening = list(takewhile(lambda turn: turn.kind == "request", said))
    rest = said[len(opening) :]
    if [turn.text.strip() for turn in rest] not in ([], [solution.strip()]):
        parts.append(ShownConversation("Trajectory", rest))
    return Evidence(_facts(run, attempt), ShownConversation("Prompt", opening) if opening else None, [*notices, *parts])


def _facts(run: StoredRun, attempt: Attempt) -> list[str]:
    facts = [] if attempt.status == "unrun" else [f"{attempt.seconds:,.1f} s"]
    calls = run.calls(attempt.slot)
    for role in sorted({call.role for call in calls}, key=lambda role: (role != AGENT, role)):
        usage = total(calls, role)
        cost = "cost unknown" if usage.cost is None else dollars(usage.cost)
        tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
        facts.append(f"{role}: {cost} for {count(usage.calls, 'model call')}, {tokens}")
    if attempt.retries:
        facts.append(f"{count(attempt.retries, 'earlier answer')} set aside")
    return facts
