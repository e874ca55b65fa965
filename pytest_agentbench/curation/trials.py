"""This module tries a drafted task, to see whether some test fails before its commit and passes after it."""

from dataclasses import replace
from typing import NamedTuple

from ..benchmarks.tasks.grader import try_patch
from ..benchmarks.tasks.task import PatchTask
from ..benchmarks.tasks.verdict import Expectation
from ..sandbox.runtime import Runtime

_QUICK_ROUNDS = 2


class Flaw(NamedTuple):
    #: These words follow "The commit".
    reason: str
    #: This is the output of what failed, if the settings may be at fault.
    evidence: str | None = None


_NEEDLESS = Flaw("has no test that fails before it and passes after it")
_FLAKY = Flaw("has tests whose results change from run to run")


def flaw_of(task: PatchTask, quick_command: str | None, runtime: Runtime) -> Flaw | None:
    """Say why the task is not sound, or return None if it is.

    Each round runs the tests without the fix and with it. Only the last runs the whole suite, which costs the most.
    """
    quick = replace(task, command=quick_command or task.command)
    fixed: set[str] | None = None
    for number, variant in enumerate([*[quick] * _QUICK_ROUNDS, task]):
        is_repeat = number > 0 and variant.command == quick.command
        untouched = try_patch(variant, "", runtime)
        if not (untouched.failure or untouched.tests("failed")):
            return _FLAKY if is_repeat else _NEEDLESS
        reference = try_patch(variant, task.reference, runtime)
        expected = Expectation(untouched, [reference])
        if fault := expected.reference_fault():
            return _FLAKY if is_repeat else Flaw("has tests that fail even with its fix", fault)
        # A test that is merely skipped before the commit shows no fault.
        now = expected.to_fix - untouched.tests("skipped")
        fixed = now if fixed is None else fixed & now
        if expected.passes_untouched or (expected.required and not fixed):
            return _FLAKY if is_repeat else _NEEDLESS
    return None
