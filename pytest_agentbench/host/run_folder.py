"""This module recognises the folder of a stored run, for the code that must keep out of one."""

from pathlib import Path

MANIFEST = "run.json"


def holds_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()
