"""This module describes an incident as the dataset records it, and makes a task of it."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from ...core.hashing import digest
from ...core.task import Problem, Task
from .blocks import Block
from .prompts import Templates, own_messages, paper_messages


@dataclass(frozen=True)
class System:
    key: str
    url: str
    language: str


@dataclass(frozen=True)
class Incident:
    #: The name has the form ``<system>-<number>``.
    name: str
    system: System
    #: The revision is a tag, or a full or abbreviated hash.
    revision: str
    title: str
    description: str
    attachments: tuple[Path, ...]
    issue_link: str
    fix_link: str
    lite: bool
    gold: tuple[Block, ...]

    @property
    def report(self) -> str:
        return f"Title: {self.title}\n\n{self.description.strip()}"


@dataclass(frozen=True)
class DiagnosisTask(Task):
    incident: Incident = field(repr=False)
    messages: tuple[tuple[str, str], ...] = field(repr=False)

    @property
    def problem(self) -> Problem:
        return Problem(self.kind, self.prompt, [{"role": role, "content": text} for role, text in self.messages])


def make_task(incident: Incident, templates: Templates | None) -> DiagnosisTask:
    """Make the incident's task, with the paper's instructions if their templates are given, and else with ours."""
    names = [path.name for path in incident.attachments]
    if templates:
        messages = paper_messages(templates, incident.report, names)
        # The hash covers the templates and not the rendered text, which names the host's kernel.
        asked: object = [templates.system, templates.user, incident.report]
    else:
        asked = messages = own_messages(incident.report, names)
    files = [(path.name, path.stat().st_size) for path in incident.attachments]
    return DiagnosisTask(
        id=incident.name,
        kind="diagnosis",
        prompt="\n\n".join(text for _, text in messages),
        tags=tuple(filter(None, [incident.system.key, incident.system.language, "lite" if incident.lite else ""])),
        hash=digest(asked, files, incident.revision, [asdict(block) for block in incident.gold]),
        incident=incident,
        messages=tuple(messages),
    )
