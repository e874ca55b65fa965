"""Running a task's hidden tests on a patch, in a sandbox that no agent has used."""

import math
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from dataclasses import asdict, replace
from functools import partial
from typing import TypeVar

from ...core.errors import InfrastructureError
from ...host.cache import cache_dir, remembered
from ...host.text import shorten
from ...sandbox.runtime import Runtime
from ..index import NO_FILE, SUBMODULE, File
from ..protection import literally, set_aside
from .calls import Refused, source_of
from .checkout import Checkout, TaskWorkspace
from .inside import environments, recorder, results
from .setup_edits import apply_after_setup
from .task import PatchTask
from .verdict import Expectation, PatchResult, SuiteRun, numbered

T = TypeVar("T")

#: Raise this with every change that could alter a verdict.
GRADER_VERSION = 2
_KEPT_OUTPUT = 12_000
_DOES_NOT_APPLY = "the patch does not apply"
# The search for flaky tests ends when this many runs in a row have shown no new one.
_CALM_RUNS, _MOST_RUNS = 5, 20


def grade_patch(task: PatchTask, patch: str, workspace: TaskWorkspace) -> PatchResult:
    runtime = workspace._runtime
    run, expected = run_hidden_tests(task, patch, workspace), expectation(task, runtime)
    result = expected.judge(run)
    # A flaky test can pass twice by chance. That matters only to an answer that has fixed something and missed a test.
    missed = result.not_fixed or result.broken
    if missed and not expected.reference_fails and (expected.fixed_in(run) or not expected.to_fix):
        settled = _despite_an_outage(partial(_settled, task, runtime, expected))
        if not (settled.passes_untouched or settled.reference_fails):
            expected, result = settled, settled.judge(run)
        if result.broken and not result.not_fixed and run.tests("failed").issuperset(result.broken):
            again = partial(try_patch, task, patch, runtime)
            return _unless_by_chance(result, lambda: expected.judge(_despite_an_outage(again)))
    return result


def _unless_by_chance(first: PatchResult, grade_again: Callable[[], PatchResult]) -> PatchResult:
    """Grade a fix that broke tests twice more, since a test may fail too rarely for the reference's runs to show it.

    It passes if one run does, and nothing has gone wrong but that some old tests failed once each.
    """
    failed, passing = set(first.broken), None
    for _ in range(2):
        later = grade_again()
        if not later.reason:
            passing = later
        elif later.not_fixed or not later.broken or failed.intersection(later.broken):
            return first
        failed.update(later.broken)
    return replace(passing, unsteady=sorted(failed)) if passing else first


def _despite_an_outage(check: Callable[[], T]) -> T:
    """Make a check for flaky tests, with a second try after an outage. Without it the answer's verdict is not known."""
    with suppress(InfrastructureError):
        return check()
    try:
        return check()
    except InfrastructureError as error:
        raise InfrastructureError(
            f"Cannot tell whether the tests that the answer missed are flaky. Resume the run to grade it.\n\n{error}"
        ) from None


def expectation(task: PatchTask, runtime: Runtime) -> Expectation:
    """Run the tests on the untouched repository and with the reference, once for all attempts of this command."""

    def measure() -> list[SuiteRun]:
        untouched, reference = try_patch(task, "", runtime), try_patch(task, task.reference, runtime)
        if not (reference.outcomes or reference.failure):  # An exit status cannot tell one test from another.
            return [untouched, reference]
        return [untouched, reference, try_patch(task, task.reference, runtime)]

    untouched, *references = _once(task, "first", runtime, measure)
    expected = Expectation(untouched, references)
    return _settled(task, runtime, expected) if expected.flaky else expected


def try_patch(task: PatchTask, patch: str, runtime: Runtime) -> SuiteRun:
    """Run the hidden tests in a workspace of their own, for the checks of a task."""
    workspace = TaskWorkspace(task, runtime)
    with closing(workspace._handle) as handle:
        handle.longest_command = runtime.grade_timeout or math.inf
        return run_hidden_tests(task, patch, workspace)


def run_hidden_tests(task: PatchTask, patch: str, workspace: TaskWorkspace) -> SuiteRun:
    """Apply the patch and the hidden files to a workspace that no agent has used, and run the task's command."""
    checkout = Checkout(workspace._handle)
    timeout = workspace._handle.longest_command if workspace._handle.longest_command < math.inf else task.timeout
    record, env = "", {}
    if not task.results:  # This comes first, since it runs the Python that a patch could change.
        record, env = checkout.ask(environments.install_recorder, source_of(recorder.__file__))
    try:
        changed, aside = _apply(task, patch, checkout) if patch.strip() else ([], [])
    except Refused as refusal:
        return SuiteRun(shorten(str(refusal), _KEPT_OUTPUT), stopped=_DOES_NOT_APPLY, cause="invalid_answer")
    checkout.change(task.hidden)
    if task.results:
        read = partial(checkout.ask, results.read_junit, task.results, checkout.ask(results.write_times, task.results))
    else:
        read = partial(checkout.ask, results.read_record, record)

    status, limit, output = checkout.run(task.command, timeout, env)
    run = SuiteRun(shorten(f"$ {task.command}\n{output}", _KEPT_OUTPUT), status, changed=changed, set_aside=aside)
    if limit:
        return replace(run, stopped=f"the hidden tests {limit.words}", cause=limit.cause)
    try:
        return replace(run, outcomes=numbered(read()))
    except Refused as refusal:
        return replace(run, stopped=f"the results of the hidden tests cannot be read: {refusal}")


def _apply(task: PatchTask, patch: str, checkout: Checkout) -> tuple[list[str], list[str]]:
    """Make the patch's changes. Return the changed files, and the protected ones whose changes were set aside."""

    def changed_by_reference() -> Collection[str]:
        with checkout.index() as index:
            return () if apply_after_setup(index, checkout.origin, task.reference) else index.changes().keys()

    with checkout.index() as index:
        if refusal := apply_after_setup(index, checkout.origin, patch):
            raise Refused(refusal)
        changes = index.changes()
        patterns = [*map(literally, checkout.build.made), *task.protected]
        libraries = partial(checkout.ask, environments.libraries)
        aside = set_aside(index, task.hidden, patterns, libraries, changed_by_reference)
        files: dict[str, File | None] = {}
        for path in sorted(changes.keys() - aside):
            if (new := changes[path][1]).mode != SUBMODULE:
                files[path] = None if new.mode == NO_FILE else index.load(path, new)
    checkout.change(files)
    return list(files), aside


def _settled(task: PatchTask, runtime: Runtime, first: Expectation) -> Expectation:
    """Run the tests with the reference until no further flaky one shows."""

    def measure() -> list[SuiteRun]:
        runs = list(first.references)
        while len(runs) < _MOST_RUNS:
            earlier = Expectation(first.untouched, runs[:-_CALM_RUNS])
            if earlier.references and earlier.required == Expectation(first.untouched, runs).required:
                break
            runs.append(try_patch(task, task.reference, runtime))
        return runs

    return Expectation(first.untouched, _once(task, "settled", runtime, measure))


def _once(task: PatchTask, subject: str, runtime: Runtime, measure: Callable[[], list[SuiteRun]]) -> list[SuiteRun]:
    """Make some runs once for all workers. The next command repeats them, since an image or a library may change."""
    path = cache_dir() / "references" / "tasks" / f"{task.hash}-{subject}.json"
    known = remembered(
        path, lambda: {runtime.invocation: list(map(asdict, measure()))}, lambda known: runtime.invocation in known
    )
    return [SuiteRun(**run) for run in known[runtime.invocation]]
