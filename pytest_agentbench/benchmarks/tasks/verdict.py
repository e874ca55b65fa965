"""This module decides from test results whether a task is sound, and whether an answer passes. It runs nothing."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

from ...core.attempt import FailureCause, Grade
from ...host.text import count
from ..patches import LISTS, listing
from .varying_names import VaryingNames

_IMPORT_ERROR = re.compile(r"^(?:E +)?((?:Import|ModuleNotFound)Error: .*)", re.MULTILINE)
# These are what the recorder and unittest put around the name of a test, a class or a module.
_WRAPPING = re.compile(r"( \(subtest\))?( #\d+)?$|^unittest\.loader\._FailedTest\.|^setUp\w+ \((.*)\)$")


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
    #: This is the kind of failure that ``stopped`` describes, if it is a special one.
    cause: FailureCause | None = None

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
    unsteady: Sequence[str] = ()
    failing_anyway: Sequence[str] = ()
    cause: FailureCause = "wrong_result"

    def as_grade(self) -> Grade:
        details = asdict(self)
        return Grade(0.0 if self.reason else 1.0, details, self.explain(), details.pop("cause"))

    def explain(self) -> str:
        lists = [listing(title, getattr(self, name)) for name, title in LISTS.items()]
        return "\n\n".join(filter(None, [self.reason or "the hidden tests passed", *lists, self.output.strip()]))


@dataclass(frozen=True)
class Expectation:
    """What the runs on the untouched repository and with the reference ask of an answer."""

    untouched: SuiteRun
    references: Sequence[SuiteRun]

    @cached_property
    def required(self) -> set[str]:
        """The tests that pass every time with the reference, except for those that are part of it, as a doctest is."""
        return {name for name in self._always("passed") if name in self._before.outcomes or not self._in_source(name)}

    @cached_property
    def to_fix(self) -> set[str]:
        return self.required - self._before.tests("passed")

    def fixed_in(self, run: SuiteRun) -> set[str]:
        return self.to_fix & self._renamed(run).tests("passed")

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
        run = self._renamed(run)
        required, reason, left_out = self.required, run.mishap, self._always("failed", "unloaded")
        if self.reference_fails:  # Then nothing shows which failures are harmless.
            required = self._before.tests("passed", "failed") | self._renamed(self.references[-1]).tests(
                "passed", "failed"
            )
            reason, left_out = run.failure, set()
        elif not self._complete[0].outcomes:  # Only the exit status is known.
            reason = run.failure
        elif run.tests("failed", "unloaded") <= left_out and not any(each.status for each in self._complete):
            reason = run.failure  # The same failures did not give the reference such an exit status.
        missed = required - run.tests("passed") if not run.stopped else set()
        broken = missed & self._before.tests("passed")
        if not (missed or reason):
            missed = self._new_failures(run)
            broken = missed - self._before.tests("failed", "unloaded")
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
            cause=run.cause or ("failed_import" if reason and self._fails_to_import(run) else "wrong_result"),
        )

    def _new_failures(self, run: SuiteRun) -> set[str]:
        """Return the failures whose names no run with the reference reports, as when a teardown fails.

        Those inside a test or a module that fails with the reference do not count, nor does a doctest that it removes.
        """
        known = {name for each in self._complete for name in each.outcomes}
        failing = {_scope(name) for each in self._complete for name in each.tests("failed", "unloaded")}
        inside = tuple(f"{scope}{separator}" for scope in failing for separator in ("::", "."))
        return {
            name
            for name in run.tests("failed", "unloaded") - known
            if not (_scope(name) in failing or name.startswith(inside))
            and not (self._in_source(name) and self._before.outcomes.get(name) == "failed")
        }

    def _fails_to_import(self, run: SuiteRun) -> bool:
        return any(error not in self.references[-1].output for error in _IMPORT_ERROR.findall(run.output))

    def _in_source(self, name: str) -> bool:
        return name.partition("::")[0] in self.references[0].changed

    def _renamed(self, run: SuiteRun) -> SuiteRun:
        return replace(run, outcomes=self._names.renamed(run.outcomes))

    @cached_property
    def _names(self) -> VaryingNames:
        return VaryingNames(self.untouched.outcomes, [run.outcomes for run in self.references if run.outcomes])

    @cached_property
    def _before(self) -> SuiteRun:
        return self._renamed(self.untouched)

    @cached_property
    def _complete(self) -> list[SuiteRun]:
        return [self._renamed(run) for run in self.references if not run.mishap]

    def _always(self, *outcomes: str) -> set[str]:
        return set.intersection(*(run.tests(*outcomes) for run in self._complete)) if self._complete else set()


def _scope(name: str) -> str:
    """Return the test, the class or the module that a failure belongs to."""
    return _WRAPPING.sub(r"\3", name)


def _described(names: set[str], run: SuiteRun) -> list[str]:
    """Name each test, and say what became of it unless it simply failed."""
    notes = {"failed": "", "unloaded": "", "skipped": " (skipped or xfailed)"}
    return [name + notes.get(run.outcomes.get(name, ""), " (not run)") for name in sorted(names)]
