"""Compare the built-in DistDebug scorer with the official scores stored in a results folder."""

import argparse
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ..benchmarks.distdebug import diagnosis, metrics
from ..benchmarks.distdebug.benchmark import DistDebug
from ..benchmarks.distdebug.blocks import Block
from ..benchmarks.distdebug.scorers import Reconstruction, predicted_blocks
from ..benchmarks.distdebug.submission import TOLERANCE
from ..core.errors import InputError
from ..host.text import count, printable
from ..host.user_files import as_record, read_record, read_text

_SCORES = "diagnosis_scores.json"
_SHOWN = 5


@dataclass(frozen=True)
class _Scored:
    """An attempt that the official scorer accepted."""

    folder: Path
    gold: list[Block]
    diagnosis: Any
    text: str
    scores: dict[str, float]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="DIR", help=f"searched at any depth for {_SCORES}")
    parser.add_argument("--benchmark", type=Path, metavar="PATH", help="the data, for files without ground_truth")


def run(arguments: argparse.Namespace) -> int:
    attempts = [_read(path, arguments.benchmark) for path in sorted(arguments.results.rglob(_SCORES))]
    if not attempts:
        raise InputError(
            f"There is no {_SCORES} under {arguments.results}. Score the folder with the official tool, "
            "or unpack an archive of the dataset OrderLab/distdebug-bench-traces."
        )
    ours = Reconstruction()
    refused = {each.folder: faults[0] for each in attempts if (faults := ours.faults(each.diagnosis))}
    agreed = _report("validity", len(attempts), refused)
    valid = [each for each in attempts if each.folder not in refused]
    rescored = [(each, ours.score(each.gold, each.diagnosis, each.text)) for each in valid]
    for name in metrics.METRICS:
        pairs = {each.folder: (scores[name], each.scores[name]) for each, scores in rescored if name in each.scores}
        differing = {
            folder: f"{here:.6g} here, {there:.6g} officially"
            for folder, (here, there) in pairs.items()
            if not abs(here - there) <= TOLERANCE
        }
        agreed &= _report(name, len(pairs), differing)
    _report_boundary([each for each in valid if metrics.HEADLINE in each.scores])
    return 0 if agreed else 1


def _report(name: str, compared: int, differing: dict[Path, str]) -> bool:
    print(f"{name:24}{compared - len(differing):,} of {compared:,} agree")
    for folder, how in list(differing.items())[:_SHOWN]:
        print(printable(f"    {folder}: {how}"))
    return not differing


def _report_boundary(attempts: list[_Scored]) -> None:
    telling = [each for each in attempts if metrics.hangs_on_boundary(each.gold, predicted_blocks(each.diagnosis))]
    if not telling:
        print("No attempt lies near the boundary of a hit, so these scores do not confirm it.")
        return
    print(f"Near the boundary of a hit: {count(len(telling), 'attempt')}.")
    for tolerance in (metrics.TOLERANCE, *metrics.OTHER_TOLERANCES):
        shares = [metrics.block_share(each.gold, predicted_blocks(each.diagnosis), tolerance) for each in telling]
        official = [each.scores[metrics.HEADLINE] for each in telling]
        explained = sum(abs(here - there) <= TOLERANCE for here, there in zip(shares, official, strict=True))
        mark = " (ours)" if tolerance == metrics.TOLERANCE else ""
        print(f"    a gap of up to {tolerance - 1} lines{mark} explains {explained:,}")


def _read(path: Path, data: Path | None) -> _Scored:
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
        try:  # As the official scorer reads it, which takes the last value of a repeated key.
            return _Scored(path.parent, gold, json.loads(text), text, known)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{beside} is not valid JSON ({error}). Repair or remove it.") from None
    return _Scored(path.parent, gold, record.get("diagnosis"), json.dumps(record.get("diagnosis"), indent=2), known)


@cache
def _labels(data: Path | None) -> dict[str, list[Block]]:
    return {incident.name: list(incident.gold) for incident in DistDebug("distdebug", data).incidents(print)}
