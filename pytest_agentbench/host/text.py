"""These helpers handle text that comes from tasks, agents and models."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ..core.hashing import digest

T = TypeVar("T")

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Escape the characters that would control a terminal, break XML or fail to encode."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def encodable(text: str) -> str:
    """Escape each lone half of a surrogate pair, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


def map_strings(data: T, change: Callable[[str], str]) -> T:
    """Apply a function to a text, or to each string among the values of nested dicts, lists and tuples."""
    changed: Any = data
    if isinstance(data, str):
        changed = change(data)
    elif isinstance(data, dict):
        changed = {key: map_strings(value, change) for key, value in data.items()}
    elif type(data) in (list, tuple):
        changed = type(changed)([map_strings(value, change) for value in changed])
    return cast(T, changed)


def shorten(text: str, limit: int) -> str:
    """Keep the start and the end of a long text."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} [... {len(text) - 2 * half:,} characters left out ...] {text[-half:]}"


def source_digest(function: Callable[..., object]) -> str:
    """Return a hash of the function's source, or an empty string if the source cannot be read."""
    try:
        return digest(inspect.getsource(function))
    except (OSError, TypeError):
        return ""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
