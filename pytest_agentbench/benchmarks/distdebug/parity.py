"""This module compares our reconstruction of the scorer with scores that the official scorer stored."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...host.user_files import as_record, read_record, read_text
from . import diagnosis, metrics
from .benchmark import DistDebug
from .blocks import Block
from .scorers import Reconstruction, predicted_blocks
from .submission import TOLERANCE

SCORES_FILE = "diagnosis_scores.json"


@dataclass(frozen=True)
class OfficiallyScored:
    """This is an attempt that the official scorer accepted, with the scores that it gave."""

    folder: Path
    gold: list[Block]
    diagnosis: Any
    text: str
    scores: dict[str, float]


@dataclass(frozen=True)
class Agreement:
    """This says how far the two scorers agree on validity, or on one metric."""

    name: str
    compared: int
    #: This maps the folder of each attempt on which they disagree to a description of the difference.
    differences: dict[Path, str]


@dataclass(frozen=True)
class Parity:
    agreements: list[Agreement]
    #: The block coverage of this many attempts depends on where the boundary of a hit lies.
    near_boundary: int
    #: For each possible tolerance, this counts those attempts whose official block coverage it reproduces.
    explained: dict[int, int]


def read_official_scores(results: Path, data: Path | None) -> list[OfficiallyScored]:
    """Read every scored attempt under a folder. The dataset at ``data`` supplies any labels that a file lacks."""
    attempts = [_read(path, data) for path in sorted(results.rglob(SCORES_FILE))]
    if not attempts:
        raise InputError(
            f"There is no {SCORES_FILE} under {results}. Score the folder with the official tool, "
            "or unpack an archive of the dataset OrderLab/distdebug-bench-traces."
        )
    return attempts


def compare_scorers(attempts: Sequence[OfficiallyScored]) -> Parity:
    """Score the attempts again with our reconstruction, and compare the results with the official ones."""
    ours = Reconstruction()
    refused = {each.folder: faults[0] for each in attempts if (faults := ours.faults(each.diagnosis))}
    valid = [each for each in attempts if each.folder not in refused]
    agreements = [Agreement("validity", len(attempts), refused), *_compare_metrics(ours, valid)]
    near_boundary = [
        each
        for each in valid
        if metrics.HEADLINE in each.scores and metrics.hangs_on_boundary(each.gold, predicted_blocks(each.diagnosis))
    ]
    explained = {
        tolerance: sum(_explains(tolerance, each) for each in near_boundary)
        for tolerance in (metrics.TOLERANCE, *metrics.OTHER_TOLERANCES)
    }
    return Parity(agreements, len(near_boundary), explained)


def _compare_metrics(ours: Reconstruction, valid: Sequence[OfficiallyScored]) -> Iterator[Agreement]:
    rescored = [(each, ours.score(each.gold, each.diagnosis, each.text)) for each in valid]
    for name in metrics.METRICS:
        pairs = {each.folder: (scores[name], each.scores[name]) for each, scores in rescored if name in each.scores}
        differing = {
            folder: f"{here:.6g} here, {there:.6g} officially"
            for folder, (here, there) in pairs.items()
            if not abs(here - there) <= TOLERANCE
        }
        yield Agreement(name, len(pairs), differing)


def _explains(tolerance: int, attempt: OfficiallyScored) -> bool:
    share = metrics.block_share(attempt.gold, predicted_blocks(attempt.diagnosis), tolerance)
    return abs(share - attempt.scores[metrics.HEADLINE]) <= TOLERANCE


def _read(path: Path, data: Path | None) -> OfficiallyScored:
    record, beside = read_record(path).fields, path.with_name(diagnosis.FILE)
    scores = as_record(record.get("scores"), f"{path}, 'scores'").fields
    known = {
        name: value for name, value in scores.items() if name in metrics.METRICS and isinstance(value, int | float)
    }
    if not known:
        raise InputError(f"{path}: 'scores' holds none of the ten metrics. Is this the right file?")
    # The stored labels come first, since those of the dataset have changed between versions.
    if isinstance(record.get("ground_truth"), list):
        gold = [Block.labelled(as_record(block, f"{path}, 'ground_truth'")) for block in record["ground_truth"]]
    else:
        name = str(record.get("bug") or path.parent.parent.name)
        if name not in _labels(data):
            raise InputError(f"{path} has no ground_truth, and the data has no {name}. Pass --benchmark PATH.")
        gold = _labels(data)[name]
    if beside.is_file():
        text = read_text(beside)
        try:  # Like the official scorer, this takes the last value of a repeated key.
            return OfficiallyScored(path.parent, gold, json.loads(text), text, known)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{beside} is not valid JSON ({error}). Repair or remove it.") from None
    return OfficiallyScored(
        path.parent, gold, record.get("diagnosis"), json.dumps(record.get("diagnosis"), indent=2), known
    )


@cache
def _labels(data: Path | None) -> dict[str, list[Block]]:
    return {incident.name: list(incident.gold) for incident in DistDebug("distdebug", data).incidents(print)}
