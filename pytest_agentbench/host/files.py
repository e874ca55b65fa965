"""This module writes and deletes files so that a crash leaves the old content or the new, never a part."""

import json
import os
import subprocess
import uuid
from pathlib import Path

_SYSTEM_TOOLS = {"PATH": f"{os.defpath}:{os.environ.get('PATH', '')}"}


def write_text(path: Path | str, text: str, *, durable: bool = False) -> None:
    """Replace a file atomically. A durable write also survives a power cut."""
    folder = os.path.dirname(path) or "."  # A run writes tens of thousands of files, and pathlib would double the time.
    if not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    draft = f"{folder}/.{os.urandom(16).hex()}.tmp"
    try:
        with open(draft, "wb") as file:
            file.write(text.encode("utf-8", "backslashreplace"))
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise


def write_json(path: Path | str, data: object, *, durable: bool = False) -> None:
    write_text(path, json.dumps(data, indent=2, check_circular=False) + "\n", durable=durable)


def ignore_in_git(folder: Path) -> None:
    """Make a folder ignore itself, as ``.pytest_cache`` does, unless it has rules of its own."""
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", "# Created by pytest-agentbench.\n*\n")


def remove_tree(folder: Path) -> None:
    """Delete a folder, even if an agent has nested it deeply or made it unreadable. Links are not followed."""
    if subprocess.run(["rm", "-rf", "--", folder], capture_output=True, env=_SYSTEM_TOOLS).returncode:
        subprocess.run(["chmod", "-R", "u+rwx", "--", folder], capture_output=True, env=_SYSTEM_TOOLS)
        subprocess.run(["rm", "-rf", "--", folder], capture_output=True, env=_SYSTEM_TOOLS)


def retire(folder: Path) -> None:
    """Move a folder aside and then delete it, so that nobody ever finds it half deleted under its own name."""
    aside = folder.with_name(f".{uuid.uuid4().hex}.retired")
    folder.rename(aside)
    remove_tree(aside)
