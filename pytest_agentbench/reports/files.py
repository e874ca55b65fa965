"""The views that every run leaves in its folder."""

import os
from pathlib import Path
from typing import Any

from ..host.files import write_json, write_text
from .markdown import markdown


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    write_json(folder / "summary.json", summary)
    write_text(folder / "summary.md", markdown(summary))


def append_step_summary(summary: dict[str, Any]) -> None:
    """To the page of a GitHub Actions job."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(path, "a", encoding="utf-8") as file:
            file.write(f"\n{markdown(summary)}")
