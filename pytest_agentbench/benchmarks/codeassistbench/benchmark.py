"""CodeAssistBench as a ``Benchmark``."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from ...core.attempt import Answer, Attempt, Grade
from ...core.benchmark import Benchmark
from ...core.errors import InfrastructureError, InputError
from ...core.exhibits import Exhibit
from ...core.finding import Finding
from ...core.task import Problem
from ...core.workspace import Workspace
from ...host.cache import Progress
from ...host.text import count
from ...models.meter import Meter
from ...models.model import DEFAULT_TIMEOUT
from ...sandbox.docker.images import engine_problem
from ...sandbox.runtime import Runtime
from ...sandbox.sites import SandboxSite
from ...sandbox.snapshots import snapshot_workspace
from ...sandbox.workspace import SandboxedWorkspace, WorkspaceHandle
from .. import abilities
from ..abilities import Aggregate, Provenance, StoredAnswer
from ..answers import file_or_reply
from ..bundled import sample_repository, samples_folder
from ..context import current_attempt
from ..listing import BenchmarkOptions
from . import SAMPLES, aggregation, conversation, exhibits, exploring, exporting, importing, staging, validation
from .dataset import REPEAT, ChatTask, make_tasks, read_issues
from .grader import grade_conversation
from .judge import GRADER_VERSION
from .roles import Role, Speaker

_SAMPLE_FILE = "issues.json"


class CodeAssistBench(
    Benchmark,
    abilities.HasDataset,
    abilities.HasEnvironment,
    abilities.Converses,
    abilities.CollectsAnswers,
    abilities.Aggregates,
    abilities.HasOfficialFiles,
):
    metric = "correct"
    answer_file = "answer.md"

    def __init__(self, name: str, path: Path | None, options: BenchmarkOptions) -> None:
        self.name, self.path, self.options = name, path, options
        self._samples = name == SAMPLES
        self.rounds = self.options.rounds or conversation.ROUNDS
        specs = dict(self.options.models)
        if "judge" in specs:
            specs.setdefault("user", specs["judge"])
        self._roles = {role: Role(role, spec) for role, spec in specs.items()}
        self._release = staging.RELEASES.get(name)
        self._tasks: list[ChatTask] | None = None

    def role(self, name: str) -> Role:
        return self._roles[name]

    def missing_model(self) -> str | None:
        if "judge" not in self._roles:
            return "It needs a model to judge the answers. Name one with --agentbench-judge=PROVIDER/MODEL."
        for role in self._roles.values():
            try:
                role.model  # noqa: B018
            except InputError as error:
                return f"Its {role.name} cannot be called: {error}"
        return None

    def staged(self) -> bool:
        return bool(self._release and self._release.staged.exists())

    def available(self) -> bool:
        return self._samples or (self.path.exists() if self.path else self.staged())

    def fetch(self, progress: Progress) -> Path:
        return staging.stage(self._release, self.path, progress) if self._release else samples_folder("codeassistbench")

    def tasks(self) -> list[ChatTask]:
        if self._tasks is None:
            file = self._release.file if self._release else _SAMPLE_FILE
            self._tasks = make_tasks(read_issues(self.path or self.fetch(lambda line: None), file))
        return self._tasks

    def caveats(self) -> list[str]:
        tasks, release, caveats = self.tasks(), self._release, []
        if release and len(tasks) != release.size:
            caveats.append(f"This data has {count(len(tasks), 'task')}, not the {release.size} of {release.file}.")
        if repeats := sum(REPEAT in task.tags for task in tasks):
            caveats.append(f"It has {count(repeats, 'repeat')} of an earlier issue. -k 'not {REPEAT}' leaves them out.")
        if builds := sum(bool(task.issue.dockerfile) for task in tasks):
            caveats.append(f"It has {count(builds, 'task')} with a Dockerfile, whose builds use the network.")
        if lost := sum(not task.issue.commit for task in tasks):
            caveats.append(f"It has {count(lost, 'task')} without a commit, which can only be replayed.")
        if bare := sum(not task.issue.conditions for task in tasks):
            caveats.append(f"It has {count(bare, 'task')} without conditions, judged against the thread alone.")
        return caveats

    def facets(self, task: ChatTask) -> dict[str, list[str]]:
        return {"language": [task.issue.language], **({"issue": ["repeated"]} if REPEAT in task.tags else {})}

    def converse(self, task: ChatTask, turn: Callable[[Problem], Answer], meter: Meter, runtime: Runtime) -> Answer:
        return conversation.hold(task, turn, Speaker(self.role("user"), meter), self.rounds, runtime)

    def collect_answer(self, task: ChatTask, returned: object, handle: WorkspaceHandle | None) -> Answer:
        """Take only the reply. A file may be the project's own, or be left from an earlier turn."""
        return file_or_reply(self, task, returned, None)

    def reference(self, task: ChatTask) -> str | None:
        return "\n\n".join(f"{comment.author} wrote:\n{comment.body}" for comment in task.issue.thread) or None

    def grade(self, task: ChatTask, solution: str, workspace: Workspace) -> Grade:
        attempt = current_attempt()
        assert isinstance(workspace, SandboxedWorkspace)
        return grade_conversation(
            task.issue,
            solution,
            conversation.Dialogue.of(attempt.answer or Answer()),
            Speaker(self.role("judge"), attempt.meter),
            attempt.runtime,
            repository=workspace if self.options.judge_explores else None,
            this_run=(self.role("user").identity, self.rounds),
        )

    def stored_answers(self, path: Path) -> Mapping[str, Sequence[StoredAnswer]]:
        found = importing.read_answers(path, self.tasks())
        return {task: list(map(StoredAnswer, answers)) for task, answers in found.items()}

    def answer_details(self, task: ChatTask) -> dict[str, Any]:
        return {"record": {**task.issue.record, "language": task.issue.language}}

    def conditions(self, timeout: float | None) -> dict[str, Any]:
        return {
            "grader": GRADER_VERSION,
            **{name: role.identity for name, role in sorted(self._roles.items())},
            "rounds": self.rounds,
            "judge_explores": self.options.judge_explores,
            "timeout": timeout or validation.TIMEOUT,
        }

    def longest_conversation(self, timeout: float | None) -> float:
        each_round = validation.MOST_STEPS * (timeout or validation.TIMEOUT) + 4 * DEFAULT_TIMEOUT
        return (self.rounds + 1) * each_round + exploring.COMMANDS * (exploring.COMMAND_SECONDS + DEFAULT_TIMEOUT)

    def workspace(self, task: ChatTask, runtime: Runtime) -> SandboxedWorkspace:
        issue = task.issue
        if issue.dockerfile:
            validation.require_engine()
        if not issue.commit:
            return SandboxedWorkspace(SandboxSite(runtime.sandbox, _no_commit))
        url = issue.repository
        if self._samples:
            url = str(sample_repository(url.rpartition("/")[2]))
        return snapshot_workspace(url, issue.commit, {}, runtime)

    def reference_fault(self, task: ChatTask, runtime: Runtime) -> str | None:
        return validation.untouched_fault(task.issue, runtime) if task.issue.dockerfile else None

    def diagnose(self) -> list[Finding]:
        problem = engine_problem()
        return [Finding(not problem, f"Docker, for tasks with a Dockerfile: {problem or 'the engine answers'}")]

    def exhibits(self, attempt: Attempt, answer: Answer) -> list[Exhibit]:
        return exhibits.exhibits(attempt, answer)

    def aggregate(self, tasks: Sequence[Sequence[Attempt]]) -> Aggregate:
        return aggregation.aggregate(tasks)

    def meaning(self, metric: str) -> str | None:
        return aggregation.MEANINGS.get(metric)

    def export(
        self, attempts: Sequence[tuple[Attempt, StoredAnswer]], folder: Path, provenance: Provenance
    ) -> list[Path]:
        answers = [(attempt, stored.answer) for attempt, stored in attempts]
        return exporting.export(answers, folder / self.name, self.name, provenance.model)


def _no_commit() -> NoReturn:
    raise InfrastructureError("The record names no commit, so there is no code to show. Give it a 'commit_id'.")
