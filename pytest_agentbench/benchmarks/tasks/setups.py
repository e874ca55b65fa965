"""This module runs a task's ``setup``, and keeps what it builds for every commit at which it would build the same.

The cache holds two kinds of folder. A *build* has the files that one run of the commands made. A *ready* snapshot is a
commit's snapshot with a build laid over it, by hard links. Workspaces start from that.
"""

import json
import os
import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ...core.errors import InfrastructureError
from ...core.hashing import digest
from ...host.cache import SETUPS, Progress, build_once, cache_dir, locked, note_use
from ...host.files import write_json, write_text
from ...host.secrets import redact
from ...host.text import shorten
from ...sandbox.copies import link_tree
from ...sandbox.downloads import credentials_in, download_variables, with_real_paths
from ...sandbox.mounts import WORKSPACE
from ...sandbox.running import RunningSandbox
from ...sandbox.spec import GIB, Limits, Sandbox, Spec
from ..index import SUBMODULE, Entry, commit_of, index_of
from ..protection import literally
from .blank_history import blank_history, needs_only_a_version
from .calls import Refused, call
from .inside import environments, files
from .task import TaskEnvironment
from .traces import READ_WITNESSES, has_read_history, mark_unread, trace_of

VENV, HOME = ".venv", ".home"
#: Raise this when the same commands would give another build.
_VERSION = 2
_RECORD = ".git/setup.json"
_LONGEST_SECONDS = 3600
_LIMITS = Limits(memory=8 * GIB, disk=32 * GIB)
# An installer may only test whether one of these exists, which leaves no trace.
_MANIFEST = re.compile(r"pyproject\.toml|setup\.(py|cfg)|requirements[^/]*\.txt|package(-lock)?\.json|[^/]*\.lock")
# Downloads and logs stay out of the build. They are large, and may name an index with its password.
_INSTALLERS = """\
export PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
export npm_config_cache="${TMPDIR:-/tmp}/npm" npm_config_update_notifier=false YARN_CACHE_FOLDER="${TMPDIR:-/tmp}/yarn"
"""


@dataclass(frozen=True)
class Build:
    """This describes what a run of the commands did. The paths are those of ``Trace``."""

    read: list[str] = field(default_factory=list)
    made: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    listed: list[str] = field(default_factory=list)
    #: The workspace was here. If that is a local sandbox's passing path, ``mentions`` lists the files that hold it.
    root: str = WORKSPACE
    mentions: list[str] = field(default_factory=list)
    #: This is the result of ``inputs_in`` for the commit at which it ran.
    inputs: str = ""
    #: If the commands read the history, this is the only commit that may use the build.
    only_for: str | None = None

    def inputs_in(self, entries: Mapping[str, Entry]) -> str:
        """Hash all of a commit that the build may depend on: the files that it touched, and the names that it saw."""
        touched = {*self.read, *self.made, *self.changed}
        folders = tuple(f"{path}/" for path in (*self.made, *self.changed))
        contents = {path: entry for path, entry in entries.items() if path in touched or path.startswith(folders)}
        return digest(contents, sorted(_names_in(set(self.listed), entries)))


def build_in(folder: Path) -> Build:
    """Describe a build, or what one has added to a snapshot. A plain snapshot has an empty one."""
    record = folder / _RECORD
    return Build(**json.loads(record.read_bytes())) if record.exists() else Build()


def command_variables(environment: TaskEnvironment, has_home: bool = False) -> dict[str, str]:
    """Return the variables of every command in a task, for ``Spec.command_env``."""
    env = {name: value.replace("$", "$$") for name, value in environment.env}
    env["PATH"] = re.sub(r"\$(\$PATH\b|\$\{PATH\})", r"\1", env.get("PATH", "$PATH"))
    if environment.setup:
        env |= {"VIRTUAL_ENV": f"$workspace/{VENV}", "PATH": f"$workspace/{VENV}/bin:{env['PATH']}"}
    return {"HOME": f"$workspace/{HOME}", **env} if has_home else env


