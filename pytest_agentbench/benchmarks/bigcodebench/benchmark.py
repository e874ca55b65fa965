"""BigCodeBench behind the ``Benchmark`` protocol."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ...core.attempt import Answer, Attempt
from ...core.benchmark import Aggregate, Benchmark, Provenance
from ...core.errors import InputError
from ...core.exhibits import Exhibit
from ...core.finding import Finding
from ...core.hashing import digest
from ...host.cache import Progress
from ...host.text import count
from ...sandbox.runtime import Runtime
from ...sandbox.venvs import Recipe
from ..bundled import samples_folder
from . import dataset, environment, references, scoring, verdict
from .assertion import LibraryVenv
from .export import export
from .extract import extract_code
from .grader import DEFAULT_TIMEOUT, GRADER_VERSION, Grader
from .samples import sample_records
from .stored import read_answers
from .task import CodeTask


class BigCodeBench(Benchmark):
    family = "bigcodebench"
    metric = "pass@1"
    answer_file = "solution.py"
    suite = f"{__package__}.suite"
    workspace_fixture = "library_venv"

    def __init__(self, variant: dataset.Variant, path: Path | None) -> None:
        self.name = variant.name
        self.default_variant = variant.split == "instruct"
        self.samples = variant.subset == "samples"
        if self.samples and path:
            raise InputError(f"{self.name} is bundled and takes no path. For your own data, use bigcodebench:PATH.")
        self._variant = variant
        self.path = path
        self._tasks: list[CodeTask] | None = None

    def staged(self) -> bool:
        return not self.samples and dataset.staged_path(self._variant.subset).exists()

    def available(self) -> bool:
        source = self._source()
        return self.samples or (source.exists() if source else self.staged())

    def fetch(self, progress: Progress) -> Path:
        if self.samples:
            return samples_folder(self.family)
        return dataset.stage(self._variant.subset, self._source(), progress)

    def tasks(self) -> list[CodeTask]:
        if self._tasks is None:
            subset = self._variant.subset
            if self.samples:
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

    def reference(self, task: CodeTask) -> Answer:
        return Answer(task.reference, task.reference)

    def extract(self, task: CodeTask, reply: str) -> str:
        return extract_code(reply, task.entry_point, task.code_prompt)

    def stored_answers(self, path: Path) -> Mapping[str, Sequence[Answer]]:
        return read_answers(path, {task.id: task for task in self.tasks()})

    def grading(self, timeout: float | None) -> dict[str, Any]:
        recipe = self._recipe()
        return {
            "grader": GRADER_VERSION,
            "libraries": digest(recipe.python, list(recipe.packages)),
            "timeout": timeout or DEFAULT_TIMEOUT,
        }

    def workspace(self, task: CodeTask, runtime: Runtime) -> LibraryVenv:
        grader = self._grader(runtime)
        references.check_data(task, grader, runtime)
        return LibraryVenv(runtime.sandbox, grader)

    def reference_fault(self, task: CodeTask, runtime: Runtime) -> str | None:
        return references.reference_fault(task, self._grader(runtime), runtime)

    def diagnose(self) -> list[Finding]:
        return environment.diagnose(self._recipe())

    def exhibits(self, attempt: Attempt, answer: Answer) -> list[Exhibit]:
        return verdict.exhibits(attempt.grade, answer.solution)

    def aggregate(self, tasks: Sequence[Sequence[Attempt]]) -> Aggregate:
        return scoring.aggregate(tasks)

    def export(self, attempts: Sequence[tuple[Attempt, Answer]], folder: Path, provenance: Provenance) -> list[Path]:
        return export(self._variant, attempts, folder, provenance)

    def _source(self) -> Path | None:
        return self.path or dataset.path_from_environment()

    def _recipe(self) -> Recipe:
        return Recipe() if self.samples else environment.official_recipe()

    def _grader(self, runtime: Runtime) -> Grader:
        @contextmanager
        def start() -> Iterator[Grader]:
            provided = environment.provide_environment(self._recipe(), runtime.progress)
            with closing(Grader(runtime.sandbox, provided, runtime.grade_timeout or DEFAULT_TIMEOUT)) as grader:
                references.check_grader(grader)
                yield grader

        return runtime.shared(self.name if self.samples else self.family, start)
