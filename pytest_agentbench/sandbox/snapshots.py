"""This module keeps one clone of each repository in the cache, and one snapshot of each commit that a task needs.

A snapshot is a repository of its own, holding the commit and its ancestors. A work tree or a shared
object store would let an agent read later commits, the fix among them.
"""

import os
import re
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from ..core.errors import InfrastructureError
from ..core.hashing import digest
from ..host import processes
from ..host.cache import Progress, build_once, cache_dir, locked, note_use
from ..host.files import write_text
from ..host.git import git, git_online, git_text, without_credentials
from .runtime import Runtime
from .sites import SandboxSite
from .spec import Spec, sandbox_owner
from .workspace import SandboxedWorkspace

_FULL_HASH = re.compile(r"[0-9a-f]{40}")
_MIRROR = "Check the network, or name a mirror with `git config --global url.MIRROR.insteadOf URL`."
_SETTINGS = {
    "core.logAllRefUpdates": "false",
    # In a copy or an overlay only size and time stay the same. Without these, git would reread every file.
    "core.trustctime": "false",
    "core.checkStat": "minimal",
    # Automatic garbage collection would rewrite the whole history into the workspace's own space.
    "gc.auto": "0",
}


def snapshot_workspace(url: str, revision: str, files: Mapping[str, Path], runtime: Runtime) -> SandboxedWorkspace:
    """Return a workspace that starts as the repository at this revision, with these files added.

    Its Python has no libraries.
    """

    def spec() -> Spec:
        snapshot = runtime.shared(f"snapshot {url} {revision}", lambda: nullcontext(_snapshot(url, revision, runtime)))
        return replace(runtime.python(), project=snapshot)

    workspace = SandboxedWorkspace(SandboxSite(runtime.sandbox, spec))
    for name, file in files.items():
        workspace._handle.stage(name, file)
    return workspace


def _snapshot(url: str, revision: str, runtime: Runtime) -> Path:
    """Return the folder of the snapshot at a tag, or at a full or abbreviated hash.

    The folder is shared, so nothing may write to it.
    """
    label = f"{without_credentials(url).removeprefix(f'{cache_dir()}/clones/')} at {revision}"

    def clone() -> Path:
        return runtime.shared(f"clone {url}", lambda: nullcontext(_clone(url, runtime.progress)))

    # The resolved hash is kept, so that a snapshot outlasts its clone and a moved tag does not change a task.
    remembered = cache_dir() / "revisions" / digest(url, revision)
    commit = remembered.read_text(encoding="ascii") if remembered.exists() else revision
    if not _FULL_HASH.fullmatch(commit):
        commit = _resolve(clone(), revision, label, runtime.progress)
        write_text(remembered, commit)

    def build(folder: Path) -> None:
        peeled = _resolve(clone(), commit, label, runtime.progress)
        runtime.progress(f"Making the snapshot of {label}.")
        try:
            _extract(clone(), peeled, folder)
        except InfrastructureError as error:
            raise InfrastructureError(
                f"Cannot make the snapshot of {label}. Check the free disk space, or run `agentbench cache prune`."
                f"\n\n{error}"
            ) from None

    snapshot = build_once(cache_dir() / "snapshots" / commit, build)
    if not (snapshot / ".git" / "index").exists():
        raise InfrastructureError(f"The snapshot {snapshot} is incomplete. Run `agentbench cache prune`.")
    note_use(snapshot, label)
    return snapshot


def _clone(url: str, progress: Progress) -> Path:
    # A repository that was built in the cache, such as a sample's, needs no clone.
    if Path(url).parent == cache_dir() / "clones":
        return Path(url)
    shown = without_credentials(url)

    def build(folder: Path) -> None:
        progress(f"Cloning {shown}. This happens once.")
        try:
            git_online(folder, "clone", "--bare", "--progress", "--template=", "--", url, ".", progress=progress)
        except InfrastructureError as error:
            raise InfrastructureError(f"Cannot clone {shown}. {_MIRROR}\n\n{error}") from None

    clone = build_once(cache_dir() / "clones" / f"{digest(url)}.git", build)
    try:
        git(clone, "rev-parse", "--git-dir")
    except InfrastructureError as error:
        raise InfrastructureError(f"The clone {clone} is unusable. Run `agentbench cache prune`.\n\n{error}") from None
    note_use(clone, shown)
    return clone


def _resolve(clone: Path, revision: str, label: str, progress: Progress) -> str:
    """Return the full hash of a revision, and fetch it if the clone lacks it.

    A missing commit may be newer than the clone, or on no branch.
    """
    if commit := _find(clone, revision):
        return commit
    said = ""
    everything = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
    with locked(clone):
        for wanted in [[revision], everything] if _FULL_HASH.fullmatch(revision) else [everything]:
            if not _find(clone, revision):
                try:
                    url = git_text(clone, "config", "--get-regexp", r"^remote\..*\.url$").partition(" ")[2]
                    git_online(clone, "--git-dir=.", "fetch", "--progress", "--", url, *wanted, progress=progress)
                except InfrastructureError as error:
                    said = f"\n\n{error}"
    if commit := _find(clone, revision):
        return commit
    raise InfrastructureError(
        f"There is no commit for {label}. Check the task's revision, and that any mirror is complete.{said}"
    )


def _find(clone: Path, revision: str) -> str | None:
    with suppress(InfrastructureError):
        return git_text(clone, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    return None


def _extract(clone: Path, commit: str, folder: Path) -> None:
    """Make the folder a repository that holds only this commit and its ancestors, and check the commit out."""
    git(folder, "init", "--quiet", "--template=")
    for name, value in _SETTINGS.items():
        git(folder, "config", name, value)
    # Some mirrors drop large files from the history. One that the commit itself needs fails the checkout.
    options = ["--revs", "--quiet", "--delta-base-offset", "--missing=allow-any"]
    git(clone, "pack-objects", *options, folder / ".git/objects/pack/pack", stdin=f"{commit}\n".encode())
    if (clone / "shallow").exists():
        edges = set((clone / "shallow").read_text().split()) & set(git_text(clone, "rev-list", commit).split())
        if edges:
            write_text(folder / ".git/shallow", "".join(f"{edge}\n" for edge in sorted(edges)))
    git(folder, "update-ref", "--no-deref", "HEAD", commit)
    git(folder, "read-tree", "--reset", "-u", "HEAD")
    if (owner := sandbox_owner()) != os.geteuid():
        # Through an overlay, only its owner can change a file. Where this fails, workspaces are copies.
        processes.run(["chown", "-Rh", f"{owner}:{owner}", folder])
