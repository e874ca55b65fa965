"""A Chat Completions stream reports its usage only on request. So we ask, and keep the extra event from the caller."""

import re

from .reply_reader import event_in
from .wire_formats.base import Json, part

_NO_CHOICES = re.compile(rb'"choices"\s*:\s*\[\s*\]')


def lacks_usage(body: Json) -> bool:
    """Say whether this Chat Completions request would be answered without its usage."""
    return bool(body.get("stream")) and not part(body, "stream_options").get("include_usage")


def asking_for_usage(body: Json) -> Json:
    return {**body, "stream_options": {**part(body, "stream_options"), "include_usage": True}}


def without_usage_event(lines: bytes) -> bytes:
    """Drop the event that holds the usage. It has no choice, which would crash a reader that does not expect it."""
    if not _NO_CHOICES.search(lines):
        return lines
    return b"".join(line for line in lines.splitlines(keepends=True) if not _is_usage_event(line))


def _is_usage_event(line: bytes) -> bool:
    event = event_in(line) or {}
    return bool(event.get("usage")) and event.get("choices") == []