class Setup:
    def __init__(self, environment: TaskEnvironment, sandbox: Sandbox, spec: Spec, progress: Progress) -> None:
        """``spec`` describes the task's workspace as it would be without the commands."""
        assert spec.project
        self._environment, self._sandbox, self._spec, self._progress = environment, sandbox, spec, progress
        self._snapshot, self._commit = spec.project, commit_of(spec.project)
        python = sandbox.provide(spec.recipe, progress).name
        self._key = digest(_VERSION, environment.setup, environment.env, sandbox.description, python)
        self._label = f"`{shorten(' && '.join(environment.setup), 100)}` at {self._commit[:8]}"

    def ready_snapshot(self) -> Path:
        """Return the snapshot as the commands leave it. The folder is shared, so nothing may write to it."""
        try:
            ready = build_once(cache_dir() / SETUPS / f"ready-{self._key}-{self._commit}", self._assemble)
        except (OSError, Refused) as error:
            raise InfrastructureError(f"Cannot keep the result of the setup {self._label}: {error}.") from None
        note_use(ready, f"snapshot after {self._label}")
        return ready

    def _assemble(self, folder: Path) -> None:
        source = self._provide_build()
        link_tree(self._snapshot, folder, leaving_out={*build_in(source).changed})
        link_tree(source, folder)

    def _provide_build(self) -> Path:
        with index_of(self._snapshot / ".git/objects", self._commit) as index:
            entries, blank = index.entries(), needs_only_a_version(self._environment.setup, index)
        named = {posixpath.normpath(word) for word in re.findall(r"[\w./-]+", " ".join(self._environment.setup))}
        declared = {
            path: entry
            for path, entry in entries.items()
            if path in named or _MANIFEST.fullmatch(path) or entry.mode == SUBMODULE
        }
        # Only builds that might be shared wait for one another.
        family = cache_dir() / SETUPS / f"build-{digest(self._key, declared)}"
        with locked(family):
            for folder in family.parent.glob(f"{family.name}-*"):
                build = build_in(folder)
                if build.only_for in (None, self._commit) and build.inputs == build.inputs_in(entries):
                    break
            else:
                target = family.with_name(f"{family.name}-{self._commit}")
                folder = build_once(target, lambda folder: self._build(folder, entries, blank))
        note_use(folder, self._label)
        return folder

    def _build(self, folder: Path, entries: Mapping[str, Entry], blank: bool) -> None:
        self._progress(f"Running the setup {self._label}. Tasks with the same dependencies share it.")
        settings, shown = with_real_paths(download_variables())
        own = dict(self._environment.env)
        settings = {name: value for name, value in settings.items() if name not in own}
        spec = replace(self._spec, limits=_LIMITS, programs=shown, on_host=True, network=True)
        spec = replace(spec, command_env=command_variables(self._environment, has_home=True))
        with closing(RunningSandbox(self._sandbox, spec)) as box:
            assert box.layout.host_folder
            copy = Path(box.layout.host_folder.path)
            if blank:
                blank_history(copy)
            mark_unread(copy)
            self._run_commands(box, settings)
            trace = trace_of(self._snapshot, copy)
            only_for = self._commit if not blank and has_read_history(self._snapshot, copy) else None
            link_tree(copy, folder, only={*trace.made, *trace.changed})
        if leaks := _files_holding(folder, credentials_in(settings)):
            raise InfrastructureError(
                f"The setup {self._label} left the password of an index or a proxy in {leaks[0]}, where agents would "
                "see it. Have the setup delete that file."
            )
        root = box.layout.scratch[0]
        mentions = [] if root == WORKSPACE else _files_holding(folder, [root])
        build = Build(*trace, root, [path for path in mentions if path not in entries and not path.endswith(".pyc")])
        write_text(folder / ".git/info/exclude", "".join(f"{literally(path)}\n" for path in build.made))
        write_json(folder / _RECORD, asdict(replace(build, inputs=build.inputs_in(entries), only_for=only_for)))

    def _run_commands(self, box: RunningSandbox, settings: Mapping[str, str]) -> None:
        def run(command: str) -> None:
            outcome = box.run(_INSTALLERS + command, timeout=_LONGEST_SECONDS, cwd=".", env=settings, stdin=b"")
            if outcome.status:
                ending = f"failed (exit status {outcome.status})"
                if outcome.exceeded:
                    ending = _LIMITS.describe(outcome.exceeded, _LONGEST_SECONDS)
                output = shorten(redact(f"$ {command}\n{outcome.output}"), 6000)
                raise InfrastructureError(
                    f"The setup at {self._commit[:8]} {ending}. Check `setup` in task.toml, and the network."
                    f"\n\n{output}"
                )

        run(f"{READ_WITNESSES} && mkdir -p {HOME}")
        call(box, environments.make_venv, VENV)
        for command in self._environment.setup:
            run(command)
        for project in call(box, environments.copied_projects):
            run(f"python3 -m pip install --no-deps --editable {shlex.quote(project)}")
        run(f"rmdir {HOME} || true")


def _names_in(folders: Collection[str], paths: Iterable[str]) -> set[str]:
    """Return the files and folders that lie directly in these folders."""
    found = set()
    for path in paths:
        while path:
            if (parent := posixpath.dirname(path)) in folders:
                found.add(path)
            path = parent
    return found


def _files_holding(folder: Path, texts: Collection[str]) -> list[str]:
    """List the files that hold any of these texts, and the links whose targets do."""
    if not texts:
        return []
    pattern = re.compile(b"|".join(re.escape(os.fsencode(text)) for text in texts))
    return [path for path, _ in files.walk(str(folder)) if pattern.search(files.content(str(folder / path)))]
