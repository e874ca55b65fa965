"""This module runs git on the host."""

import os
import re
import shutil
import subprocess
from collections import deque
from pathlib import Path

from ..core.errors import InfrastructureError
from . import processes
from .cache import Progress

# These are set when pytest runs from a git hook. They would aim every command at the user's own repository.
_LOCATING = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|SHALLOW_FILE|GRAFT_FILE|\w*OBJECT_DIR\w+|QUARANTINE\w+)"
)
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "HOME": os.devnull, "XDG_CONFIG_HOME": ""}
_STEP = re.compile(r"(Receiving objects|Resolving deltas): +(\d+)%")
_OTHER_STEP = re.compile(r"remote: \w+ objects: ")
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")
_NEVER_HANG = ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=300", "-c", "gc.auto=0"]
# Fetched objects stay in a pack, which appears whole. Loose objects would let another worker find a commit before its
# files had arrived.
_ALL_AT_ONCE = ["-c", "fetch.unpackLimit=1"]
# When root starts a sandbox, another user reads the files.
_UMASK = 0o022


class GitFailed(InfrastructureError):
    """Git ran and failed. The message is what it printed."""


def git(folder: Path, *arguments: str | Path, stdin: bytes = b"", users_repository: bool = False) -> bytes:
    """Run a command that needs no remote, and return its exact output.

    In a repository of ours, none of the user's settings apply, such as filters and line endings. With
    ``users_repository`` they do, and the folder may lie anywhere inside the repository.
    """
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {"LC_ALL": "C"}
    if not users_repository:
        # Without the ceiling, a damaged folder would stand for the repository around it, which may be the user's.
        env |= {**_NO_SETTINGS, "GIT_CEILING_DIRECTORIES": str(folder.absolute().parent)}
    done = processes.run([_program(), "-C", folder, *arguments], env=env, stdin=stdin, umask=_UMASK)
    if done.returncode:
        raise GitFailed(done.stderr.decode(errors="replace").strip() or f"git ended with status {done.returncode}")
    return done.stdout


def git_text(folder: Path, *arguments: str | Path, users_repository: bool = False) -> str:
    """Run ``git``, and return its output as text without the final line end."""
    return os.fsdecode(git(folder, *arguments, users_repository=users_repository)).removesuffix("\n")


def git_online(folder: Path, *arguments: str | Path, progress: Progress) -> None:
    """Clone or fetch with the user's mirrors, proxies and credentials, without ever prompting for input."""
    env = {name: value for name, value in os.environ.items() if not _LOCATING.fullmatch(name)}
    env |= {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    last_lines: deque[str] = deque(maxlen=8)
    shown = set()
    with processes.started(
        [_program(), "-C", folder, *_NEVER_HANG, *_ALL_AT_ONCE, *arguments],
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        umask=_UMASK,
    ) as process:
        assert process.stderr
        for line in process.stderr:
            if _OTHER_STEP.match(line):
                continue
            if not (step := _STEP.match(line)):
                last_lines.append(line.replace("\0", ""))
            elif (mark := (step[1], int(step[2]) // 25)) not in shown and mark[1]:
                shown.add(mark)
                progress(f"  {line.strip()}")
        if process.wait():
            raise GitFailed(without_credentials("".join(last_lines).strip()))


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text)


def _program() -> str:
    if program := shutil.which("git"):
        return program
    raise InfrastructureError("git is not installed, and repositories need it. Install git.")
