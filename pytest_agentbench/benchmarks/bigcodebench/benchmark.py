"""BigCodeBench as a ``Benchmark``."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from ...core.attempt import Answer, Attempt, Grade
from ...core.benchmark import Benchmark
from ...core.exhibits import Exhibit
from ...core.finding import Finding
from ...core.hashing import digest
from ...core.workspace import Workspace
from ...host.cache import Progress
from ...host.text import count
from ...sandbox.runtime import Runtime
from ...sandbox.sites import SandboxSite
from ...sandbox.venvs import Recipe
from ...sandbox.workspace import SandboxedWorkspace
from .. import abilities
from ..abilities import Aggregate, Provenance, StoredAnswer
from ..bundled import samples_folder
from ..context import current_attempt
from ..listing import BenchmarkOptions
from . import dataset, environment, references, scoring, verdict
from .export import export
from .extract import extract_code
from .grader import DEFAULT_TIMEOUT, GRADER_VERSION, Grader
from .samples import sample_records
from .stored import read_answers
from .task import CodeTask


class BigCodeBench(
    Benchmark,
    abilities.HasDataset,
    abilities.HasEnvironment,
    abilities.Aggregates,
    abilities.HasOfficialFiles,
):
    metric = "pass@1"
    answer_file = "solution.py"

    def __init__(self, name: str, path: Path | None, options: BenchmarkOptions) -> None:
        self.name, self.path = name, path
        self._variant = dataset.VARIANTS[name]
        self._samples = self._variant.subset == "samples"
        self._tasks: list[CodeTask] | None = None

    def staged(self) -> bool:
        return not self._samples and dataset.staged_path(self._variant.subset).exists()

    def available(self) -> bool:
        source = self._source()
        return self._samples or (source.exists() if source else self.staged())

    def fetch(self, progress: Progress) -> Path:
        if self._samples:
            return samples_folder("bigcodebench")
        return dataset.stage(self._variant.subset, self._source(), progress)

    def tasks(self) -> list[CodeTask]:
        if self._tasks is None:
            subset = self._variant.subset
            if self._samples:
                records = sample_records()
            else:
                staged = dataset.staged_path(subset)
                path = self._source() or (staged if staged.exists() else self.fetch(lambda line: None))
                records = dataset.read_dataset(path, subset)
            self._tasks = dataset.make_tasks(records, self._variant.split)
        return self._tasks

    def caveats(self) -> list[str]:
        size, expected = len(self.tasks()), dataset.SIZES.get(self._variant.subset)
        if expected in (None, size):
            return []
        return [f"This data has {count(size, 'task')}, not the official {expected:,}."]

    def facets(self, task: CodeTask) -> dict[str, list[str]]:
        return {"library": list(task.tags)}

    def reference(self, task: CodeTask) -> str:
        return task.reference

    def extract(self, task: CodeTask, reply: str) -> str:
        return extract_code(reply, task.entry_point, task.code_prompt)

    def grade(self, task: CodeTask, solution: str, workspace: Workspace) -> Grade:
        """Run the hidden tests in the warm grader, which is much quicker than starting the workspace."""
        return self._grader(current_attempt().runtime).grade(task, solution).as_grade(task, solution)

    def stored_answers(self, path: Path) -> Mapping[str, Sequence[StoredAnswer]]:
        return read_answers(path, {task.id: task for task in self.tasks()})

    def conditions(self, timeout: float | None) -> dict[str, Any]:
        recipe = self._recipe()
        return {
            "grader": GRADER_VERSION,
            "libraries": digest(recipe.python, list(recipe.packages)),
            "timeout": timeout or DEFAULT_TIMEOUT,
        }

    def workspace(self, task: CodeTask, runtime: Runtime) -> SandboxedWorkspace:
        grader = self._grader(runtime)
        references.check_data(task, grader, runtime)
        return SandboxedWorkspace(SandboxSite(runtime.sandbox, lambda: grader.environment.spec))

    def reference_fault(self, task: CodeTask, runtime: Runtime) -> str | None:
        return references.reference_fault(task, self._grader(runtime), runtime)

    def diagnose(self) -> list[Finding]:
        return environment.diagnose(self._recipe())

    def exhibits(self, attempt: Attempt, answer: Answer) -> list[Exhibit]:
        return verdict.exhibits(attempt.grade, answer.solution)

    def aggregate(self, tasks: Sequence[Sequence[Attempt]]) -> Aggregate:
        return scoring.aggregate(tasks)

    def meaning(self, metric: str) -> str | None:
        return scoring.meaning(metric)

    def export(
        self, attempts: Sequence[tuple[Attempt, StoredAnswer]], folder: Path, provenance: Provenance
    ) -> list[Path]:
        return export(self._variant, [(attempt, stored.answer) for attempt, stored in attempts], folder, provenance)

    def _source(self) -> Path | None:
        return self.path or dataset.path_from_environment()

    def _recipe(self) -> Recipe:
        return Recipe() if self._samples else environment.official_recipe()

    def _grader(self, runtime: Runtime) -> Grader:
        def start() -> AbstractContextManager[Grader]:
            provided = environment.provide_environment(self._recipe(), runtime.progress)
            grader = Grader(runtime.sandbox, runtime.pool, provided, runtime.grade_timeout or DEFAULT_TIMEOUT)
            references.check_grader(grader)
            return nullcontext(grader)

        return runtime.shared(self.name if self._samples else "bigcodebench", start)
