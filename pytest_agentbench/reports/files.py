"""Writes the views that every run leaves behind."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..host.files import write_json, write_text
from ..results.summary_format import Summary
from .markdown import markdown
from .unfinished import Notice


def write_summary(folder: Path, summary: Summary, notices: Sequence[Notice] = ()) -> None:
    write_json(folder / "summary.json", summary)
    write_text(folder / "summary.md", markdown(summary, notices))


def append_step_summary(summary: Summary, notices: Sequence[Notice] = ()) -> None:
    """Add the Markdown summary to the page of the GitHub Actions job, if this is one."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(path, "a", encoding="utf-8") as file:
            file.write(f"\n{markdown(summary, notices)}")
