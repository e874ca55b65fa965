"""Checking typed records with pydantic where they enter, and turning them back into JSON data.

The records themselves are plain dataclasses and typed dicts, so pydantic is imported only when one is read.
"""

import json
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from .text import shorten

if TYPE_CHECKING:
    from pydantic import TypeAdapter
    from pydantic_core import ErrorDetails

T = TypeVar("T")


class InvalidRecord(ValueError):
    """The first fault in a record."""

    def __init__(self, fault: "ErrorDetails") -> None:
        #: The keys and positions that lead to the faulty value.
        self.location = fault["loc"]
        #: The faulty value as JSON, or ``missing``.
        self.found = "missing" if fault["type"] == "missing" else shorten(json.dumps(fault["input"], default=repr), 80)
        place = ".".join(map(str, self.location)) or "the record"
        super().__init__(f"{place} is {self.found} ({fault['msg']})")


def validated(kind: type[T], data: object, *, strict: bool = False) -> T:
    """Build a record of this type from JSON data. Unless it is ``strict``, ``"1"`` or ``true`` passes for a number."""
    from pydantic import ValidationError

    try:
        record: T = _adapter(kind).validate_python(data, strict=strict)  # type: ignore[arg-type]
    except ValidationError as error:
        raise InvalidRecord(error.errors(include_url=False)[0]) from None
    return record


def to_json(value: object) -> str:
    """Write records as JSON. pydantic's writer would refuse half a surrogate pair, which an agent's text may hold."""
    return json.dumps(value, default=vars)


@cache
def _adapter(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
