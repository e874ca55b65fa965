"""This module reads a folder of tasks."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

from ...core.errors import InputError
from ...core.hashing import digest
from ...host.user_files import read_text
from ..index import File
from .inside.files import content, walk
from .settings import read_settings
from .task import PatchTask

SETTINGS, PROMPT, REFERENCE, HIDDEN, FILES = "task.toml", "prompt.md", "reference.patch", "hidden", "files"
_HOW = "The repository is in your working directory. Edit its files there: your changes are the answer."
# Running the tests in place, or a file manager, leaves these files. They would change the task's hash.
_LITTER = re.compile(r"(^|/)(__pycache__/|\.\w+_cache/|\.DS_Store$)")
_MOST_BYTES = 64 << 20


def read_tasks(folder: Path) -> list[PatchTask]:
    """Read the task in this folder, or if the folder is not a task itself, the task in each subfolder."""
    try:
        if (folder / SETTINGS).exists():
            return [_read_task(folder.resolve())]
        subfolders = [each for each in folder.iterdir() if each.is_dir() and not each.name.startswith((".", "_"))]
        tasks = sorted(map(_read_task, sorted(subfolders)), key=lambda task: task.id)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. Name a folder of tasks.") from None
    if not tasks:
        raise InputError(f"{folder} holds no task. Each is a folder with a {SETTINGS}; `agentbench draft` makes one.")
    for first, second in pairwise(tasks):
        if first.id == second.id:
            raise InputError(f"{folder} has two tasks named {first.id!r}, spelled in different ways. Rename one.")
    return tasks


def files_hash(files: Mapping[str, File]) -> str:
    return digest({path: [file.mode, hashlib.sha256(file.data).hexdigest()] for path, file in files.items()})


def _read_task(folder: Path) -> PatchTask:
    for name in (SETTINGS, PROMPT, REFERENCE, HIDDEN):
        if not (folder / name).exists():
            raise InputError(f"{folder} has no {name}. Add it, or begin the folder's name with _ to leave it out.")
    settings = read_settings(folder / SETTINGS)
    if bool(settings.commit) == (folder / FILES).exists():
        has = "both a repository and" if settings.commit else "neither a repository nor"
        raise InputError(f"{folder} has {has} a folder {FILES}/. The agent starts from one of the two.")
    request = re.sub(r"\r\n?", "\n", read_text(folder / PROMPT)).strip()
    if not request:
        raise InputError(f"{folder / PROMPT} is empty. Write there what the agent is to do.")
    prompt, reference = f"{request}\n\n{_HOW}", _read_patch(folder / REFERENCE)
    hidden, files = _read_files(folder / HIDDEN), {} if settings.commit else _read_files(folder / FILES)
    if not hidden:
        raise InputError(f"{folder / HIDDEN} is empty. Put the tests there, at their paths in the repository.")
    start = settings.commit.hash if settings.commit else files_hash(files)
    grading = [files_hash(hidden), settings.command, settings.timeout, settings.protected, reference]
    needs = settings.environment
    if needs.setup or needs.env or settings.results:  # A task without these has the hash that stored runs know it by.
        grading += [needs.setup, needs.env, settings.results]
    return PatchTask(
        id=unicodedata.normalize("NFC", folder.name),
        kind="patch",
        prompt=prompt,
        tags=settings.tags,
        hash=digest(prompt, start, [needs.requirements, needs.python, needs.image], grading),
        start=settings.commit or files,
        environment=settings.environment,
        hidden=hidden,
        command=settings.command,
        results=settings.results,
        timeout=settings.timeout,
        protected=settings.protected,
        reference=reference,
    )


def _read_patch(path: Path) -> str:
    patch = read_text(path)
    if not (header := re.search(r"^(diff --git|\+\+\+) .*", patch, re.MULTILINE)):
        raise InputError(f"{path} is not a patch. Make it with `git diff --binary`.")
    # Git ends its own lines with LF, so here every line was converted. Otherwise a CR belongs to the patched file.
    patch = patch.replace("\r\n", "\n") if header[0].endswith("\r") else patch
    return patch if patch.endswith("\n") else f"{patch}\n"


def _read_files(folder: Path) -> dict[str, File]:
    modes = {path: mode for path, mode in sorted(walk(str(folder))) if not _LITTER.search(path)}
    if sum((folder / path).lstat().st_size for path in modes) > _MOST_BYTES:
        raise InputError(f"{folder} holds more than {_MOST_BYTES >> 20} MiB. Keep large files in a repository.")
    return {path: File(mode, content(str(folder / path))) for path, mode in modes.items()}
