"""Gathers all that is stored of one attempt, in the order in which to read it."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from ..benchmarks.assertion import ANSWER_HEADING
from ..core.attempt import Attempt
from ..core.benchmark import Benchmark
from ..core.errors import InputError
from ..core.exhibits import Checklist, Conversation, Excerpt, Exhibit, Text
from ..core.usage import AGENT, total
from ..host.text import count
from ..results.store import StoredRun
from .amounts import duration, price, tokens
from .turns import ShownConversation, turns

Part = Text | Checklist | Excerpt | ShownConversation
WHAT_HAPPENED = "What happened"
_LEFT_OUT = re.compile(r"\[\.\.\. [\d,]+ characters left out \.\.\.\]")


@dataclass(frozen=True)
class Evidence:
    #: Short phrases, such as its time and cost.
    facts: list[str]
    prompt: ShownConversation | None
    parts: list[Part]
    #: The answer as a text to compare with another. It may be one of the parts.
    answer: Text


def evidence(run: StoredRun, benchmark: Benchmark, attempt: Attempt) -> Evidence:
    """Gather the evidence of an attempt. If a file is damaged, a notice takes the place of the part that it held."""
    exhibits: list[Exhibit] = []
    notices: list[Part] = []
    solution, reply, limit, said = "", "", None, []
    try:
        if answer := run.answer(attempt.slot):
            solution, reply, limit = answer.solution, answer.text, answer.limit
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
        parts.insert(0, Text(WHAT_HAPPENED, _without_repeats(attempt.explanation, parts)))
    opening = list(takewhile(lambda turn: turn.kind == "request", said))
    rest = said[len(opening) :]
    if [turn.text.strip() for turn in rest] not in ([], [solution.strip()]):
        parts.append(ShownConversation("Trajectory", rest))
    prompt = ShownConversation("Prompt", opening) if opening else None
    return Evidence(_facts(run, attempt), prompt, [*notices, *parts], _answer(solution or reply, parts))


def _without_repeats(explanation: str, parts: Sequence[Part]) -> str:
    """Take out of an explanation what another part shows, such as the tests' output. Its first line stays."""
    reason, _, rest = explanation.partition("\n")
    texts = [part for part in parts if isinstance(part, Text) and part.text.strip()]
    before, _, answer = rest.partition(ANSWER_HEADING)
    if any(_quotes(answer, part) for part in texts):
        rest = before.rstrip()
    for part in sorted(texts, key=lambda part: -len(part.text)):
        rest = f"{rest}\n\n".replace(f"\n{part.text.strip()}\n\n", "\n").removesuffix("\n\n")
        if _quotes(rest, part):
            rest = ""
    titles = tuple(heading for part in texts for heading in (f"{part.title}:", f"--- {part.title.lower()} ---"))
    kept = [paragraph for paragraph in rest.split("\n\n") if not paragraph.strip().startswith(titles)]
    return "\n".join([reason, "\n\n".join(kept)]).rstrip()


def _quotes(text: str, part: Text) -> bool:
    """Say whether the text is all taken from the part, perhaps with stretches left out."""
    return all(piece.strip() in part.text for piece in _LEFT_OUT.split(text))


def _answer(text: str, parts: Sequence[Part]) -> Text:
    if shown := next((part for part in parts if isinstance(part, Text) and part.text == text), None):
        return shown
    with suppress(ValueError, RecursionError):  # JSON on one line would differ everywhere or nowhere.
        return Text("Answer", json.dumps(json.loads(text), indent=2, ensure_ascii=False), "json")
    return Text("Answer", text)


def _facts(run: StoredRun, attempt: Attempt) -> list[str]:
    facts = [] if attempt.status == "unrun" else [duration(attempt.seconds)]
    calls = run.calls(attempt.slot)
    for role in sorted({call.role for call in calls}, key=lambda role: (role != AGENT, role)):
        usage = total(calls, role)
        used = tokens(usage, [call.usage for call in calls if call.role == role])
        facts.append(f"{role}: {price(usage.cost)} for {count(usage.calls, 'model call')}, {used}")
    if attempt.retries:
        facts.append(f"{count(attempt.retries, 'earlier answer')} set aside")
    return facts
