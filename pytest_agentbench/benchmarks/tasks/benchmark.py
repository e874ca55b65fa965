"""A folder of tasks as a ``Benchmark``."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.attempt import Answer, Attempt, Grade
from ...core.benchmark import Benchmark
from ...core.errors import InfrastructureError, InputError
from ...core.exhibits import Exhibit, Text
from ...core.workspace import Workspace
from ...host.cache import Progress
from ...host.text import count, shorten
from ...sandbox.runtime import Runtime
from ...sandbox.workspace import SandboxedWorkspace, WorkspaceHandle
from .. import abilities
from ..abilities import Aggregate
from ..answers import file_or_reply
from ..bundled import samples_folder
from ..listing import BenchmarkOptions
from . import SAMPLES, answers, grader
from .calls import Refused
from .checkout import Checkout, TaskWorkspace
from .diffs import diff_in
from .folder import PROMPT, read_tasks
from .settings import LONGEST_TIMEOUT
from .task import MODEL_WRITTEN, UNWRITTEN, PatchTask
from .verdict import LISTS

_PASSES_UNTOUCHED = "its hidden tests pass without a fix"


class Tasks(
    Benchmark,
    abilities.HasDataset,
    abilities.HasDrafts,
    abilities.HasEnvironment,
    abilities.CollectsAnswers,
    abilities.Aggregates,
):
    metric = "pass_rate"
    answer_file = answers.FILE

    def __init__(self, name: str, path: Path | None, options: BenchmarkOptions) -> None:
        self.name, self.path = name, path
        self._tasks: list[PatchTask] | None = None

    def available(self) -> bool:
        return self.name == SAMPLES or bool(self.path and self.path.exists())

    def fetch(self, progress: Progress) -> Path:
        if self.name == SAMPLES:
            return samples_folder("tasks")
        if self.path is None:
            raise InputError("tasks needs a folder of your own, as in --agentbench=tasks:DIR. Or try tasks-samples.")
        return self.path

    def tasks(self) -> list[PatchTask]:
        self._tasks = self._tasks or read_tasks(self.fetch(lambda line: None))
        return self._tasks

    def caveats(self) -> list[str]:
        drafts = [task.id for task in self.tasks() if UNWRITTEN in task.prompt]
        written = [task.id for task in self.tasks() if MODEL_WRITTEN in task.tags]
        return [
            *_remark(drafts, f"{PROMPT} is still to be written, so no agent can try"),
            *_remark(written, "A model that had seen the fix wrote the prompt of"),
        ]

    def check_ready(self, task: PatchTask) -> None:
        if UNWRITTEN in task.prompt:
            raise InfrastructureError(
                f"The task {task.id} is a draft, so the agent was not called. Write its {PROMPT}."
            )

    def collect_answer(self, task: PatchTask, returned: object, handle: WorkspaceHandle | None) -> Answer:
        try:
            patch = answers.take_diff(Checkout(handle)) if handle else ""
        except Refused as refusal:
            return Answer(_text(returned), failure=f"the changes were refused: {refusal}")
        except OSError as error:
            raise InfrastructureError(f"Cannot take the diff: {error}. Check the free disk space.") from None
        if patch:
            return Answer(_text(returned), patch)
        answer = file_or_reply(self, task, returned, handle)
        # A file that the agent left may have prose or fences in it too.
        return replace(answer, solution=diff_in(answer.solution) or answer.solution)

    def extract(self, task: PatchTask, reply: str) -> str:
        return diff_in(reply)

    def reference(self, task: PatchTask) -> str:
        return task.reference

    def grade(self, task: PatchTask, solution: str, workspace: Workspace) -> Grade:
        assert isinstance(workspace, TaskWorkspace)
        return grader.grade_patch(task, solution, workspace).as_grade()

    def conditions(self, timeout: float | None) -> dict[str, Any]:
        # Each task's own limit is part of its hash. Here it would make a new task a change of grader.
        return {"grader": grader.GRADER_VERSION, "timeout": timeout or LONGEST_TIMEOUT, "own_timeouts": not timeout}

    def workspace(self, task: PatchTask, runtime: Runtime) -> SandboxedWorkspace:
        expected = grader.expectation(task, runtime)
        verdict = expected.judge(expected.untouched)
        if expected.passes_untouched:
            raise InfrastructureError(
                f"The task {task.id} is unsound: {_PASSES_UNTOUCHED}. "
                f"Add a test that needs the fix, and check that the command runs it.\n\n{verdict.output}"
            )
        return TaskWorkspace(task, runtime, verdict.explain())

    def reference_fault(self, task: PatchTask, runtime: Runtime) -> str | None:
        return grader.expectation(task, runtime).reference_fault()

    def exhibits(self, attempt: Attempt, answer: Answer) -> list[Exhibit]:
        details = attempt.grade.details if attempt.grade else {}
        exhibits = [
            Text("Patch", answer.solution, "diff"),
            *(Text(title, "\n".join(details.get(name, []))) for name, title in LISTS.items()),
            Text("Hidden tests", details.get("output", "")),
        ]
        return [exhibit for exhibit in exhibits if exhibit.text]

    def aggregate(self, tasks: Sequence[Sequence[Attempt]]) -> Aggregate:
        attempts = [attempt for task in tasks for attempt in task]
        too_easy = [each.slot.task for each in attempts if each.status == "error" and _PASSES_UNTOUCHED in each.reason]
        broken = [each.slot.task for each in attempts if each.status == "excluded"]
        remarks = _remark(too_easy, "The hidden tests pass without a fix in")
        return Aggregate(remarks=remarks + _remark(broken, "The reference patch fails in"))


def _text(returned: object) -> str:
    return returned if isinstance(returned, str) else ""


def _remark(tasks: Sequence[str], opening: str) -> list[str]:
    names = list(dict.fromkeys(tasks))
    return [f"{opening} {count(len(names), 'task')}: {shorten(', '.join(names), 400)}."] if names else []
