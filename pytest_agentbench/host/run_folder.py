"""This module recognises the folder of a stored run, for the code that must keep out of one."""

from pathlib import Path

MANIFEST = "run.json"


def holds_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def folder_named(path: Path) -> Path:
    """Return the folder of a run that a user has named by that folder, or by its ``summary.json``."""
    return path.parent if path.name == "summary.json" else path
