"""What an agent tells ``workspace.record`` about a call, and which of the intercepted calls it means by that."""

import json
from dataclasses import dataclass, field, replace

from ..core.transcript import Message
from ..core.usage import AGENT, Call, Usage, total
from ..models.blame import ProviderReply
from ..models.call import CallResult, assess
from ..models.prices import Pricing, Tariff
from ..models.wire_formats import wire_format_of
from ..models.wire_formats.base import Json, Reply, assistant
from .interception.own_calls import SeenCall

_DISTINCTIVE = 16


@dataclass(frozen=True)
class Statement:
    #: The response, in a wire format. It is empty if none was given.
    body: Json = field(default_factory=dict)
    #: Whether the agent gave a whole response, and not only its text.
    is_whole: bool = False
    model: str | None = None
    cost: float | None = None
    counts: dict[str, int] = field(default_factory=dict)

    @property
    def reports_a_call(self) -> bool:
        return bool(self.body or self.counts or self.cost is not None)

    def priced(self, reply: Reply, model: str, pricing: Pricing | None) -> Call:
        if self.counts:
            reply = replace(reply, usage=replace(reply.usage or Usage(calls=1, cost=None), **self.counts))
        if self.cost is None:
            return Call(AGENT, model, Tariff(model, pricing).priced(reply))
        return Call(AGENT, model, replace(reply.usage or Usage(calls=1), cost=self.cost))

    def assessed(self, model: str, pricing: Pricing | None) -> CallResult:
        if not self.body:
            silence = Reply(assistant("", []), None)
            return CallResult(silence, None, self.priced(silence, model, pricing))
        answered = ProviderReply(200, self.body)
        return assess(answered, wire_format_of(self.body), lambda reply: self.priced(reply, model, pricing))

    def calls_meant(self, result: CallResult, seen: list[SeenCall]) -> list[SeenCall]:
        """Find the calls that this is about: one, all since the last statement, or none if we did not see it.

        A framework may give a reply a new id, so calls are known by their tokens, and else by their text.
        """
        said, usage = result.reply.message, result.billed.usage if result.billed else Usage()
        unrecorded = [each for each in seen if not each.is_recorded]
        latest = [each for each in unrecorded if not each.is_covered]
        alike = [each for each in unrecorded if _says_the_same(each.reply.message, said)]
        counted = [each for each in unrecorded if _same_tokens(each.call.usage, usage)]
        if self.is_whole:
            again = [each for each in seen if each.reply.message == said and _same_tokens(each.call.usage, usage)]
            return ([each for each in alike if each in counted] or alike or again or counted)[:1]
        if counted:
            return ([each for each in alike if each in counted] or counted)[:1]
        if _same_tokens(total(each.call for each in latest), usage):
            return latest
        if alike:
            return _with_earlier_ones(alike[-1], latest, usage.cost)
        if not latest or said["content"] or not _same_model(self.model, latest[-1].call):
            return []
        if self.counts:  # These are the tokens of a call that did not report them, or of another call.
            return [] if latest[-1].call.usage.input_tokens else latest[-1:]
        return _with_earlier_ones(latest[-1], latest, usage.cost)


def _with_earlier_ones(last: SeenCall, latest: list[SeenCall], cost: float | None) -> list[SeenCall]:
    """Add the calls before this one, unless the stated cost is nearer to its own than to theirs together."""
    group = latest[: latest.index(last) + 1] if last in latest else [last]
    own, together = last.call.usage.cost, total(each.call for each in group).cost
    if cost is None or (own is not None and together is not None and cost <= (own + together) / 2):
        return [last]
    return group


def _same_tokens(seen: Usage, stated: Usage) -> bool:
    """Compare the counts. Anthropic's count of the input leaves out what was read from its cache or written to it."""
    fresh = seen.input_tokens - seen.cached_tokens - seen.cache_write_tokens
    is_same = seen.output_tokens == stated.output_tokens and stated.input_tokens in (seen.input_tokens, fresh)
    return is_same and seen.input_tokens > 0


def _says_the_same(seen: Message, stated: Message) -> bool:
    """Compare two replies. An agent may have taken a part out of the text, or put something around it."""
    if calls := [call["id"] for call in stated.get("tool_calls", [])]:
        return calls == [call["id"] for call in seen.get("tool_calls", [])]
    text = stated["content"].strip()
    if any(_is_most_of(json.dumps(text)[1:-1], call["function"]["arguments"]) for call in seen.get("tool_calls", [])):
        return True
    return _is_most_of(*sorted([seen["content"].strip(), text], key=len))


def _is_most_of(part: str, whole: str) -> bool:
    """Say whether a text is in another, and too long to be there by chance."""
    return bool(part) and part in whole and len(part) >= min(_DISTINCTIVE, len(whole) / 2)


def _same_model(name: str | None, call: Call) -> bool:
    """Compare two names, of which one may have a provider before it or a date after it."""
    stated, seen = (name or "").rpartition("/")[2], call.model.rpartition("/")[2]
    return seen.startswith(stated) or stated.startswith(seen)
