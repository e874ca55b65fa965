"""This module decides from test results whether a task is sound, and whether an answer passes. It runs nothing."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property

from ...core.attempt import Grade
from ...host.text import count

_SHOWN_NAMES = 20
#: The title under which a report shows each list of ``PatchResult``.
LISTS = {
    "not_fixed": "Tests that were not fixed",
    "broken": "Tests that were broken",
    "flaky": "Tests that are flaky with the reference, and were left out",
    "failing_anyway": "Tests that fail with the reference too, and were left out",
    "set_aside": "Protected files, whose changes were set aside",
}


@dataclass(frozen=True)
class SuiteRun:
    """One run of a task's command."""

    output: str
    status: int = 0
    #: Why the command did not start, or was stopped.
    stopped: str | None = None
    #: Each test is ``passed``, ``failed`` or ``skipped``. A module or a class whose tests cannot start is ``unloaded``.
    outcomes: dict[str, str] = field(default_factory=dict)
    #: The files whose changes were made, and those whose changes were not graded.
    changed: Sequence[str] = ()
    set_aside: Sequence[str] = ()

    def tests(self, *outcomes: str) -> set[str]:
        return {name for name, outcome in self.outcomes.items() if outcome in outcomes}

    @property
    def failure(self) -> str | None:
        """Say how the command failed, if it did."""
        return self.stopped or (f"the hidden tests failed (exit status {self.status})" if self.status else None)

    @property
    def mishap(self) -> str | None:
        """Say how the command failed, unless a failing test accounts for it. A linter may run after the tests."""
        return self.stopped or (None if self.tests("failed", "unloaded") else self.failure)


def numbered(results: Iterable[Sequence[str]]) -> dict[str, str]:
    """Turn pairs of an outcome and a name into ``SuiteRun.outcomes``. Tests that share a name are numbered."""
    seen: Counter[str] = Counter()
    outcomes = {}
    for outcome, name in results:
        seen[name] += 1
        outcomes[name if seen[name] == 1 else f"{name} #{seen[name]}"] = outcome
    return outcomes


@dataclass(frozen=True)
class PatchResult:
    #: Why the patch does not pass, or None if it does.
    reason: str | None
    output: str
    set_aside: Sequence[str] = ()
    not_fixed: Sequence[str] = ()
    broken: Sequence[str] = ()
    flaky: Sequence[str] = ()
    failing_anyway: Sequence[str] = ()

    def as_grade(self) -> Grade:
        return Grade(0.0 if self.reason else 1.0, asdict(self), self.explain())

    def explain(self) -> str:
        lists = [_listing(title, getattr(self, name)) for name, title in LISTS.items()]
        return "\n\n".join(filter(None, [self.reason or "the hidden tests passed", *lists, self.output.strip()]))


@dataclass(frozen=True)
class Expectation:
    """What the runs on the untouched repository and with the reference ask of an answer."""

    untouched: SuiteRun
    references: Sequence[SuiteRun]

    @cached_property
    def required(self) -> set[str]:
        """The tests that pass every time with the reference, except for those that are part of it, as a doctest is."""
        sources = set(self.references[0].changed)
        return {
            name
            for name in self._always("passed")
            if name in self.untouched.outcomes or name.partition("::")[0] not in sources
        }

    @cached_property
    def to_fix(self) -> set[str]:
        return self.required - self.untouched.tests("passed")

    @cached_property
    def flaky(self) -> set[str]:
        return {name for run in self._complete for name in run.tests("passed")} - self._always("passed")

    @cached_property
    def reference_fails(self) -> bool:
        """Tell whether the reference fails. It may leave some tests failing, as long as it fixes another."""
        if not self._complete:
            return True
        return not self.to_fix and bool(self._always("failed", "unloaded"))

    @property
    def passes_untouched(self) -> bool:
        if self.reference_fails:
            return not self.untouched.failure
        return not self.judge(self.untouched).reason

    def reference_fault(self) -> str | None:
        last = self.references[-1]
        reason = last.failure or "the hidden tests failed"
        return PatchResult(reason, last.output, last.set_aside).explain() if self.reference_fails else None

    def judge(self, run: SuiteRun) -> PatchResult:
        required, reason, left_out = self.required, run.mishap, self._always("failed", "unloaded")
        if self.reference_fails:  # Then nothing shows which failures are harmless.
            required = self.untouched.tests("passed", "failed") | self.references[-1].tests("passed", "failed")
            reason, left_out = run.failure, set()
        elif not self._complete[0].outcomes:  # Only the exit status is known.
            reason = run.failure
        elif run.tests("failed", "unloaded") <= left_out and not any(each.status for each in self._complete):
            reason = run.failure  # The same failures did not give the reference such an exit status.
        missed = required - run.tests("passed") if not run.stopped else set()
        broken = missed & self.untouched.tests("passed")
        not_fixed = missed - broken
        if missed:
            groups = {"not fixed": not_fixed, "broken": broken}
            counts = [f"{count(len(names), 'test')} {how}" for how, names in groups.items() if names]
            reason = f"the hidden tests failed: {', '.join(counts)}"
        return PatchResult(
            reason,
            run.output,
            run.set_aside,
            not_fixed=_described(not_fixed, run),
            broken=_described(broken, run),
            flaky=sorted(self.flaky),
            failing_anyway=sorted(left_out),
        )

    @cached_property
    def _complete(self) -> list[SuiteRun]:
        return [run for run in self.references if not run.mishap]

    def _always(self, *outcomes: str) -> set[str]:
        return set.intersection(*(run.tests(*outcomes) for run in self._complete)) if self._complete else set()


def _described(names: set[str], run: SuiteRun) -> list[str]:
    """Name each test, and say what became of it unless it simply failed."""
    notes = {"failed": "", "skipped": " (skipped or xfailed)"}
    return [name + notes.get(run.outcomes.get(name, ""), " (not run)") for name in sorted(names)]


def _listing(title: str, names: Sequence[str]) -> str:
    lines = [f"  {name}" for name in names[:_SHOWN_NAMES]]
    if len(names) > _SHOWN_NAMES:
        lines.append(f"  and {len(names) - _SHOWN_NAMES:,} more")
    return "\n".join([f"{title}:", *lines]) if names else ""
