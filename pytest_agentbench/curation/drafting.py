"""This module drafts a task from a commit that fixed something and added tests for it."""

import json
import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..benchmarks.index import LINK, NO_FILE, SUBMODULE, File, Index, index_of
from ..benchmarks.protection import find_tests, literally
from ..benchmarks.tasks.folder import HIDDEN, PROMPT, REFERENCE, SETTINGS, read_tasks
from ..benchmarks.tasks.task import UNWRITTEN, PatchTask
from ..core.errors import InputError
from ..host.files import remove_tree
from ..host.git import GitFailed, git_text
from ..host.text import printable
from .python_projects import TEST_MODULE, PythonProject

PLACEHOLDER_PROMPT = f"""\
{UNWRITTEN}

Replace this text with the problem as its reporter saw it: what they did, what happened and what they expected.
Name any new function or option that the hidden tests call. Leave out the cause and the cure.
"""
#: A folder whose name begins so holds a task that is not yet finished.
SCRATCH_PREFIX = ".draft-"
_CONFTEST = '# The tests below belong to tasks, and run only in a sandbox.\ncollect_ignore_glob = ["*"]\n'
_DATA_SUFFIXES = {".json", ".jsonl", ".yaml", ".yml", ".xml", ".csv", ".tsv", ".txt", ".bin", ".gz", ".zip", ".png"}
_DOCUMENTATION = re.compile(r"(docs?|\.github)/.*|.*\.(md|rst)")


class Unsuitable(InputError):
    """No task can be made of a commit."""

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(f"The commit {reason}. {remedy}")
        self.reason = reason


@dataclass(frozen=True)
class DraftOptions:
    """These are the choices of ``agentbench draft`` that go into each task. What is left out is worked out."""

    command: str | None = None
    setup: Sequence[str] = ()
    results: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    #: Files that match these patterns count as tests, besides the usual ones.
    tests: Sequence[str] = ()
    requirements: Sequence[str] = ()
    python: str | None = None
    image: str | None = None
    timeout: float | None = None


class Repository:
    """This is the user's own repository, which is only read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            self.objects = (folder / self.git("rev-parse", "--git-path", "objects")).resolve()
            bare = self.git("rev-parse", "--is-inside-work-tree") != "true"
            self.root = Path(self.git("rev-parse", "--absolute-git-dir" if bare else "--show-toplevel")).resolve()
        except GitFailed as error:
            raise InputError(f"Cannot use {folder.absolute()} ({error}). Name a clone with --repository.") from None

    def git(self, *arguments: str) -> str:
        return git_text(self._folder, *arguments, users_repository=True)

    def resolve(self, revision: str) -> str:
        try:
            return self.git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except GitFailed:
            raise InputError(f"{self.root} has no commit {revision!r}. Check it with `git log`, or fetch it.") from None

    def between(self, span: str) -> list[str]:
        """List the commits of ``A..B``, newest first. A merge only repeats the commits that it brings in."""
        start, _, end = span.partition("..")
        if end.startswith("."):
            raise InputError(f"Write the range {span!r} with two dots.")
        ends = [self.resolve(end or "HEAD"), f"^{self.resolve(start or 'HEAD')}"]
        return self.git("rev-list", "--no-merges", *ends, "--").split()

    def parent_and_message(self, commit: str) -> tuple[str | None, str]:
        headers, _, message = self.git("cat-file", "commit", commit).partition("\n\n")
        parent = re.search(r"^parent (\w+)$", headers, re.MULTILINE)
        return parent[1] if parent else None, message


@dataclass(frozen=True)
class Draft:
    #: These are the files of the task's folder.
    files: Mapping[str, File]
    #: This command runs only the commit's own tests, and explains no failure. It is None if we know of none.
    quick_command: str | None
    #: This is false if the reference changes nothing but documentation.
    changes_source: bool


def task_name(commit: str) -> str:
    return f"fix-{commit[:8]}"


def draft_commit(repository: Repository, fix: str, options: DraftOptions, output: Path, prompt: str) -> Draft:
    """Make a task, for a folder inside ``output``, that starts at the commit's first parent.

    The commit's tests become the hidden tests, and the rest of it becomes the reference patch.
    """
    parent, message = repository.parent_and_message(fix)
    if parent is None:
        raise Unsuitable("is the first commit", "There is nothing to start from, so name a fix.")
    try:
        with index_of(repository.objects, parent) as index:
            hidden, reference = _split_commit(index, fix, options.tests)
            changes_source = not all(map(is_documentation, index.changes()))
            index.reset()
            project = PythonProject(index)
    except GitFailed as error:
        raise Unsuitable("cannot be read", f"Is the clone complete?\n\n{error}") from None
    modules = [path for path in hidden if TEST_MODULE.search(path)]
    if not (options.command or modules):
        raise Unsuitable("has no Python test module", "Say how to run its tests with --command.")
    settings = {
        "repository": os.path.relpath(repository.root, output.resolve() / "task"),
        "commit": parent,
        **_environment(project, options),
        "command": options.command or project.suite_command(modules),
        "results": options.results,
        "timeout": options.timeout,
        "protected": options.tests,
    }
    # The commit message tends to give the fix away, so it goes into task.toml, which no agent sees.
    notes = [f"Drafted from {fix}. The agent does not see this file.", "", *printable(message).strip().splitlines()]
    lines = [f"# {line}".rstrip() for line in notes] + [""]
    lines += [f"{key} = {_toml(value)}" for key, value in settings.items() if value]
    texts = {SETTINGS: "\n".join(lines) + "\n", PROMPT: prompt, REFERENCE: reference}
    files = {path: File("100644", text.encode(errors="backslashreplace")) for path, text in texts.items()}
    files |= {f"{HIDDEN}/{path}": file for path, file in hidden.items()}
    quick_command = None if options.command else f"{project.pytest_on(modules)} --assert=plain --tb=no"
    return Draft(files, quick_command, changes_source)


@contextmanager
def written(draft: Draft, output: Path) -> Iterator[tuple[Path, PatchTask]]:
    """Write the draft to a scratch folder in ``output``, and yield that with its task. Rename the folder to keep it."""
    output.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=output))
    try:
        folder.chmod(0o755)
        # Links are made last, so that nothing is written through one.
        for name, file in sorted(draft.files.items(), key=lambda item: item[1].mode == LINK):
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if file.mode == LINK:
                path.symlink_to(os.fsdecode(file.data))
            else:
                path.write_bytes(file.data)
                path.chmod(int(file.mode[-3:], 8))
        yield folder, read_tasks(folder)[0]
    finally:
        remove_tree(folder)


def publish(draft: Draft, target: Path) -> None:
    """Write the task's folder. It is checked and then renamed into place, so a broken task never appears."""
    with written(draft, target.parent) as (folder, _):
        alone = all(path.name.startswith(".") for path in target.parent.iterdir())
        if alone:  # In a folder with other content, this conftest.py could hide the user's own tests.
            (target.parent / "conftest.py").write_text(_CONFTEST)
        folder.rename(target)


