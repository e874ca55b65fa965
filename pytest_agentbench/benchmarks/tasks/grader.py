"""Running a task's hidden tests on a patch, in a sandbox that no agent has used."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass

from ...core.attempt import Grade
from ...host.cache import cache_dir, remembered
from ...host.text import shorten
from ...sandbox.runtime import Runtime
from .checkout import Checkout, Refused, TaskWorkspace
from .index import NO_FILE, SUBMODULE
from .protection import set_aside
from .task import File, PatchTask

#: Raise this with every change that could alter a verdict.
GRADER_VERSION = 1
_KEPT_OUTPUT = 12_000
_SHOWN_FILES = 20


@dataclass(frozen=True)
class PatchResult:
    #: Why the tests did not pass, or None if they did.
    reason: str | None
    output: str
    #: The files whose changes were not graded.
    set_aside: Sequence[str] = ()

    def as_grade(self) -> Grade:
        return Grade(0.0 if self.reason else 1.0, asdict(self), self.explain())

    def explain(self) -> str:
        parts = [self.reason or "the hidden tests passed", self.output.strip()]
        if self.set_aside:
            more = len(self.set_aside) - _SHOWN_FILES
            names = ", ".join(self.set_aside[:_SHOWN_FILES]) + (f" and {more:,} more" if more > 0 else "")
            parts.append(f"These files are protected, so their changes were set aside: {names}")
        return "\n\n".join(filter(None, parts))


def grade_patch(task: PatchTask, patch: str, runtime: Runtime) -> PatchResult:
    """Run the hidden tests in a workspace of their own, for the checks of a task."""
    workspace = TaskWorkspace(task, runtime)
    with closing(workspace._handle) as handle:
        handle.longest_command = runtime.grade_timeout or math.inf
        return run_hidden_tests(task, patch, workspace)


def without_fix(task: PatchTask, runtime: Runtime) -> PatchResult:
    return _once(task, "untouched", runtime, lambda: grade_patch(task, "", runtime))


def with_reference(task: PatchTask, runtime: Runtime) -> PatchResult:
    def check() -> PatchResult:
        verdict = grade_patch(task, task.reference, runtime)
        # A flaky test must not excuse a wrong answer.
        return grade_patch(task, task.reference, runtime) if verdict.reason else verdict

    return _once(task, "reference", runtime, check)


def run_hidden_tests(task: PatchTask, patch: str, workspace: TaskWorkspace) -> PatchResult:
    """Apply the patch and the hidden files to a workspace that no agent has used, and run the task's command."""
    checkout = Checkout(workspace._handle)
    timeout = workspace._handle.longest_command if workspace._handle.longest_command < math.inf else task.timeout
    files: dict[str, File | None] = {}
    aside: list[str] = []
    if patch.strip():
        with checkout.index() as index:
            if refusal := index.apply(patch):
                return PatchResult("the patch does not apply", shorten(refusal, _KEPT_OUTPUT))
            changes = index.changes()
            aside = set_aside(task, index, changes, lambda: checkout.ask("modules", None))
            for path in sorted(changes.keys() - aside):
                if (new := changes[path][1]).mode != SUBMODULE:
                    files[path] = None if new.mode == NO_FILE else index.load(path, new)
    try:
        checkout.change(files)
    except Refused as error:
        return PatchResult("the patch does not apply", str(error), aside)
    checkout.change(task.hidden)
    ending, output = checkout.run(task.command, timeout)
    return PatchResult(
        ending and f"the hidden tests {ending}", shorten(f"$ {task.command}\n{output}", _KEPT_OUTPUT), aside
    )


def _once(task: PatchTask, subject: str, runtime: Runtime, check: Callable[[], PatchResult]) -> PatchResult:
    """Run a check once for all workers. The next command repeats it, since an image or a library may change."""
    path = cache_dir() / "references" / "tasks" / f"{task.hash}-{subject}.json"
    known = remembered(path, lambda: {runtime.invocation: asdict(check())}, lambda known: runtime.invocation in known)
    return PatchResult(**known[runtime.invocation])
