"""Chooses the folders in which a command stores its runs."""

import re
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import InputError
from ..core.hashing import digest
from ..results.agent_record import recorded_spec

#: The folder in the root directory under which a run is stored by default.
DEFAULT_PARENT = "agentbench-results"


def new_folder(root: Path) -> Path:
    parent = root / DEFAULT_PARENT
    folder = parent / time.strftime("%Y%m%d-%H%M%S")
    try:
        parent.mkdir(exist_ok=True)
        try:
            folder.mkdir()
        except FileExistsError:
            folder = Path(tempfile.mkdtemp(prefix=f"{folder.name}-", dir=parent))
            folder.chmod(parent.stat().st_mode)
    except OSError as error:
        raise InputError(f"Cannot store the run in {parent}: {error}. Pass --agentbench-results=DIR.") from None
    return folder


def agent_folders(specs: Sequence[str]) -> list[str]:
    """Name a subfolder for each of several agents.

    A name comes from its agent alone, so a resume may add, drop or reorder agents. A name that is not the whole spec
    gets a hash, since another spec could be shortened to the same.
    """
    shown = [recorded_spec(spec) for spec in specs]
    if twice := next((spec for spec in shown if shown.count(spec) > 1), None):
        raise InputError(
            f"The agent {twice!r} is named twice. For more attempts of one agent, use --agentbench-attempts."
        )
    return [spec if _slug(spec) == spec else f"{_slug(spec)}~{digest(spec)[:8]}" for spec in shown]


def _slug(spec: str) -> str:
    """Shorten an absolute path to its last part, and keep what is safe on any file system."""
    short = re.sub(r"(?<![^:\s])/\S*/", "", spec)
    return re.sub(r"[^a-z0-9_.-]+", "-", short.lower())[-80:].strip(".-") or "agent"
