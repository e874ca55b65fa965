"""Deciding from the tests' statuses whether an issue is resolved."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from ...core.attempt import FailureCause, Grade
from ...host.text import count
from ..patches import LISTS, listing
from .task import Row

_PASSING = ("PASSED", "XFAIL")
_IMPORT_ERROR = re.compile(r"^(?:E +)?(?:Import|ModuleNotFound)Error: ", re.MULTILINE)


@dataclass(frozen=True)
class Verdict:
    #: Why the issue is not resolved. It is empty if it is.
    reason: str = ""
    cause: FailureCause = "wrong_result"
    #: Whether the tests gave results that can be trusted. Otherwise the four lists of tests are empty.
    has_results: bool = False
    #: The first two lists divide FAIL_TO_PASS, and the next two PASS_TO_PASS.
    fixed: Sequence[str] = ()
    not_fixed: Sequence[str] = ()
    kept: Sequence[str] = ()
    broken: Sequence[str] = ()
    set_aside: Sequence[str] = ()
    output: str = field(default="", repr=False)
    #: Whether the system killed a process, as it does when memory runs out.
    was_killed: bool = False

    def as_grade(self, **more: str) -> Grade:
        details = asdict(self) | more
        del details["cause"]
        return Grade(0.0 if self.reason else 1.0, details, self.explain(), self.cause)

    def explain(self) -> str:
        lists = [listing(title, getattr(self, name, ())) for name, title in LISTS.items()]
        return "\n\n".join(filter(None, [self.reason or "the issue is resolved", *lists, self.output.strip()]))


def judge(row: Row, statuses: Mapping[str, str], exit_status: int, output: str) -> Verdict:
    """Judge a finished run of the tests. The output serves as evidence and names a cause, but decides nothing."""
    has_failures = not {"FAILED", "ERROR"}.isdisjoint(statuses.values())
    none_passed = set(_PASSING).isdisjoint(statuses.values())
    cause: FailureCause = "failed_import" if none_passed and _IMPORT_ERROR.search(output) else "wrong_result"
    if not statuses:
        return Verdict("the hidden tests reported no results", cause, output=output)
    if exit_status and not has_failures:
        reason = f"the hidden tests exited with status {exit_status}, but reported no failure"
        return Verdict(reason, cause, output=output)

    fixed, not_fixed = _divide(row.fail_to_pass, statuses, _PASSING)
    kept, broken = _divide(row.pass_to_pass, statuses, (*_PASSING, "SKIPPED"))
    faults = [
        f"{count(len(names), 'test')} {fate}" for names, fate in [(not_fixed, "not fixed"), (broken, "broken")] if names
    ]
    return Verdict(", ".join(faults), cause, True, fixed, not_fixed, kept, broken, output=output)


def _divide(names: Sequence[str], statuses: Mapping[str, str], good: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the tests that have a good status, and the others."""
    is_good = {name: _status_of(name, statuses) in good for name in names}
    return [name for name in names if is_good[name]], [name for name in names if not is_good[name]]


def _status_of(name: str, statuses: Mapping[str, str]) -> str | None:
    """Find a test's status. A name that stops inside its parameters stands for all that begin so, if they agree."""
    if name in statuses or name.count("[") <= name.count("]"):
        return statuses.get(name)
    found = [status for other, status in statuses.items() if other.startswith(name)]
    return found[0] if len({status in _PASSING for status in found}) == 1 else None
