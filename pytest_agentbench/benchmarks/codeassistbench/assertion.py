"""The assertion that has an answer judged."""

from contextlib import closing
from dataclasses import asdict

from ...core.attempt import Answer, Grade
from ...core.errors import AttemptFailed
from ...core.task import Task
from ...core.workspace import Workspace
from ...host.text import count, shorten
from ...models.wire_formats.base import Json
from .benchmark import CodeAssistBench
from .conversation import Dialogue
from .dataset import ChatTask
from .exploring import explore
from .judge import CORRECT, PARTIAL, case_of, judge
from .roles import Speaker
from .validation import untouched_fault, validate


def assert_resolves(answer: Answer, task: Task, workspace: Workspace | None = None, *, partly: bool = False) -> None:
    """Have the judge grade the agent's last message, and fail unless its verdict is ``CORRECT``.

    With ``partly``, ``PARTIALLY_CORRECT`` passes too, which never changes the stored score. ``workspace`` is not
    read: a judge that explores gets a new one, which the agent cannot have changed.
    """
    __tracebackhide__ = True
    context = answer._context if isinstance(answer, Answer) else None
    if not (context and isinstance(context.benchmark, CodeAssistBench) and isinstance(task, ChatTask)):
        raise TypeError(
            "assert_resolves takes the result of bench_agent.solve(), then a CodeAssistBench test's bench_task."
        )
    benchmark, runtime, issue, dialogue = context.benchmark, context.runtime, task.issue, Dialogue.of(answer)

    docker = validate(issue, dialogue.edits, runtime) if issue.dockerfile else None
    if docker and not docker.success and untouched_fault(issue, runtime):
        raise AttemptFailed(f"in Docker, {docker.error}")  # It will be excluded, so no judge is paid.
    speaker, case = Speaker(benchmark.role("judge"), context.meter), case_of(issue, answer.solution, docker)
    if benchmark.options.judge_explores:
        pristine = benchmark.workspace(task, runtime)
        with closing(pristine._handle) as handle:
            handle.prepare()  # If it cannot be had, before the judge is paid.
            case["repository"] = explore(speaker, case, pristine)
    judgment = judge(speaker, case, docker)

    # A replayed conversation may have had another user than the one that this run records.
    held_as = [dialogue.user, dialogue.limit]
    foreign = dialogue.rounds and held_as != [benchmark.role("user").identity, benchmark.rounds]
    details: Json = {
        "judgment": judgment,
        "judge": speaker.role.identity,
        "usage": asdict(speaker.usage),
        "docker": asdict(docker) if docker else None,
        "repository": case.get("repository"),
        "rounds": dialogue.rounds,
        "status": dialogue.status,
        "held_as": held_as if foreign else None,
    }
    answer._on_grade(Grade(float(judgment["verdict"] == CORRECT), details))
    if judgment["verdict"] not in (CORRECT, partly and PARTIAL):
        raise AttemptFailed(_explain(judgment, details["docker"], answer.solution))


def _explain(judgment: Json, docker: Json | None, answer: str) -> str:
    conditions = judgment["conditions"]
    failure = docker["error"] if docker else None
    met = f"{sum(each['met'] for each in conditions)} of {count(len(conditions), 'condition')} met"
    lines = [f"{judgment['verdict']}: {f'in Docker, {failure}' if failure else met}", ""]
    for each in conditions:
        lines += [f"  {'met  ' if each['met'] else 'unmet'}  {each['text']}", f"         {each['reason']}"]
    lines += [f"  fault  {text}" for text in judgment["key_issues"]]
    lines += [f"  lacks  {text}" for text in judgment["omissions"]]
    lines += ["", f"The judge: {shorten(judgment['reasoning'], 2000)}"]
    if docker and failure:
        lines += ["", shorten(docker["logs"], 4000)]
    return "\n".join([*lines, "", f"The agent's last message: {shorten(answer, 2000)}"])