def is_documentation(path: str) -> bool:
    return bool(_DOCUMENTATION.fullmatch(path))


def _split_commit(index: Index, fix: str, patterns: Sequence[str]) -> tuple[dict[str, File], str]:
    """Split the commit into its test files, which become the hidden tests, and a patch of everything else.

    The index is left with that patch's changes.
    """
    index.reset(fix)
    changes = index.changes()
    tests = sorted(find_tests(index, patterns, PythonProject(index).testpaths) & changes.keys())
    tests += _data_of(tests, index, patterns)
    added = {path: new for path in tests if (new := changes[path][1]).mode not in (NO_FILE, SUBMODULE)}
    if not added:
        raise Unsuitable("adds or changes no test", "If it does, name those files with --tests=PATTERN.")
    hidden = {path: index.load(path, entry) for path, entry in added.items()}
    index.put({path: changes[path][0] for path in tests})
    if not (reference := index.patch()):
        raise Unsuitable("changes only tests", "If a file among them is the fix, pass --tests='!PATH'.")
    return hidden, reference


def _data_of(tests: Sequence[str], index: Index, patterns: Sequence[str]) -> list[str]:
    """Return the new data files that the commit's tests name and its source does not, wherever they lie."""
    changes = index.changes()
    added = [path for path, (old, _) in changes.items() if old.mode == NO_FILE and path not in tests]
    candidates = [path for path in added if Path(path).suffix in _DATA_SUFFIXES]
    if not (tests and candidates):
        return []
    texts = {path: index.blob(new) for path, (_, new) in changes.items() if new.mode not in (NO_FILE, SUBMODULE)}

    def is_data(path: str) -> bool:
        name = os.fsencode(Path(path).name)
        naming = {other for other, text in texts.items() if name in text and not is_documentation(other)} - {path}
        return bool(naming) and naming <= set(tests)

    data = list(filter(is_data, candidates))
    # The user's own patterns come last, so that they can take a file out again.
    return sorted(index.matching([*map(literally, data), *patterns]) & set(data))


def _environment(project: PythonProject, options: DraftOptions) -> dict[str, object]:
    """Return the settings of ``task.toml`` that say what the tests need."""
    setup, requirements = list(options.setup), list(options.requirements)
    needs_pytest = "pytest" in (options.command or "pytest")
    arguments = [] if setup else project.install_arguments(with_pytest=needs_pytest, with_project=project.is_package)
    if setup and needs_pytest:
        requirements.append("pytest")
    if options.image:  # It brings the libraries, but cannot have the workspace's copy of the project.
        if project.is_package and not setup:
            setup = ["python3 -m pip install -e ."]
        return {"image": options.image, "setup": setup, "env": options.env}
    if "-e" in arguments or "-r" in arguments or any(";" in each for each in arguments):
        choices = [arguments]
        if project.may_be_application:
            choices.append(project.install_arguments(with_pytest=needs_pytest, with_project=False))
        commands = [shlex.join(["uv", "pip", "install", *choice, *requirements]) for choice in choices]
        setup, requirements = [" || ".join(commands)], ["uv"]
    else:
        requirements += arguments
    return {
        "python": options.python or project.python,
        "requirements": requirements,
        "setup": setup,
        "env": options.env,
    }


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_toml(name)} = {_toml(item)}" for name, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
