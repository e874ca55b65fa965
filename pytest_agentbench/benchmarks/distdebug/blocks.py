"""A block is a range of lines in a file, which the dataset labels or an agent predicts as buggy."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...core.errors import InputError
from ...host.user_files import Record


@dataclass(frozen=True)
class Block:
    file: str
    function: str
    start_line: int
    #: The end line is not part of the range.
    end_line: int

    @classmethod
    def predicted(cls, fields: Mapping[str, Any]) -> "Block":
        """Make a block from the fields of a valid diagnosis.

        The values are converted, because the official validator may allow more than ours does.
        """
        file, function = (str(fields.get(name) or "") for name in ("file", "function"))
        return cls(file, function, int(fields["start_line"]), int(fields["end_line"]))

    @classmethod
    def labelled(cls, record: Record) -> "Block":
        """Make a block from a label of the dataset.

        Typos and empty ranges are kept, because the official scores depend on them.
        """
        function = record.optional_text("function") or ""
        return cls(record.text("file"), function, whole_number(record, "start_line"), whole_number(record, "end_line"))


def whole_number(record: Record, name: str) -> int:
    value = record.fields.get(name)
    if isinstance(value, bool) or not re.fullmatch(r"\s*-?[0-9]{1,15}(\.0)?\s*", str(value)):
        raise InputError(f"{record.where}: {name!r} must be a whole number, not {value!r}.")
    return int(float(str(value)))
