"""Whose fault it is when a provider's reply holds no usable completion. One table decides that for every caller."""

import json
import re
import time
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from ..core.attempt import FailureCause
from ..core.errors import InfrastructureError, OverLimit
from ..host.secrets import redact
from ..host.text import shorten
from .wire_formats.base import Json, WireFormat, objects, part


class Blame(Enum):
    #: The provider failed, and the same request may succeed later.
    OUTAGE = auto()
    #: The key, the account or the model's name is refused. Every request would be, so the run stops.
    REFUSAL = auto()
    #: The agent's conversation or its model caused the failure, so the attempt has failed.
    AGENT = auto()
    #: The provider rejected this one request for another reason.
    REJECTION = auto()


@dataclass(frozen=True)
class Cause:
    blame: Blame
    #: What the user is told. ``{key}`` stands for the variable that holds the key.
    message: str
    retry: bool = False
    #: What an attempt's failure is put down to, if the agent is to blame.
    failure: FailureCause = "limit"


OUTAGE = Cause(Blame.OUTAGE, "broke off", retry=True)
BAD_KEY = Cause(Blame.REFUSAL, "Check {key}.")
NO_CREDIT = Cause(Blame.REFUSAL, "Check the account's credit.")
NO_MODEL = Cause(Blame.REFUSAL, "Check the model's name and the base URL.")
OVERFLOW = Cause(Blame.AGENT, "the conversation overflowed the model's context")
FILTERED = Cause(Blame.AGENT, "the provider's filter refused the request", failure="refusal")
MALFORMED_CALL = Cause(Blame.AGENT, "the model could not write a valid tool call", retry=True, failure="invalid_answer")
REJECTED = Cause(Blame.REJECTION, "rejected the request")

_BAD_KEY = r"API[ _]key[ _](not[ _]valid|invalid|expired)|valid API key"
_NO_CREDIT = (
    r"insufficient[ _](quota|balance|credits|funds)|credit balance|billing_"
    r"|API usage limits|spend(ing)?[ _](limit|cap)|budget has been exceeded"
)
_NO_MODEL = r"model_not_found|not a valid model|model not exist|invalid model name|model identifier is invalid"
_THROTTLED = r"rate[ _]limit|per minute|throttl|please wait"
_OVERFLOW = (
    r"context[ _]?(length|window|size|limit)|(prompt|input) (is )?too long|maximum number of tokens|too many tokens"
    r"|maximum (model|prompt|input) length|max_model_len|model token limit|reduce the length of the messages"
    r"|(input|prompt)[ _](length|tokens?)\b.{0,60}(exceed|too long|longer than)|`inputs` (tokens|must have less)"
)
_FILTERED = (
    r"content[ _](policy|filter|management policy|exists risk)|invalid_prompt|prohibited_content|data_inspection_failed"
    r"|requires moderation|(input|prompt) was flagged|prompt injection|request blocked:|blocked by.{0,30}guardrail"
)
_MALFORMED_CALL = r"malformed_function_call|unexpected_tool_call|tool_use_failed"

#: A failure has no status if the connection failed, or if it came inside a 200 and named no code of its own.
_NO_STATUS = None
_SERVER_ERROR = {_NO_STATUS, *range(500, 600)}
_ANY_STATUS = {_NO_STATUS, *range(1000)}
_ANY_WORDS = ""

#: Each row has the statuses, a pattern for the provider's words, and the cause. The first row that fits decides.
_TABLE: list[tuple[Container[int | None], str, Cause]] = [
    # OpenRouter gives two statuses of a refused account to failures that concern one request only.
    ({402}, r"in.flight", OUTAGE),
    ({403}, _FILTERED, FILTERED),
    ({401, 403}, _ANY_WORDS, BAD_KEY),
    ({400}, _BAD_KEY, BAD_KEY),
    ({402}, _ANY_WORDS, NO_CREDIT),
    ({400, 429, _NO_STATUS}, _NO_CREDIT, NO_CREDIT),
    ({404}, _ANY_WORDS, NO_MODEL),
    ({400}, _NO_MODEL, NO_MODEL),
    ({408, 409, 429}, _ANY_WORDS, OUTAGE),
    # Some providers word a rate limit like an overflow, or give it an overflow's status.
    (_SERVER_ERROR, _THROTTLED, OUTAGE),
    (_ANY_STATUS, _THROTTLED, REJECTED),
    ({413}, _ANY_WORDS, OVERFLOW),
    (_ANY_STATUS, _OVERFLOW, OVERFLOW),
    ({400, 422, 451, _NO_STATUS}, _FILTERED, FILTERED),
    ({400, _NO_STATUS}, _MALFORMED_CALL, MALFORMED_CALL),
    (_SERVER_ERROR, _ANY_WORDS, OUTAGE),
    (_ANY_STATUS, _ANY_WORDS, REJECTED),
]

