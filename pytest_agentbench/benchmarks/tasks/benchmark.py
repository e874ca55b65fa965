"""A folder of tasks as a ``Benchmark``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...core.attempt import Answer, Attempt, Grade
from ...core.benchmark import Benchmark
from ...core.errors import InfrastructureError, InputError
from ...core.exhibits import Exhibit
from ...core.workspace import Workspace
from ...host.cache import Progress
from ...sandbox.runtime import Runtime
from ...sandbox.workspace import SandboxedWorkspace, WorkspaceHandle
from .. import abilities
from ..abilities import Aggregate
from ..bundled import samples_folder
from ..diffs import diff_in
from ..listing import BenchmarkOptions
from ..patches import FILE, patch_exhibits, patch_or_reply, refused_changes
from ..remarks import remark
from . import SAMPLES, answers, grader
from .calls import Refused
from .checkout import Checkout, TaskWorkspace
from .folder import PROMPT, read_tasks
from .settings import LONGEST_TIMEOUT
from .task import MODEL_WRITTEN, UNWRITTEN, PatchTask

_PASSES_UNTOUCHED = "its hidden tests pass without a fix"


class Tasks(
    Benchmark,
    abilities.HasDataset,
    abilities.ChecksReadiness,
    abilities.HasEnvironment,
    abilities.CollectsAnswers,
    abilities.Aggregates,
):
    metric = "pass_rate"
    answer_file = FILE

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
            *remark(drafts, f"{PROMPT} is still to be written, so no agent can try"),
            *remark(written, "A model that had seen the fix wrote the prompt of"),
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
            return refused_changes(returned, refusal)
        except OSError as error:
            raise InfrastructureError(f"Cannot take the diff: {error}. Check the free disk space.") from None
        return patch_or_reply(self, task, patch, returned, handle)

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
        return patch_exhibits(attempt, answer)

    def aggregate(self, tasks: Sequence[Sequence[Attempt]]) -> Aggregate:
        attempts = [attempt for task in tasks for attempt in task]
        too_easy = [each.slot.task for each in attempts if each.status == "error" and _PASSES_UNTOUCHED in each.reason]
        broken = [each.slot.task for each in attempts if each.status == "excluded"]
        remarks = remark(too_easy, "The hidden tests pass without a fix in")
        return Aggregate(remarks=remarks + remark(broken, "The reference patch fails in"))
