"""This module keeps a checked copy of the dataset in the cache, in the layout of the Hugging Face export."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from ...host.cache import Progress, build_once, cache_dir, locked
from ...host.files import retire, write_text
from ..hub import download
from .dataset import Dataset, read_dataset
from .prompts import PAPER_PROMPT

_REPOSITORY = "OrderLab/distdebug-bench"


def staged_path() -> Path:
    return cache_dir() / "datasets" / "distdebug"


def stage(source: Path | None, progress: Progress) -> Path:
    """Put a checked copy of the dataset in the cache, and return its path.

    It is copied from ``source`` if that is given. Otherwise it is downloaded, unless the cache already has it.
    """
    target = staged_path()

    def fetch(folder: Path) -> None:
        progress(f"Downloading {_REPOSITORY} from Hugging Face.")
        download(_REPOSITORY, r"^(data/[^/]+\.jsonl|artifacts/[^/]+/[^/]+)$", folder)
        read_dataset(folder)

    if source is None:
        return build_once(target, fetch)
    dataset = read_dataset(source)
    with locked(target):
        replacement = target.with_name(f"{target.name}-next")
        if replacement.exists():
            retire(replacement)
        build_once(replacement, lambda folder: _write(dataset, folder))
        if target.exists():
            retire(target)
        return replacement.rename(target)


def _write(dataset: Dataset, folder: Path) -> None:
    incidents = dataset.incidents
    systems = dict.fromkeys(incident.system for incident in incidents)
    tables: dict[str, Iterable[dict[str, object]]] = {
        "systems": ({"system": each.key, "repository_url": each.url, "language": each.language} for each in systems),
        "gold_blocks": ({"instance_id": each.name, **asdict(block)} for each in incidents for block in each.gold),
        "instances": (
            {
                "instance_id": each.name,
                "system": each.system.key,
                "lite": each.lite,
                "title": each.title,
                "description": each.description,
                "branch": each.revision,
                "issue_url": each.issue_link,
                "fix_url": each.fix_link,
                "num_artifacts": len(each.attachments) + (each.name in dataset.stripped),
            }
            for each in incidents
        ),
    }
    for name, rows in tables.items():
        write_text(folder / "data" / f"{name}.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    copies = {folder / "artifacts" / each.name / file.name: file for each in incidents for file in each.attachments}
    if dataset.prompt:
        copies[folder / PAPER_PROMPT] = dataset.prompt
    for target, source in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
