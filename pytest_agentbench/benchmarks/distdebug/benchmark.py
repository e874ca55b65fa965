"""DistDebug-Bench as a ``Benchmark``."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...core.attempt import Answer, Attempt, Grade, Leak, Trajectory
from ...core.benchmark import Benchmark
from ...core.errors import InputError
from ...core.exhibits import Exhibit, Leaderboard
from ...core.finding import Finding
from ...core.rules import Rules
from ...core.workspace import Workspace
from ...host.cache import Progress
from ...host.text import count
from ...sandbox.runtime import Runtime
from ...sandbox.snapshots import snapshot_workspace
from ...sandbox.workspace import SandboxedWorkspace, WorkspaceHandle
from .. import abilities
from ..abilities import Aggregate, Provenance, StoredAnswer
from ..answers import with_answer_file
from ..bundled import sample_repository, samples_folder
from ..context import current_attempt
from ..listing import BenchmarkOptions
from . import (
    SUBSETS,
    aggregation,
    diagnosis,
    evidence,
    leaderboard,
    metrics,
    prompts,
    published,
    results_folder,
    staging,
)
from .dataset import Dataset, read_dataset
from .grader import grade_diagnosis
from .incident import DiagnosisTask, Incident, make_task
from .leakage import find_leaks
from .scorers import Reconstruction, scorer

_SIZES = {"all": 120, "lite": 34}
_INCOMPARABLE = "so its score is not comparable with the leaderboard."
# The official runner gives an incident 30 tries for its three attempts.
_OFFICIAL = Rules(attempts=aggregation.ATTEMPTS, retries=9, longest_command=60, cost_limit=3, grades_at_limit=False)


class DistDebug(
    Benchmark,
    abilities.HasDataset,
    abilities.HasEnvironment,
    abilities.HasRules,
    abilities.CollectsAnswers,
    abilities.DetectsLeaks,
    abilities.Aggregates,
    abilities.HasOfficialFiles,
):
    metric = metrics.HEADLINE
    passing_score = 0.5
    answer_file = diagnosis.FILE

    def __init__(self, name: str, path: Path | None, options: BenchmarkOptions | None = None) -> None:
        self.name, self.path, self.subset = name, path, SUBSETS[name]
        self.rules = _OFFICIAL if options and options.official else Rules()
        self._samples = self.subset == "samples"
        self._dataset: Dataset | None = None
        self._tasks: list[DiagnosisTask] | None = None

    def official(self) -> "DistDebug":
        """Return the same benchmark under the leaderboard's protocol."""
        return DistDebug(self.name, self.path, BenchmarkOptions(official=True))

    def staged(self) -> bool:
        return not self._samples and staging.staged_path().exists()

    def available(self) -> bool:
        return self._samples or (self.path.exists() if self.path else self.staged())

    def fetch(self, progress: Progress) -> Path:
        return samples_folder("distdebug") if self._samples else staging.stage(self.path, progress)

    def incidents(self, progress: Progress = lambda line: None) -> list[Incident]:
        incidents = [each for each in self._data(progress).incidents if each.lite or self.subset != "lite"]
        if not incidents:
            raise InputError(
                "This data has none of the Lite incidents. "
                "Use the name `distdebug`, or name a full copy as `distdebug-lite:PATH`."
            )
        return incidents

    def tasks(self) -> list[DiagnosisTask]:
        if self._tasks is None:
            paper = self._data().prompt if self.rules == _OFFICIAL else None
            templates = prompts.read_templates(paper) if paper else None
            self._tasks = [make_task(incident, templates) for incident in self.incidents()]
        return self._tasks

    def caveats(self) -> list[str]:
        if self._samples:
            return []
        names, expected = [incident.name for incident in self.incidents()], _SIZES[self.subset]
        caveats = []
        if len(names) != expected:
            size = f"This data has {count(len(names), 'incident')}, not the official {expected}"
            caveats.append(f"{size}, {_INCOMPARABLE}")
        if stripped := set(self._data().stripped) & set(names):
            lack = f"This data lacks attachments of {count(len(stripped), 'incident')}"
            caveats.append(f"{lack}, {_INCOMPARABLE}")
        if self.rules == _OFFICIAL and not self._data().prompt:
            caveats.append("The prompt is not the paper's, which only a clone of the benchmark's repository has.")
        if isinstance(scorer(), Reconstruction):
            caveats.append(
                "Scored by a reconstruction of the official scorer. "
                "To use that instead, put a clone of OrderLab/distdebug-bench on PYTHONPATH."
            )
        return caveats

    def facets(self, task: DiagnosisTask) -> dict[str, list[str]]:
        system = task.incident.system
        return {"system": [system.key], "language": [system.language] if system.language else []}

    def reference(self, task: DiagnosisTask) -> str:
        return diagnosis.of_labels(task.incident.gold).solution

    def grade(self, task: DiagnosisTask, solution: str, workspace: Workspace) -> Grade:
        # The lines are quoted only if the agent needed the snapshot, so that a replay clones nothing.
        handle = current_attempt().handle
        return grade_diagnosis(task.incident.gold, solution, handle.site.project if handle else None)

    def collect_answer(self, task: DiagnosisTask, returned: object, handle: WorkspaceHandle | None) -> Answer:
        return with_answer_file(diagnosis.read_answer, self.answer_file, returned, handle)

    def stored_answers(self, path: Path) -> Mapping[str, Sequence[StoredAnswer]]:
        return results_folder.read_answers(path, [task.id for task in self.tasks()])

    def leaks(self, task: DiagnosisTask, trajectory: Trajectory) -> list[Leak]:
        return find_leaks(trajectory, task.id, task.incident)

    def conditions(self, timeout: float | None) -> dict[str, Any]:
        return {"grader": metrics.GRADER_VERSION, "scorer": scorer().name}

    def workspace(self, task: DiagnosisTask, runtime: Runtime) -> SandboxedWorkspace:
        incident = task.incident
        url = str(sample_repository(incident.system.key)) if self._samples else incident.system.url
        files = {f"{prompts.ATTACHMENTS}/{file.name}": file for file in incident.attachments}
        return snapshot_workspace(url, incident.revision, {prompts.VALIDATOR: scorer().validator, **files}, runtime)

    def diagnose(self) -> list[Finding]:
        git = Finding(True, "git") if shutil.which("git") else Finding(False, "git is not installed. Install it.")
        try:
            return [git, Finding(True, f"scorer: {scorer().name}")]
        except InputError as error:
            return [git, Finding(False, str(error))]

    def attempt_files(self, attempt: Attempt) -> dict[str, Any]:
        return {results_folder.STATS: results_folder.session_stats(attempt)}

    def exhibits(self, attempt: Attempt, answer: Answer) -> list[Exhibit]:
        return evidence.exhibits(attempt.grade, answer.solution)

    def leaderboard(self, scored_tasks: int, caveats: Sequence[str]) -> Leaderboard | None:
        whole = scored_tasks == _SIZES["all"]
        same_data = not any(caveat.endswith(_INCOMPARABLE) for caveat in caveats)
        return published.LEADERBOARD if self.subset == "all" and whole and same_data else None

    def aggregate(self, tasks: Sequence[Sequence[Attempt]]) -> Aggregate:
        return aggregation.aggregate(tasks)

    def meaning(self, metric: str) -> str | None:
        return aggregation.MEANINGS.get(metric)

    def export(
        self, attempts: Sequence[tuple[Attempt, StoredAnswer]], folder: Path, provenance: Provenance
    ) -> list[Path]:
        return [leaderboard.export(attempts, folder / self.name)]

    def _data(self, progress: Progress = lambda line: None) -> Dataset:
        self._dataset = self._dataset or read_dataset(self.path or self.fetch(progress))
        return self._dataset
