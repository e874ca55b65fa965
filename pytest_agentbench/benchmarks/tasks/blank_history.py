"""This module lets commits share the setup of a project whose build asks git for its version.

A setup that reads the history is never shared. So this kind gets a history that is the same at every commit. No version
is lost by that, since a snapshot has no tags to derive it from.
"""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ...host.files import remove_tree
from ...host.git import git
from ...sandbox.copies import link_tree
from ..index import File, Index, commit_files

_VERSION_PLUGIN = re.compile(rb"setuptools[-_]scm|hatch[-_]vcs|flit[-_]scm")
_INSTALL = re.compile(r"\s*(uv |python3? -m )?pip3? install [^|&;`$\n]*")


def needs_only_a_version(commands: Iterable[str], index: Index) -> bool:
    """Tell whether the commands do nothing but install packages, in a project that takes its version from git."""
    parts = [part for command in commands for part in re.split(r"\|\||&&", re.sub(r"'[^']*'", "", command))]
    entries = index.entries()
    manifests = (index.blob(entries[path]) for path in ("pyproject.toml", "setup.py", "setup.cfg") if path in entries)
    return all(map(_INSTALL.fullmatch, parts)) and any(map(_VERSION_PLUGIN.search, manifests))


def blank_history(copy: Path) -> None:
    """Replace the history of a repository's private copy by one commit, which holds nothing of the project."""
    with tempfile.TemporaryDirectory(prefix="agentbench-history-") as name:
        commit_files(Path(name), {".gitkeep": File("100644", b"")})
        git(Path(name), "--git-dir=.", "symbolic-ref", "HEAD", "refs/heads/main")
        git(Path(name), "--git-dir=.", "config", "core.bare", "false")
        remove_tree(copy / ".git")
        (copy / ".git").mkdir()
        link_tree(Path(name), copy / ".git")
