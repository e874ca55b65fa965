"""Puts tokens, costs and times into words. What is unknown is never shown as 0."""

from collections.abc import Sequence

from ..core.usage import Usage, dollars


def price(cost: float | None) -> str:
    return "cost unknown" if cost is None else dollars(cost)


def tokens(usage: Usage, parts: Sequence[Usage] = ()) -> str:
    """Describe the tokens of a call, or of the calls that are its ``parts``.

    A count that nobody reported is stored as 0. No real call reads nothing, and hardly any writes nothing.
    """
    if not usage.input_tokens and not usage.output_tokens:
        return "tokens unknown"
    sent = f"{usage.input_tokens:,} tokens in" if usage.input_tokens else "tokens in unknown"
    received = f"{usage.output_tokens:,} out" if usage.output_tokens else "out unknown"
    if usage.cached_tokens:
        sent += f" ({usage.cached_tokens:,} cached)"
    if usage.reasoning_tokens:
        received += f" ({usage.reasoning_tokens:,} reasoning)"
    if usage.input_tokens and not all(part.input_tokens for part in parts):
        sent = f"at least {sent}"
    return f"{sent}, {received}"


def duration(seconds: float) -> str:
    if seconds >= 120:
        return f"{seconds / 60:,.1f} min"
    return f"{seconds:.1f} s" if seconds >= 0.1 else "<0.1 s"
