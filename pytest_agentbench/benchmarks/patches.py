"""What the benchmarks share whose answer is a patch."""

from collections.abc import Sequence
from dataclasses import replace

from ..core.attempt import Answer, Attempt
from ..core.benchmark import Benchmark
from ..core.exhibits import Exhibit, Text
from ..core.task import Task
from ..sandbox.workspace import WorkspaceHandle
from .answers import file_or_reply
from .diffs import diff_in

FILE = "solution.patch"
MOST_FILES = 5000
MOST_BYTES = 16 << 20
#: New files that match these lines of a .gitignore are no part of a patch.
LITTER = ["__pycache__", "*.pyc", ".*_cache", ".hypothesis", ".coverage", ".tox", ".venv", "node_modules", f"/{FILE}"]
#: The title under which a report shows each list in a grade's details.
LISTS = {
    "not_fixed": "Tests that were not fixed",
    "broken": "Tests that were broken",
    "flaky": "Tests that are flaky with the reference, and were left out",
    "unsteady": "Tests that failed in only one of three runs, and were taken for flaky",
    "failing_anyway": "Tests that fail with the reference too, and were left out",
    "set_aside": "Protected files, whose changes were set aside",
}
_SHOWN_NAMES = 20


def patch_or_reply(
    benchmark: Benchmark, task: Task, patch: str, returned: object, handle: WorkspaceHandle | None
) -> Answer:
    """Take the patch of the agent's edits. If it made none, take the diff in the file that it left or in its reply."""
    if patch:
        return Answer(_text(returned), patch)
    answer = file_or_reply(benchmark, task, returned, handle)
    # A file that the agent left may have prose or fences in it too.
    return replace(answer, solution=diff_in(answer.solution) or answer.solution)


def refused_changes(returned: object, reason: Exception) -> Answer:
    return Answer(_text(returned), failure=f"the changes were refused: {reason}")


def patch_exhibits(attempt: Attempt, answer: Answer) -> list[Exhibit]:
    details = attempt.grade.details if attempt.grade else {}
    exhibits = [
        Text("Patch", answer.solution, "diff"),
        *(Text(title, "\n".join(details.get(name, []))) for name, title in LISTS.items()),
        Text("Hidden tests", details.get("output", "")),
    ]
    return [exhibit for exhibit in exhibits if exhibit.text]


def listing(title: str, names: Sequence[str]) -> str:
    """Show the first of some tests or files under a title, or nothing if there are none."""
    lines = [f"  {name}" for name in names[:_SHOWN_NAMES]]
    if len(names) > _SHOWN_NAMES:
        lines.append(f"  and {len(names) - _SHOWN_NAMES:,} more")
    return "\n".join([f"{title}:", *lines]) if names else ""


def _text(returned: object) -> str:
    return returned if isinstance(returned, str) else ""
