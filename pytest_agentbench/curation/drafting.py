"""This module drafts a task from a commit that fixed something and added tests for it."""

import json
import os
import re
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from ..benchmarks.tasks.folder import HIDDEN, PROMPT, REFERENCE, SETTINGS, read_tasks
from ..benchmarks.tasks.index import NO_FILE, SUBMODULE, Index, index_of
from ..benchmarks.tasks.protection import TESTS
from ..benchmarks.tasks.settings import parse_toml
from ..benchmarks.tasks.task import LINK, UNWRITTEN, File
from ..core.errors import InputError
from ..host.git import GitFailed, git_text
from ..host.text import printable
from ..host.user_files import read_text

_PLACEHOLDER_PROMPT = f"""\
{UNWRITTEN}

Replace this text with the problem as its reporter saw it: what they did, what happened and what they expected.
Name any new function or option that the hidden tests call. Leave out the cause and the cure.
"""
_CONFTEST = '# The tests below belong to tasks, and run only in a sandbox.\ncollect_ignore_glob = ["*"]\n'
_PYTHON_TEST = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")


@dataclass(frozen=True)
class DraftRequest:
    """This says which commit to make a task of, and holds the choices that ``agentbench draft`` offers."""

    repository: Path
    commit: str
    #: The task's folder is made inside this one.
    output: Path
    name: str | None = None
    #: Without this file, the task gets a placeholder prompt for the user to replace.
    prompt: Path | None = None
    command: str | None = None
    #: Files that match these patterns count as tests, besides the usual ones.
    tests: Sequence[str] = ()
    requirements: Sequence[str] = ()
    image: str | None = None


@dataclass(frozen=True)
class DraftedTask:
    folder: Path
    hidden_files: Sequence[str]


def draft_task(request: DraftRequest) -> DraftedTask:
    """Write a task that starts at the commit's first parent.

    The commit's tests become the hidden tests, and the rest of it becomes the reference patch.
    """
    repository, objects, fix = _locate(request.repository, request.commit)
    headers, _, message = _users_git(repository, "cat-file", "commit", fix).partition("\n\n")
    if not (parent := re.search(r"^parent (\w+)$", headers, re.MULTILINE)):
        raise InputError(f"{request.commit} is the first commit, so there is nothing to start from. Name a fix.")
    name = request.name or f"fix-{fix[:8]}"
    if "/" in name or name.startswith((".", "_")):
        raise InputError(f"{name!r} cannot name a task. Leave out slashes, and a leading dot or underscore.")
    target = request.output / name
    if os.path.lexists(target):
        raise InputError(f"{target} exists. Delete it, or pass another --name.")

    try:
        with index_of(objects, parent[1]) as index:
            hidden, reference = _split_commit(index, fix, request.tests)
            settings = _test_settings(index, hidden, request)
    except GitFailed as error:
        raise InputError(f"Cannot read {request.commit} and its parent. Is the clone complete?\n\n{error}") from None
    start = {"repository": os.path.relpath(repository, target.resolve()), "commit": parent[1]}
    # The commit message tends to give the fix away, so it goes into task.toml, which no agent sees.
    notes = [f"Drafted from {fix}. The agent does not see this file.", "", *printable(message).strip().splitlines()]
    lines = [f"# {line}".rstrip() for line in notes] + [""]
    lines += [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in (start | settings).items() if value]
    prompt = read_text(request.prompt) if request.prompt else _PLACEHOLDER_PROMPT
    texts = {SETTINGS: "\n".join(lines) + "\n", PROMPT: prompt, REFERENCE: reference}
    files = {path: File("100644", text.encode(errors="backslashreplace")) for path, text in texts.items()}
    _publish(target, files | {f"{HIDDEN}/{path}": file for path, file in hidden.items()})
    return DraftedTask(target, list(hidden))


def _users_git(repository: Path, *arguments: str) -> str:
    return git_text(repository, *arguments, users_repository=True)


