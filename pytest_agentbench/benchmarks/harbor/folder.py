"""Reading one task's folder, or a folder of them. Nothing is built or run."""

import json
import re
from itertools import dropwhile
from pathlib import Path

from ...core.errors import InputError
from ...core.hashing import digest
from ...host.user_files import read_text, read_toml
from .files import files_hash
from .settings import Settings, settings_from, unknown_keys
from .task import INSTRUCTION, SETTINGS, HarborTask

_OLD_SETTINGS = "task.yaml"
# Such a comment marks the task for those who filter training data.
_CANARY = re.compile(r"\s*(#.*canary.*|<!--.*canary.*-->\s*)", re.IGNORECASE)


def read_tasks(folder: Path) -> list[HarborTask]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name a Harbor task's folder, or a folder of those.")
    tasks: dict[str, HarborTask] = {}
    try:
        is_one = (folder / SETTINGS).exists() or (folder / _OLD_SETTINGS).exists()
        for task in map(_read_task, [folder] if is_one else sorted(filter(_is_meant_as_a_task, folder.iterdir()))):
            if (first := tasks.setdefault(task.id, task)) is not task:
                raise InputError(f"{first.folder} and {task.folder} are both named {task.id!r}. Rename one.")
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.") from None
    if not tasks:
        raise InputError(f"Neither {folder} nor a folder directly in it has a {SETTINGS}. Check the path.")
    return list(tasks.values())


def groups_of(settings: Settings) -> dict[str, list[str]]:
    """Find the task's labels. Its metadata is free in form, so whatever is not text is passed over."""
    metadata, keywords = settings.metadata, settings.task.keywords if settings.task else ()
    groups = {name: _texts(metadata.get(name)) for name in ("difficulty", "category")}
    groups["tag"] = sorted({*_texts(metadata.get("tags")), *keywords})
    return {name: labels for name, labels in groups.items() if labels}


def _is_meant_as_a_task(folder: Path) -> bool:
    return not folder.name.startswith(".") and any(
        (folder / name).exists() for name in (SETTINGS, _OLD_SETTINGS, INSTRUCTION)
    )


def _read_task(folder: Path) -> HarborTask:
    if (folder / _OLD_SETTINGS).exists() and not (folder / SETTINGS).exists():
        raise InputError(
            f"{folder} has a {_OLD_SETTINGS}, so it is a task of Terminal-Bench 1. Convert it to Harbor's format."
        )
    table = read_toml(folder / SETTINGS)
    settings = settings_from(table, folder / SETTINGS)
    prompt = _prompt(folder / INSTRUCTION) if (folder / INSTRUCTION).exists() else ""
    warnings = list(unknown_keys(table, settings))
    if settings.artifacts or settings.verifier.collect:
        warnings.append("`artifacts` and `collect` are ignored, and only text files under /logs are kept.")
    return HarborTask(
        id=settings.task.name if settings.task else folder.resolve().name,
        prompt=prompt,
        kind="terminal",
        tags=tuple(label for labels in groups_of(settings).values() for label in labels),
        hash=digest(prompt.rstrip(), _as_json(table), files_hash(folder)),
        folder=folder,
        settings=settings,
        warnings=tuple(warnings),
    )


def _as_json(table: dict[str, object]) -> str:
    return json.dumps(table, default=str, sort_keys=True)  # TOML has dates too.


def _prompt(path: Path) -> str:
    lines = re.split(r"\r\n?|\n", read_text(path))
    return "\n".join(dropwhile(lambda line: not line.strip(), dropwhile(_CANARY.fullmatch, lines)))


def _texts(value: object) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str) and each]
