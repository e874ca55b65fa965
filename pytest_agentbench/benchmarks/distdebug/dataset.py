"""This module reads the dataset in its two published layouts: the GitHub repository and the Hugging Face export."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError, suggest
from ...host.user_files import Record, as_record, read_record, read_records, read_text
from .blocks import Block, whole_number
from .incident import Incident, System
from .prompts import PAPER_PROMPT

# An incident's name must have this form, because it names a folder that the official tools look for.
_NAME = re.compile(r"[a-z0-9_]{1,60}-[a-z0-9_]{1,30}")
_TABLE_ENDINGS = [".jsonl", ".jsonl.gz", ".json", ".parquet"]


@dataclass(frozen=True)
class Dataset:
    incidents: list[Incident]
    #: This is the file with the paper's prompt, or None if this copy lacks it.
    prompt: Path | None
    #: This copy lacks attachments of the incidents that are named here.
    stripped: list[str]


def read_dataset(path: Path) -> Dataset:
    if not path.is_dir():
        raise InputError(f"The DistDebug-Bench data {path} is not a folder. Name a clone or a download of it.")
    path = path.resolve()  # The parent of "." or ".." is not what its spelling says.
    stripped: list[str] = []
    if github := next((folder for folder in (path / "benchmark", path) if (folder / "bugs").is_dir()), None):
        root, incidents = github.parent, list(_read_github_layout(github, stripped))
    elif export := next((folder for folder in (path / "data", path) if _table(folder, "instances")), None):
        root = export.parent if export.name == "data" and not (export / "artifacts").is_dir() else export
        incidents = list(_read_export_layout(export, root / "artifacts", stripped))
    else:
        raise InputError(
            f"{path} has neither benchmark/bugs/ nor data/instances.jsonl. "
            "Name a clone of OrderLab/distdebug-bench, or a download of its Hugging Face dataset."
        )
    if not incidents:
        raise InputError(f"{path} holds no incidents. Check the path, or download the data again.")
    incidents.sort(key=lambda each: (each.system.key, len(each.name), each.name))
    return Dataset(incidents, root / PAPER_PROMPT if (root / PAPER_PROMPT).is_file() else None, stripped)


def _read_github_layout(folder: Path, stripped: list[str]) -> Iterator[Incident]:
    listing = read_record(folder / "systems.json")
    systems = {
        key: as_record(value, f"{listing.where}, {key!r}")
        for key, value in listing.fields.items()
        if isinstance(value, dict)
    }
    lite = read_text(folder / "lite.txt").split() if (folder / "lite.txt").exists() else []
    for bug in sorted(folder.glob("bugs/*/*")):
        if not bug.is_dir() or bug.name.startswith(".") or bug.parent.name.startswith("."):
            continue
        report, name = _trimmed(read_record(bug / "report.json")), f"{bug.parent.name}-{bug.name}"
        # Attachments must be in a subfolder, because any wider folder would hand the labels to the agent.
        attached = bug / (report.optional_text("artifact_dir") or "").strip()
        files = _files_in(attached) if bug.resolve() in attached.resolve().parents else ()
        if any(map(_is_placeholder, files)):
            stripped.append(name)
        if not (blocks := read_records(bug / "blocks.json")):
            raise InputError(f"{bug / 'blocks.json'} has no labelled blocks. Restore them, or remove the incident.")
        yield _incident(
            name,
            report,
            _system(bug.parent.name, systems, "url", report),
            [_trimmed(block) for block in blocks],
            files,
            lite=name in lite,
            links=("issue_link", "fix_link"),
        )


def _read_export_layout(folder: Path, artifacts: Path, stripped: list[str]) -> Iterator[Incident]:
    systems = {row.text("system"): row for row in _rows(folder, "systems")}
    blocks: dict[str, list[Record]] = {}
    for row in _rows(folder, "gold_blocks"):
        blocks.setdefault(row.text("instance_id"), []).append(row)
    seen: dict[str, Record] = {}
    for row in _rows(folder, "instances"):
        name = row.text("instance_id")
        if seen.setdefault(name, row) is not row:
            raise InputError(f"{row.where}: the id {name!r} is also at {seen[name].where}. Remove one of them.")
        if not (own := blocks.get(name)):
            raise InputError(f"{row.where}: gold_blocks has no row for {name}. Restore them, or remove the incident.")
        if all("block_index" in block.fields for block in own):
            own.sort(key=lambda block: whole_number(block, "block_index"))
        attachments = _files_in(artifacts / name)
        expected = whole_number(row, "num_artifacts") if row.fields.get("num_artifacts") else 0
        if expected > len(attachments) or any(map(_is_placeholder, attachments)):
            stripped.append(name)
        system = _system(row.text("system"), systems, "repository_url", row)
        lite = str(row.fields.get("lite")).lower() in ("true", "1", "yes")
        yield _incident(name, row, system, own, attachments, lite=lite, links=("issue_url", "fix_url"))


def _incident(
    name: str,
    report: Record,
    system: System,
    blocks: list[Record],
    attachments: tuple[Path, ...],
    *,
    lite: bool,
    links: tuple[str, str],
) -> Incident:
    if not _NAME.fullmatch(name):
        raise InputError(f"{report.where}: {name!r} is not of the form <system>-<number>, in lower case. Rename it.")
    # An abbreviated hash may be all digits.
    branch = report.fields.get("branch")
    revision = str(branch) if type(branch) is int else report.text("branch").strip()
    if not revision:
        raise InputError(f"{report.where}: 'branch' is empty. Give the tag or the commit of the incident.")
    issue_link, fix_link = (report.optional_text(link) or "" for link in links)
    gold = tuple(map(Block.labelled, blocks))
    title, description = report.text("title"), report.text("description")
    return Incident(name, system, revision, title, description, attachments, issue_link, fix_link, lite, gold)


def _system(key: str, systems: Mapping[str, Record], url: str, report: Record) -> System:
    if key not in systems:
        raise InputError(f"{report.where}: the list of systems has no {key!r}.{suggest(key, systems)} Add it there.")
    return System(key, systems[key].text(url).strip(), (systems[key].optional_text("language") or "").lower())


def _trimmed(record: Record) -> Record:
    return Record({key.strip(): value for key, value in record.fields.items()}, record.where)


def _files_in(folder: Path) -> tuple[Path, ...]:
    """List a folder's files, except hidden ones. A file such as .DS_Store would otherwise change the prompt."""
    return tuple(sorted(filter(Path.is_file, folder.glob("[!.]*"))))


def _is_placeholder(file: Path) -> bool:
    """Tell whether this is the pointer that a clone made without Git LFS has in place of a large file."""
    return file.stat().st_size < 1024 and file.read_bytes().startswith(b"version https://git-lfs.")


def _table(folder: Path, name: str) -> Path | None:
    return next(filter(Path.is_file, (folder / f"{name}{ending}" for ending in _TABLE_ENDINGS)), None)


def _rows(folder: Path, name: str) -> list[Record]:
    return [_trimmed(row) for row in read_records(_table(folder, name) or folder / f"{name}.jsonl")]