def _locate(folder: Path, revision: str) -> tuple[Path, Path, str]:
    """Return the repository's root, the folder of its objects, and the commit's full hash."""
    try:
        objects = folder / _users_git(folder, "rev-parse", "--git-path", "objects")
        bare = _users_git(folder, "rev-parse", "--is-inside-work-tree") != "true"
        root = _users_git(folder, "rev-parse", "--absolute-git-dir" if bare else "--show-toplevel")
    except GitFailed as error:
        raise InputError(f"Cannot use {folder.absolute()} ({error}). Name a clone with --repository.") from None
    try:
        commit = _users_git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except GitFailed:
        raise InputError(f"{root} has no commit {revision!r}. Check it with `git log`, or fetch it.") from None
    return Path(root).resolve(), objects.resolve(), commit


def _split_commit(index: Index, fix: str, patterns: Sequence[str]) -> tuple[dict[str, File], str]:
    """Split the commit into its test files, which become the hidden tests, and a patch of everything else."""
    index.reset(fix)
    changes = index.changes()
    tests = sorted(index.matching([*TESTS, *patterns]) & changes.keys())
    written = {path: new for path in tests if (new := changes[path][1]).mode not in (NO_FILE, SUBMODULE)}
    if not written:
        raise InputError("The commit adds or changes no test. If it does, name those files with --tests=PATTERN.")
    hidden = {path: index.load(path, entry) for path, entry in written.items()}
    index.put({path: changes[path][0] for path in tests})
    if not (reference := index.patch()):
        raise InputError("The commit changes only tests. If a file among them is the fix, pass --tests='!PATH'.")
    return hidden, reference


def _test_settings(index: Index, hidden: Mapping[str, File], request: DraftRequest) -> dict[str, object]:
    """Work out the settings of ``task.toml`` that run the hidden tests, and that say what those need."""
    entries, command = index.entries(), request.command
    requirements: list[str] = []
    with suppress(KeyError, ValueError, TypeError):
        project = index.load("pyproject.toml", entries["pyproject.toml"]).data.decode("utf-8-sig")
        # A dependency with a marker is left out. It may not get installed, which would look like a broken environment.
        requirements += [each for each in parse_toml(project)["project"]["dependencies"] if ";" not in each]
    requirements += request.requirements
    if not command:
        if not (modules := [f"./{path}" for path in hidden if _PYTHON_TEST.search(path)]):
            raise InputError("The commit has no Python test module. Say how to run its tests with --command.")
        # The project's addopts are cleared, because they often need plugins, above all for coverage.
        command = shlex.join(["python3", "-m", "pytest", "-q", "-oaddopts=", *modules])
        if any(path.startswith("src/") and path.endswith(".py") for path in entries):
            command = f"PYTHONPATH=src {command}"
        if not any(re.match(r"pytest(?![\w.-])", each, re.IGNORECASE) for each in requirements):
            requirements.append(f"pytest=={version('pytest')}")
    needs = {"image": request.image} if request.image else {"requirements": requirements}
    return {**needs, "command": command, "protected": request.tests}


def _publish(target: Path, files: Mapping[str, File]) -> None:
    """Write the task's folder. It is checked and then renamed into place, so a broken task never appears."""
    target.parent.mkdir(parents=True, exist_ok=True)
    alone = not any(target.parent.iterdir())
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        # Links are made last, so that nothing is written through one.
        for name, file in sorted(files.items(), key=lambda item: item[1].mode == LINK):
            path = draft / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if file.mode == LINK:
                path.symlink_to(os.fsdecode(file.data))
            else:
                path.write_bytes(file.data)
                path.chmod(int(file.mode[-3:], 8))
        read_tasks(draft)
        draft.rename(target)
    if alone:  # In a folder with other content, this conftest.py could hide the user's own tests.
        (target.parent / "conftest.py").write_text(_CONFTEST)
