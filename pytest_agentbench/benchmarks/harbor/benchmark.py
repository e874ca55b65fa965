"""A folder of Harbor tasks as a ``Benchmark``."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from ...core.attempt import Answer, Attempt, Grade
from ...core.benchmark import Benchmark
from ...core.errors import InfrastructureError, InputError
from ...core.exhibits import Check, Checklist, Exhibit, Text
from ...core.rules import Rules
from ...core.workspace import Workspace
from ...host.cache import Progress
from ...host.secrets import redact
from ...host.text import shorten
from ...sandbox.docker.task_images import TaskImage
from ...sandbox.runtime import Runtime
from ...sandbox.workspace import WorkspaceHandle
from .. import abilities
from ..abilities import Aggregate, TimeLimits
from ..context import current_attempt
from ..listing import BenchmarkOptions
from ..remarks import remark
from . import checks
from .folder import groups_of, read_tasks
from .grader import GRADER_VERSION, Grader
from .permissions import Permissions
from .task import SOLUTION, HarborTask
from .workspace import HarborWorkspace, image_of

# Nearly every entry on Terminal-Bench's leaderboard has this many.
_OFFICIAL_ATTEMPTS = 5
_OFFLINE = "The run was offline, although tasks ask for a network. Its score cannot be set beside published ones."


class Harbor(
    Benchmark,
    abilities.HasDataset,
    abilities.HasRules,
    abilities.ChecksTasks,
    abilities.ChecksReadiness,
    abilities.HasTimeLimits,
    abilities.HasImages,
    abilities.HasEnvironment,
    abilities.GradesInWorkspace,
    abilities.CollectsAnswers,
    abilities.Aggregates,
):
    metric = "reward"
    answer_file = "reply.txt"

    def __init__(self, name: str, path: Path | None, options: BenchmarkOptions) -> None:
        self.name, self.path = name, path
        self.rules = Rules(attempts=_OFFICIAL_ATTEMPTS if options.official else 1)
        self._permissions = Permissions(options.network, options.pass_env)
        self._tasks: list[HarborTask] | None = None
        #: Whether a verifier has got its tools through the network, and none has broken since.
        self._trusts_network = False

    def available(self) -> bool:
        return bool(self.path and self.path.exists())

    def fetch(self, progress: Progress) -> Path:
        if self.path is None:
            raise InputError("harbor needs a task's folder, or a folder of those, as in --agentbench=harbor:DIR.")
        return self.path

    def tasks(self) -> list[HarborTask]:
        self._tasks = self._tasks or read_tasks(self.fetch(lambda line: None))
        return self._tasks

    def facets(self, task: HarborTask) -> dict[str, list[str]]:
        return groups_of(task.settings)

    def caveats(self) -> list[str]:
        is_deprived = self._permissions.network is False and any(map(checks.asks_for_network, self.tasks()))
        return [_OFFLINE] if is_deprived else []

    def check_tasks(self, tasks: Sequence[HarborTask]) -> list[str]:
        return checks.check(tasks, self._permissions)

    def check_ready(self, task: HarborTask) -> None:
        if task.settings.asks_for_network(task.settings.verifier) and not self._trusts_network:
            self._grader(task, current_attempt().runtime).check_tools()
            self._trusts_network = bool(self._permissions.network)

    def time_limits(self, task: HarborTask) -> TimeLimits:
        return TimeLimits(task.settings.agent.timeout_sec, task.settings.verifier.timeout_sec)

    def image(self, task: HarborTask) -> TaskImage:
        return image_of(task)

    def workspace(self, task: HarborTask, runtime: Runtime) -> HarborWorkspace:
        return HarborWorkspace(task, self._permissions, runtime)

    def conditions(self, timeout: float | None) -> dict[str, Any]:
        # Each task's own limits are part of its hash.
        conditions = {"grader": GRADER_VERSION, "network": "on" if self._permissions.network else "off"}
        given = {"timeout": timeout, "variables": list(self._permissions.variables)}
        return conditions | {name: value for name, value in given.items() if value}

    def collect_answer(self, task: HarborTask, returned: object, handle: WorkspaceHandle | None) -> Answer:
        reply = returned if isinstance(returned, str) else ""
        return Answer(reply, reply)

    def reference(self, task: HarborTask) -> str | None:
        return task.script(SOLUTION) if task.has(SOLUTION) else None

    def apply_reference(self, task: HarborTask, workspace: Workspace, seconds: float) -> Answer:
        assert isinstance(workspace, HarborWorkspace)
        ended = workspace.run_solution(seconds)
        if ended.timed_out:
            return Answer(failure=f"{SOLUTION} timed out after {seconds:g} s", cause="timeout")
        if ended.exit_code:
            failure = f"{SOLUTION} exited with status {ended.exit_code}\n\n{shorten(redact(ended.output), 2000)}"
            return Answer(failure=failure, cause="exception")
        return Answer()

    def grade(self, task: HarborTask, solution: str, workspace: Workspace) -> Grade:
        assert isinstance(workspace, HarborWorkspace)
        try:
            return self._grader(task, current_attempt().runtime).grade(workspace)
        except InfrastructureError:
            self._trusts_network = False
            raise

    def reference_fault(self, task: HarborTask, runtime: Runtime) -> str | None:
        return self._grader(task, runtime).reference_fault()

    def exhibits(self, attempt: Attempt, answer: Answer) -> list[Exhibit]:
        details = attempt.grade.details if attempt.grade else {}
        ran = [test for test in details.get("tests", []) if test["status"] in ("passed", "failed")]
        tests = [Check(test["status"] == "passed", test["name"], test["message"]) for test in ran]
        texts = {
            "Rewards": "\n".join(f"{name}: {value:g}" for name, value in _several_rewards(attempt).items()),
            "The agent's reply": answer.text,
            "The verifier's output": details.get("output", ""),
            **{f"/logs/{name}": text for name, text in details.get("logs", {}).items()},
        }
        exhibits: list[Exhibit] = [Checklist("Tests", tests)] if tests else []
        return exhibits + [Text(title, text) for title, text in texts.items() if text]

    def aggregate(self, tasks: Sequence[Sequence[Attempt]]) -> Aggregate:
        # Harbor excludes no task, and leaves out only the attempts that have no reward.
        rewards = [[reward for each in task if (reward := _reward(each)) is not None] for task in tasks]
        means = [fmean(task) for task in rewards if task]
        several = {each.slot.task: _several_rewards(each) for task in tasks for each in task if _several_rewards(each)}
        averaged = [task for task, named in several.items() if "reward" not in named]
        remarks = remark(averaged, "The score is the mean of several rewards in")
        return Aggregate(official={self.metric: fmean(means)} if means else {}, remarks=remarks)

    def _grader(self, task: HarborTask, runtime: Runtime) -> Grader:
        return Grader(task, self._permissions, runtime)


def _reward(attempt: Attempt) -> float | None:
    if attempt.status == "excluded":
        return attempt.grade.score if attempt.grade else 0.0
    return attempt.score


def _several_rewards(attempt: Attempt) -> dict[str, float]:
    rewards: dict[str, float] = attempt.grade.details.get("rewards", {}) if attempt.grade else {}
    return rewards if len(rewards) > 1 else {}
