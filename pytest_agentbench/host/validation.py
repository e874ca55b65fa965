"""Checking typed records with pydantic where they enter, and turning them back into JSON data.

The records themselves are plain dataclasses and typed dicts, so pydantic is imported only when one is read.
"""

import json
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from .text import shorten

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")


class InvalidRecord(ValueError):
    """The message says where in the record the first fault is, and what it is."""


def validated(kind: type[T], data: object) -> T:
    """Build a record of this type from JSON data."""
    from pydantic import ValidationError

    try:
        record: T = _adapter(kind).validate_python(data)  # type: ignore[arg-type]
    except ValidationError as error:
        fault = error.errors(include_url=False)[0]
        place = ".".join(map(str, fault["loc"])) or "the record"
        if fault["type"] == "missing":
            raise InvalidRecord(f"{place} is missing") from None
        found = shorten(json.dumps(fault["input"], default=repr), 80)
        raise InvalidRecord(f"{place} is {found}: {fault['msg'].removeprefix('Value error, ')}") from None
    return record


def as_data(value: object) -> Any:
    """Turn the dataclasses among some records into dicts, so that the whole can be written as JSON."""
    return json.loads(to_json(value))


def to_json(value: object) -> str:
    # Not pydantic's writer, which refuses the half of a surrogate pair that an agent's text may hold.
    return json.dumps(value, default=vars)


@cache
def _adapter(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
