"""Whose fault an exception from an agent is. One from a model's SDK is looked up in the table of ``models.blame``."""

import re
from collections.abc import Iterator

from ..core.attempt import FailureCause
from ..core.errors import InfrastructureError, OverLimit
from ..models.blame import Blame, ProviderReply, classify
from ..models.meter import Meter
from .deadline import DeadlinePassed

# Classes are matched by name, so that no SDK has to be imported. Libraries that wrap an SDK subclass its errors.
_SDKS = {"openai", "anthropic"}
_HTTP_CLIENTS = {"httpx", "httpx2"}
# These are the words in which each SDK says that it was given no key at all.
_NO_CREDENTIALS = {"OpenAIError": ("api_key", "credentials"), "TypeError": ("Could not resolve authentication method",)}
# Frameworks name in these ways the exception with which they end an agent that has used up its steps or tokens.
_OWN_LIMIT = re.compile(r"(?<!Rate)Limits?(Exceeded|Reached)|Max(Turns|Steps|Iterations)|GraphRecursion")


def outside_fault(error: BaseException) -> BaseException | None:
    """Find the failure of the harness or a provider behind this exception, if there is one."""
    return next(filter(_is_outside, _chain(error)), None)


def cause_of(error: BaseException) -> FailureCause:
    """Say what an attempt's failure is put down to, if the agent ended with this exception."""
    if isinstance(error, DeadlinePassed):
        return "timeout"
    if isinstance(error, OverLimit):
        return error.cause
    if _OWN_LIMIT.search(type(error).__name__):
        return "limit"
    faults = (classify(reply) for each in _chain(error) if (reply := _reply_behind(each)))
    return next((fault.cause.failure for fault in faults if fault and fault.cause.blame is Blame.AGENT), "exception")


def starved(error: DeadlinePassed, meter: Meter, timeout: float) -> bool:
    """Say whether the agent ran out of time because a provider kept it waiting."""
    is_stuck_in_a_call = any(module.partition(".")[0] in _SDKS for module in error.stuck_in)
    return is_stuck_in_a_call or meter.traffic.seconds_lost > timeout / 4


def _is_outside(error: BaseException) -> bool:
    if isinstance(error, InfrastructureError):
        return True
    reply = _reply_behind(error)
    fault = classify(reply) if reply else None
    return fault is not None and fault.is_outside


def _reply_behind(error: BaseException) -> ProviderReply | None:
    """Rebuild what the provider answered from the exception of an SDK. Any other exception gives None."""
    if any(words in str(error) for words in _NO_CREDENTIALS.get(type(error).__name__, ())):
        return ProviderReply(401, str(error))
    for kind in type(error).__mro__:
        package, name = kind.__module__.partition(".")[0], kind.__name__
        if package in _HTTP_CLIENTS and name == "TransportError":  # The SDKs do not wrap a stream that breaks off.
            return ProviderReply(None, str(error))
        if package in _SDKS and name == "APIError":
            # An error event in a stream has no status, or the 200 with which the stream began.
            body = {"error": getattr(error, "body", None) or str(error), "message": str(error)}
            return ProviderReply(getattr(error, "status_code", None), body)
    return None


def _chain(error: BaseException) -> Iterator[BaseException]:
    """Yield the exception, its causes and contexts, and the members of any group among them."""
    pending, seen = [error], set()
    while pending:
        current = pending.pop()
        if id(current) not in seen:
            seen.add(id(current))
            yield current
            grouped = getattr(current, "exceptions", ())
            related = [current.__cause__, current.__context__, *(grouped if isinstance(grouped, tuple) else ())]
            pending += [each for each in related if isinstance(each, BaseException)]
