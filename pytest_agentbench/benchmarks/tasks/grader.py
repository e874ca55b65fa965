"""Running a task's hidden tests on a patch, in a sandbox that no agent has used."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass

from ...core.attempt import Grade
from ...host.cache import cache_dir, remembered
from ...host.text import shorten
from ...sandbox.runtime import Runtime
from .checkout import Checkout, Refused, fresh_checkout
from .index import NO_FILE, SUBMODULE
from .protection import set_aside
from .task import File, PatchTask

#: Rises with every change that could alter a verdict.
GRADER_VERSION = 1
_KEPT_OUTPUT = 12_000
_SHOWN_FILES = 20


@dataclass(frozen=True)
class Verdict:
    #: Why the tests did not pass; None if they did.
    reason: str | None
    output: str
    #: The files whose changes were not graded.
    set_aside: Sequence[str] = ()

    def grade(self) -> Grade:
        return Grade(0.0 if self.reason else 1.0, asdict(self))

    def explain(self) -> str:
        parts = [self.reason or "the hidden tests passed", self.output.strip()]
        if self.set_aside:
            more = len(self.set_aside) - _SHOWN_FILES
            names = ", ".join(self.set_aside[:_SHOWN_FILES]) + f" and {more:,} more" * (more > 0)
            parts.append(f"These files are protected, so their changes were set aside: {names}")
        return "\n\n".join(filter(None, parts))


def grade(task: PatchTask, patch: str, runtime: Runtime) -> Verdict:
    with closing(fresh_checkout(task, runtime)) as checkout:
        return _grade(task, patch, checkout, runtime.grade_timeout or task.timeout)


def without_fix(task: PatchTask, runtime: Runtime) -> Verdict:
    return _once(task, "untouched", runtime, lambda: grade(task, "", runtime))


def with_reference(task: PatchTask, runtime: Runtime) -> Verdict:
    def check() -> Verdict:
        verdict = grade(task, task.reference, runtime)
        # A flaky test must not excuse a wrong answer.
        return grade(task, task.reference, runtime) if verdict.reason else verdict

    return _once(task, "reference", runtime, check)


def _grade(task: PatchTask, patch: str, checkout: Checkout, timeout: float) -> Verdict:
    files: dict[str, File | None] = {}
    aside: list[str] = []
    if patch.strip():
        with checkout.index() as index:
            if refusal := index.apply(patch):
                return Verdict("the patch does not apply", shorten(refusal, _KEPT_OUTPUT))
            changes = index.changes()
            aside = set_aside(task, index, changes, lambda: checkout.ask("modules", None))
            for path in sorted(changes.keys() - aside):
                if (new := changes[path][1]).mode != SUBMODULE:
                    files[path] = None if new.mode == NO_FILE else index.load(path, new)
    try:
        checkout.change(files)
    except Refused as error:
        return Verdict("the patch does not apply", str(error), aside)
    checkout.change(task.hidden)
    ending, output = checkout.run(task.command, timeout)
    return Verdict(ending and f"the hidden tests {ending}", shorten(f"$ {task.command}\n{output}", _KEPT_OUTPUT), aside)


def _once(task: PatchTask, subject: str, runtime: Runtime, check: Callable[[], Verdict]) -> Verdict:
    """Shared by the workers of one command only, since an image or an unpinned library may change."""
    path = cache_dir() / "references" / "tasks" / f"{task.hash}-{subject}.json"
    known = remembered(path, lambda: {runtime.invocation: asdict(check())}, lambda known: runtime.invocation in known)
    return Verdict(**known[runtime.invocation])
