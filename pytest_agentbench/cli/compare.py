"""Gate one stored run against another, or set three or more beside the first."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from ..core.errors import InputError
from ..gate.baseline import is_whole_summary, read_baseline
from ..gate.baseline_runs import run_at
from ..gate.settings import NUMBERS, STRICT, GateSettings
from ..gate.verdict import gate
from ..host.files import write_text
from ..host.run_folder import folder_named, holds_run
from ..host.text import printable
from ..reports.standings import Contender
from ..reports.terminal import table
from ..reports.verdict import lines, sentence
from ..results.summary_format import GateVerdict, Summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", type=Path, nargs="+", metavar="RUN", help="a run's folder or summary.json; the first is the baseline"
    )
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page with every task's answers")
    add_gate_arguments(parser)


def add_gate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help=STRICT)
    for name, (metavar, text) in NUMBERS.items():
        parser.add_argument(_flag(name), metavar=metavar, help=text)


def run(arguments: argparse.Namespace) -> int:
    settings, paths = gate_settings(arguments), arguments.runs
    if len(paths) == 1 and not arguments.html:
        raise InputError("There is nothing to compare one run with. Name the baseline, and then the other runs.")
    if len(paths) != 2 and settings != GateSettings():
        raise InputError("The gate's settings apply to two runs: a baseline and a candidate. Leave them out.")
    summaries, verdict = list(map(read_baseline, paths)), None
    if len(paths) == 2:
        refuse_shard(paths[1])
        verdict = gate(summaries[0], summaries[1], settings)
        if not arguments.html:
            return show_verdict(verdict)
    contenders = list(map(Contender, _names(paths), summaries, map(run_at, paths)))
    if arguments.html:
        _write_comparison(arguments.html, contenders, verdict)
    if verdict:
        return show_verdict(verdict)
    print(*table(contenders), sep="\n")
    return 0


def gate_settings(arguments: argparse.Namespace) -> GateSettings:
    texts = {name: getattr(arguments, name) for name in NUMBERS}
    return GateSettings.parse(texts, strict=arguments.strict, source=_flag)


def show_verdict(result: GateVerdict) -> int:
    """Print the verdict, and return the exit status that goes with it."""
    print(*map(printable, [sentence(result), *lines(result)]), sep="\n")
    return 0 if result["passed"] else 1


def check_page_file(file: Path) -> None:
    """Refuse to write a page in place of a folder, a baseline or a file of a stored run."""
    in_a_run = file.suffix != ".html" and any(map(holds_run, file.resolve().parents))
    if file.suffix == ".json" or file.is_dir() or in_a_run:
        raise InputError(f"--html would write a page to {file}. Name a file such as report.html.")
    if obstacle := next(filter(Path.is_file, file.parents), None):
        raise InputError(f"{file} cannot be written, because {obstacle} is no folder. Give --html another path.")


def write_page(file: Path, html: str) -> None:
    try:
        write_text(file, html)
    except OSError as error:  # It would name a temporary file.
        raise InputError(f"{file} cannot be written: {error.strerror}. Give --html another path.") from None


def _write_comparison(file: Path, contenders: Sequence[Contender], verdict: GateVerdict | None) -> None:
    # Jinja and Pygments are loaded only once there is a page to write.
    from ..reports.page.comparison import comparison_page, notices_of_several

    check_page_file(file)
    whole = [each for each in contenders if is_whole_summary(each.summary)]
    first = notices_of_several([(each.name, each.run, cast(Summary, each.summary)) for each in whole if each.run])
    write_page(file, comparison_page(contenders, verdict, notices=first, whole_file=True))


def _names(paths: Sequence[Path]) -> list[str]:
    """Name the runs by as much of their paths as tells them apart."""
    places = [Path(os.path.abspath(folder_named(path))) for path in paths]
    common = os.path.commonpath([place.parent for place in places])
    return [str(place.relative_to(common)) for place in places]


def refuse_shard(candidate: Path) -> None:
    if (run := run_at(candidate)) and (shard := run.manifest.shard) and shard["of"] > 1:
        raise InputError(f"{run.folder} is only shard {shard['number']}/{shard['of']}. Gate after `agentbench merge`.")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
