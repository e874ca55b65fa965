"""Draft a task from a commit that fixed something and added tests for it."""

import argparse
import json
import os
import re
import shlex
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from ..benchmarks.tasks.folder import HIDDEN, PROMPT, REFERENCE, SETTINGS, read_tasks
from ..benchmarks.tasks.index import NO_FILE, SUBMODULE, Index, index_of
from ..benchmarks.tasks.protection import TESTS
from ..benchmarks.tasks.settings import parse_toml
from ..benchmarks.tasks.task import LINK, UNWRITTEN, File
from ..core.errors import InputError
from ..host.git import GitFailed, git_text
from ..host.text import count, printable
from ..host.user_files import read_text

_STUB = f"""\
{UNWRITTEN}

Replace this text with the problem as its reporter saw it: what they did, what happened and what they expected.
Name any new function or option that the hidden tests call. Leave out the cause and the cure.
"""
_CONFTEST = '# The tests below belong to tasks, and run only in a sandbox.\ncollect_ignore_glob = ["*"]\n'
_PYTHON_TEST = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("commit", metavar="COMMIT", help="the fix; the agent starts from its first parent")
    add("--repository", type=Path, default=Path(), metavar="DIR", help="default: the current one")
    add("--output", type=Path, default=Path("tasks"), metavar="DIR", help="the folder of tasks; default: tasks")
    add("--name", help="the task's id; default: fix- and the start of the hash")
    add("--prompt", type=Path, metavar="FILE", help="the problem in words, such as the bug report")
    add("--command", help="runs the hidden tests; default: pytest on the commit's test files")
    add("--tests", action="append", default=[], metavar="PATTERN", help="further files that are tests; repeatable")
    needs = parser.add_mutually_exclusive_group().add_argument
    needs("--requirement", action="append", default=[], metavar="PACKAGE", help="a library to install; repeatable")
    needs("--image", help="a container image to work in")


def run(arguments: argparse.Namespace) -> int:
    repository, objects, fix = _locate(arguments.repository, arguments.commit)
    headers, _, message = _ask(repository, "cat-file", "commit", fix).partition("\n\n")
    if not (parent := re.search(r"^parent (\w+)$", headers, re.MULTILINE)):
        raise InputError(f"{arguments.commit} is the first commit, so there is nothing to start from. Name a fix.")
    name = arguments.name or f"fix-{fix[:8]}"
    if "/" in name or name.startswith((".", "_")):
        raise InputError(f"{name!r} cannot name a task. Leave out slashes, and a leading dot or underscore.")
    target = arguments.output / name
    if os.path.lexists(target):
        raise InputError(f"{target} exists. Delete it, or pass another --name.")

    try:
        with index_of(objects, parent[1]) as index:
            hidden, reference = _split(index, fix, arguments.tests)
            settings = _how_to_test(index, hidden, arguments)
    except GitFailed as error:
        raise InputError(f"Cannot read {arguments.commit} and its parent. Is the clone complete?\n\n{error}") from None
    start = {"repository": os.path.relpath(repository, target.resolve()), "commit": parent[1]}
    # The message tends to name the cure, so it goes where no agent reads.
    notes = [f"Drafted from {fix}. The agent does not see this file.", "", *printable(message).strip().splitlines()]
    lines = [f"# {line}".rstrip() for line in notes] + [""]
    lines += [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in (start | settings).items() if value]
    prompt = read_text(arguments.prompt) if arguments.prompt else _STUB
    texts = {SETTINGS: "\n".join(lines) + "\n", PROMPT: prompt, REFERENCE: reference}
    files = {path: File("100644", text.encode(errors="backslashreplace")) for path, text in texts.items()}
    _publish(target, files | {f"{HIDDEN}/{path}": file for path, file in hidden.items()})

    option = shlex.quote(f"--agentbench=tasks:{target}")
    print(printable(f"Drafted {target}, with {count(len(hidden), 'hidden file')}. Next:"))
    if not arguments.prompt:
        print(printable(f"  write {target / PROMPT}"))
    print(printable(f"  pytest --agent=oracle {option}  # must pass\n  pytest --agent=null {option}  # must fail"))
    return 0


def _ask(repository: Path, *arguments: str) -> str:
    return git_text(repository, *arguments, users_repository=True)


def _locate(folder: Path, revision: str) -> tuple[Path, Path, str]:
    """The repository's root, its objects, and the commit's hash."""
    try:
        objects = folder / _ask(folder, "rev-parse", "--git-path", "objects")
        bare = _ask(folder, "rev-parse", "--is-inside-work-tree") != "true"
        root = _ask(folder, "rev-parse", "--absolute-git-dir" if bare else "--show-toplevel")
    except GitFailed as error:
        raise InputError(f"Cannot use {folder.absolute()} ({error}). Name a clone with --repository.") from None
    try:
        commit = _ask(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except GitFailed:
        raise InputError(f"{root} has no commit {revision!r}. Check it with `git log`, or fetch it.") from None
    return Path(root).resolve(), objects.resolve(), commit


def _split(index: Index, fix: str, patterns: list[str]) -> tuple[dict[str, File], str]:
    """The commit's tests, and the rest of it as a patch."""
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


def _how_to_test(index: Index, hidden: Mapping[str, File], arguments: argparse.Namespace) -> dict[str, object]:
    entries, command = index.entries(), arguments.command
    requirements: list[str] = []
    with suppress(KeyError, ValueError, TypeError):
        project = index.load("pyproject.toml", entries["pyproject.toml"]).data.decode("utf-8-sig")
        # One with a marker may not be installed, which would look like a broken environment.
        requirements += [each for each in parse_toml(project)["project"]["dependencies"] if ";" not in each]
    requirements += arguments.requirement
    if not command:
        if not (modules := [f"./{path}" for path in hidden if _PYTHON_TEST.search(path)]):
            raise InputError("The commit has no Python test module. Say how to run its tests with --command.")
        in_src = any(path.startswith("src/") and path.endswith(".py") for path in entries)
        # A project's addopts often need plugins, for coverage above all.
        command = "PYTHONPATH=src " * in_src + shlex.join(["python3", "-m", "pytest", "-q", "-oaddopts=", *modules])
        if not any(re.match(r"pytest(?![\w.-])", each, re.IGNORECASE) for each in requirements):
            requirements.append(f"pytest=={version('pytest')}")
    needs = {"image": arguments.image} if arguments.image else {"requirements": requirements}
    return {**needs, "command": command, "protected": arguments.tests}


def _publish(target: Path, files: Mapping[str, File]) -> None:
    """The task appears whole and readable, or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    alone = not any(target.parent.iterdir())
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        # Links last, so that nothing is written through one.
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
    if alone:  # Anywhere else it could hide the user's own tests.
        (target.parent / "conftest.py").write_text(_CONFTEST)
