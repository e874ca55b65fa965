"""Grading the agent's last message: trying its edits in Docker, and then asking the judge."""

from dataclasses import asdict

from ...core.attempt import Grade
from ...host.text import count, shorten
from ...models.wire_formats.base import Json
from ...sandbox.runtime import Runtime
from ...sandbox.workspace import SandboxedWorkspace
from .conversation import Dialogue
from .exploring import explore
from .issue import Issue
from .judge import CORRECT, case_of, judge
from .roles import Speaker
from .validation import untouched_fault, validate


def grade_conversation(
    issue: Issue,
    message: str,
    dialogue: Dialogue,
    speaker: Speaker,
    runtime: Runtime,
    *,
    repository: SandboxedWorkspace | None,
    this_run: tuple[str, int],
) -> Grade:
    """Have the judge grade the last message, after reading the ``repository`` if one is given.

    ``this_run`` is the user's model and the limit on rounds. A replayed conversation may have had others.
    """
    docker = validate(issue, dialogue.edits, runtime) if issue.dockerfile else None
    if docker and not docker.success and untouched_fault(issue, runtime):
        return Grade(0.0, explanation=f"in Docker, {docker.error}")  # It will be excluded, so no judge is paid.

    case = case_of(issue, message, docker)
    if repository:
        repository._handle.prepare()  # If the repository cannot be had, that must show before the judge is paid.
        case["repository"] = explore(speaker, case, repository)
    judgment = judge(speaker, case, docker)
    held_as = (dialogue.user, dialogue.limit)
    details: Json = {
        "judgment": judgment,
        "judge": speaker.role.identity,
        "usage": asdict(speaker.usage),
        "docker": asdict(docker) if docker else None,
        "repository": case.get("repository"),
        "rounds": dialogue.rounds,
        "status": dialogue.status,
        "held_as": list(held_as) if dialogue.rounds and held_as != this_run else None,
    }
    explanation = _explain(judgment, details["docker"], message)
    return Grade(
        float(judgment["verdict"] == CORRECT), details, explanation, docker.cause if docker else "wrong_result"
    )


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
