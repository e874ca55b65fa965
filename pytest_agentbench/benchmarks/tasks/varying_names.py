"""This module gives lasting names to tests whose own change from run to run, as with a time or an address in them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

_NUMBER = re.compile(r"[0-9a-f]*\d[0-9a-f]*")
_ANY = "*"


class VaryingNames:
    def __init__(self, untouched: Mapping[str, str], references: Sequence[Mapping[str, str]]) -> None:
        """Learn from the outcomes of some runs which names vary. That takes two runs with the reference."""
        reported = Counter(name for outcomes in (untouched, *references) for name in outcomes)
        self._lasting = {name for name, times in reported.items() if times > 1}
        self._patterns: set[str] = set()
        if len(references) > 1:
            found = [{_pattern(name) for name in outcomes.keys() - self._lasting} for outcomes in references]
            self._patterns = set.intersection(*found)
            if all(patterns - self._patterns for patterns in found):
                self._patterns.add(_ANY)

    def renamed(self, outcomes: Mapping[str, str]) -> dict[str, str]:
        """Number the tests of each pattern, the passed ones first, so that only the number of passes matters."""
        seen: Counter[str] = Counter()
        renamed = {}
        for name, outcome in sorted(outcomes.items(), key=lambda item: (item[1] != "passed", item[1])):
            pattern = own if (own := _pattern(name)) in self._patterns else _ANY
            if name in self._lasting or pattern not in self._patterns:
                renamed[name] = outcome
            else:
                seen[pattern] += 1
                renamed[f"{pattern} (name varies) #{seen[pattern]}"] = outcome
        return renamed


def _pattern(name: str) -> str:
    test, bracket, _ = name.partition("[")
    return _NUMBER.sub("*", test) + ("[*]" if bracket else "")
