"""Recognising a stored run's folder, for the parts that must keep out of one."""

from pathlib import Path

MANIFEST = "run.json"


def holds_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()
