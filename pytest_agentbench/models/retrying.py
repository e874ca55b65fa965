"""What a provider's failure means, and trying again after one that may pass."""

import random
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import count
from typing import TypeVar

from ..core.errors import InfrastructureError, OverLimit
from ..host.secrets import redact
from ..host.text import shorten
from .endpoint import Endpoint
from .meter import Meter

T = TypeVar("T")

_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|maximum number of tokens|too many tokens",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|billing_", re.IGNORECASE)
_BAD_KEY = re.compile(r"API[ _]key[ _](not[ _]valid|invalid)|valid API key", re.IGNORECASE)
_FILTERED = re.compile(r"content_(policy|filter)|invalid_prompt|requires moderation", re.IGNORECASE)
# Some providers word these like an overflow, or give them its status.
_THROTTLED = re.compile(r"rate[ _]limit|per minute|throttl|please wait", re.IGNORECASE)
_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_TOLD = 0.5, 60.0, 300.0


class Failure(Exception):
    """A request that brought no reply. It has no status if the connection failed."""

    def __init__(self, said: str, status: int | None = None, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(f"{f'status {status}: ' if status else ''}{shorten(' '.join(redact(said).split()), 600)}")
        self.said, self.status, self.headers = redact(said), status, headers or {}

    @property
    def may_pass(self) -> bool:
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500

    @property
    def bad_key(self) -> bool:
        refused = self.status in (401, 403) and not _FILTERED.search(self.said)
        return refused or (self.status == 400 and bool(_BAD_KEY.search(self.said)))

    @property
    def no_credit(self) -> bool:
        return self.status == 402 or (self.status in (400, 429) and bool(_NO_CREDIT.search(self.said)))

    @property
    def overflowed(self) -> bool:
        return not _THROTTLED.search(self.said) and (self.status == 413 or bool(_OVERFLOW.search(self.said)))

    @property
    def agents_fault(self) -> OverLimit | None:
        if _THROTTLED.search(self.said):
            return None
        if self.overflowed:
            return OverLimit(f"the conversation overflowed the model's context ({self})")
        return OverLimit(f"the provider's filter refused the request ({self})") if _FILTERED.search(self.said) else None


def with_retries(request: Callable[[], T], endpoint: Endpoint, meter: Meter, retries: int) -> T:
    """Raises ``Failure`` only for what is wrong with this one request."""
    for tried in count():
        try:
            return request()
        except Failure as failure:
            if remedy := _remedy(failure, endpoint):
                meter.halt(f"{endpoint.name} was refused ({failure}). {remedy}")
            if not failure.may_pass:
                raise
            if tried >= retries:
                raise InfrastructureError(f"{endpoint.name} failed {tried + 1} times, last with {failure}") from None
            backoff = min(_FIRST_WAIT * 2 ** min(tried, 10), _LONGEST_WAIT) * random.SystemRandom().uniform(0.75, 1.25)
            told = _retry_after(failure.headers)
        meter.back_off(backoff if told is None else min(told, _LONGEST_TOLD))
    raise AssertionError


def _remedy(failure: Failure, endpoint: Endpoint) -> str | None:
    """For a failure that every request would meet."""
    if failure.bad_key:
        return f"Check {endpoint.key_variable or 'the credentials'}."
    if failure.no_credit:
        return "Check the account's credit."
    return "Check the model's name and the base URL." if failure.status == 404 else None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