#: A choice that ends for one of these reasons is not the model's answer, whatever text it holds.
_FAILED_FINISH = re.compile(rf"error|insufficient_system_resource|{_MALFORMED_CALL}", re.IGNORECASE)
_NAMED_WAIT = re.compile(r"(?:retryDelay\W+|(?:try again|retry) (?:in|after) )((?:\d+(?:\.\d+)? ?(?:ms|[hms]))+)", re.I)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class ProviderReply:
    """All that a provider sent in answer to one request."""

    #: None if the connection failed.
    status: int | None
    #: The JSON data, or the text if it is not JSON. For a stream, this is the response that its events add up to.
    body: object
    headers: Mapping[str, str] = field(default_factory=dict)


class ProviderFault(Exception):
    """A reply that holds no usable completion, with the cause that the table gives it."""

    def __init__(self, cause: Cause, said: str, status: int | None, headers: Mapping[str, str]) -> None:
        self.cause, self.said, self.status, self._headers = cause, redact(said), status, headers
        summary = shorten(" ".join(self.said.split()), 600)
        super().__init__(f"status {status}: {summary}" if status else summary)

    @property
    def is_outside(self) -> bool:
        """Whether the provider or the account is at fault, whoever wrote the request."""
        return self.cause.blame in (Blame.OUTAGE, Blame.REFUSAL)

    def as_error(self, model: str, key_variable: str = "") -> OverLimit | InfrastructureError:
        """Build the exception that ends an attempt whose agent got no further than this."""
        message = self.cause.message
        if self.cause.blame is Blame.AGENT:
            return OverLimit(f"{message} ({self})", self.cause.failure)
        if self.cause.blame is Blame.REFUSAL:
            remedy = message.format(key=key_variable or "the credentials")
            return InfrastructureError(f"{model} was refused ({self}). {remedy}")
        return InfrastructureError(f"{model} {message} ({self}).")

    def wait(self, backoff: float) -> float:
        """Return the seconds to wait before a retry. A header replaces ``backoff``, and the body can lengthen it."""
        with suppress(KeyError, ValueError):
            return max(0.0, float(self._headers["retry-after-ms"]) / 1000)
        with suppress(KeyError, ValueError):
            return max(0.0, float(self._headers["retry-after"]))
        with suppress(KeyError, ValueError):
            return max(0.0, parsedate_to_datetime(self._headers["retry-after"]).timestamp() - time.time())
        return max([backoff, *map(_seconds, _NAMED_WAIT.findall(self.said))])


def classify(reply: ProviderReply, wire_format: WireFormat | None = None) -> ProviderFault | None:
    """Return what is wrong with a reply, or None if it is a completion in this wire format."""
    status, body = reply.status, reply.body
    if status is not None and 200 <= status < 300:
        # Only the error is looked up in the table, because the model's own text may hold any words.
        if error := _error_inside(body):
            status, body = None, {"error": error}
        elif wire_format and isinstance(body, dict) and wire_format.recognises(body):
            return None
        else:
            return ProviderFault(OUTAGE, f"a reply that holds no completion: {_text(body)}", None, reply.headers)
    status, said = status or _own_status(body), _text(body)
    cause = next(cause for statuses, words, cause in _TABLE if status in statuses and re.search(words, said, re.I))
    return ProviderFault(cause, said, status, reply.headers)


def _error_inside(body: object) -> object:
    """Find the failure that a server reports in spite of a successful status."""
    for response in objects(body if isinstance(body, list) else [body]):
        if response.get("error"):
            return response["error"]
        if "error" in (response.get("object"), response.get("type")):
            return response
        if response.get("status") == "failed":
            return {"message": "the response has the status failed"}
        for choice in objects(response.get("choices")):
            if choice.get("error"):
                return choice["error"]
            if _FAILED_FINISH.search(reason := str(choice.get("finish_reason"))):
                return {"message": f"the reply ends with the reason {reason}"}
    return None


def _own_status(body: object) -> int | None:
    """Read the HTTP status that an error names as its code."""
    error: Json = part(body, "error") if isinstance(body, dict) else {}
    code = str(error.get("code"))
    return int(code) if re.fullmatch("[45][0-9][0-9]", code) else None


def _text(body: object) -> str:
    return body if isinstance(body, str) else json.dumps(body, ensure_ascii=False, default=str)


def _seconds(duration: str) -> float:
    """Convert a duration such as ``1m30.5s``."""
    parts = re.findall(r"([\d.]+) ?(ms|[hms])", duration.lower())
    return sum(float(amount) * _SECONDS[unit] for amount, unit in parts)
