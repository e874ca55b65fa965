"""SWE-bench as a ``Benchmark``."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any

from ...core.attempt import Answer, Attempt, Grade
from ...core.benchmark import Benchmark
from ...core.errors import InputError
from ...core.exhibits import Exhibit, Text
from ...core.workspace import Workspace
from ...host.cache import Progress
from ...host.text import count
from ...sandbox.docker.task_images import TaskImage
from ...sandbox.runtime import Runtime
from ...sandbox.workspace import SandboxedWorkspace, WorkspaceHandle
from .. import abilities
from ..abilities import Aggregate, Provenance, StoredAnswer
from ..context import current_attempt
from ..diffs import diff_in
from ..listing import BenchmarkOptions
from ..patches import FILE, patch_exhibits, patch_or_reply, refused_changes
from ..remarks import remark
from . import VARIANTS, dataset, predictions, testbed
from .grader import DEFAULT_TIMEOUT, GRADER_VERSION, Grader
from .task import IssueTask


class SWEBench(
    Benchmark,
    abilities.HasDataset,
    abilities.HasEnvironment,
    abilities.HasImages,
    abilities.CollectsAnswers,
    abilities.Aggregates,
    abilities.HasOfficialFiles,
):
    metric = "resolved"
    answer_file = FILE

    def __init__(self, name: str, path: Path | None, options: BenchmarkOptions) -> None:
        self.name, self.path = name, path
        self._network = bool(options.network)
        self._tasks: list[IssueTask] | None = None

    def staged(self) -> bool:
        return dataset.staged_path(self.name).exists()

    def available(self) -> bool:
        return self.path.exists() if self.path else self.staged()

    def fetch(self, progress: Progress) -> Path:
        if self.name in VARIANTS:
            return dataset.stage(self.name, self.path, progress)
        if self.path is None:
            raise InputError(
                f"swebench needs a file, as in --agentbench=swebench:FILE. Or try {' or '.join(VARIANTS)}."
            )
        return self.path

    def tasks(self) -> list[IssueTask]:
        if self._tasks is None:
            staged = dataset.staged_path(self.name) if self.staged() else None
            self._tasks = dataset.read_tasks(self.path or staged or self.fetch(lambda line: None))
        return self._tasks

    def caveats(self) -> list[str]:
        size, variant = len(self.tasks()), VARIANTS.get(self.name)
        if variant is None or variant.size == size:
            return []
        return [f"This data has {count(size, 'task')}, not the official {variant.size}."]

    def facets(self, task: IssueTask) -> dict[str, list[str]]:
        return {"repository": [task.repo]} | ({"difficulty": [task.difficulty]} if task.difficulty else {})

    def image(self, task: IssueTask) -> TaskImage:
        return testbed.image_of(task)

    def workspace(self, task: IssueTask, runtime: Runtime) -> SandboxedWorkspace:
        return runtime.container_workspace(testbed.spec_of(task))

    def collect_answer(self, task: IssueTask, returned: object, handle: WorkspaceHandle | None) -> Answer:
        try:
            patch = handle.use(testbed.take_patch) if handle else ""
        except testbed.Refused as refusal:
            # The agent is root, and may have broken git. If the machine is at fault, a new container fails too.
            with closing(current_attempt().runtime.container(testbed.spec_of(task))) as untouched:
                testbed.check_usable(untouched)
            return refused_changes(returned, refusal)
        return patch_or_reply(self, task, patch, returned, handle)

    def extract(self, task: IssueTask, reply: str) -> str:
        return diff_in(reply)

    def reference(self, task: IssueTask) -> str | None:
        return task.read_row().patch or None

    def grade(self, task: IssueTask, solution: str, workspace: Workspace) -> Grade:
        """Grade in containers of our own. A workspace is always offline, and these may have the network."""
        return Grader(task, current_attempt().runtime, self._network).grade(solution)

    def reference_fault(self, task: IssueTask, runtime: Runtime) -> str | None:
        return Grader(task, runtime, self._network).reference_fault()

    def conditions(self, timeout: float | None) -> dict[str, Any]:
        return {"grader": GRADER_VERSION, "timeout": timeout or DEFAULT_TIMEOUT, "network": self._network}

    def exhibits(self, attempt: Attempt, answer: Answer) -> list[Exhibit]:
        details = attempt.grade.details if attempt.grade else {}
        image = [Text("Image", f"{details['image']}\n{details['image_id']}")] if "image" in details else []
        return patch_exhibits(attempt, answer) + image

    def aggregate(self, tasks: Sequence[Sequence[Attempt]]) -> Aggregate:
        finished = [[attempt for attempt in task if attempt.final] for task in tasks]
        # Upstream keeps the tasks whose reference fails in the denominator.
        scores = [fmean(attempt.score or 0.0 for attempt in task) for task in finished if task]
        broken = [attempt.slot.task for task in finished for attempt in task if attempt.status == "excluded"]
        official = {self.metric: fmean(scores)} if scores else {}
        return Aggregate(official=official, remarks=remark(broken, "The reference patch fails in"))

    def stored_answers(self, path: Path) -> Mapping[str, Sequence[StoredAnswer]]:
        known = {task.id for task in self.tasks()}
        return {id: answers if id in known else [] for id, answers in predictions.read_predictions(path).items()}

    def export(
        self, attempts: Sequence[tuple[Attempt, StoredAnswer]], folder: Path, provenance: Provenance
    ) -> list[Path]:
        answers = [(attempt, stored.answer) for attempt, stored in attempts]
        return predictions.export(self.name, answers, folder, provenance)
