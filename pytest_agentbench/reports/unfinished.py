"""What every report says before its scores: that the run is unfinished, or that pytest failed for another reason."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError
from ..gate.completion import is_finished, stopped_early
from ..host.secrets import HIDDEN
from ..host.text import count, shorten
from ..results.command import for_shell, without_option
from ..results.store import StoredRun
from ..results.summary_format import OtherFailure, Summary
from .plain import one_line

_MOST_FAILURES = 10
_KILLED = "It left no summary, so it was killed or is still going."
_STOP_EARLY = "--agentbench-stop-early"


@dataclass(frozen=True)
class Notice:
    """Plain text, which each view escapes for itself and shows in this order."""

    heading: str
    details: list[str]
    #: One line for a shell. The last of the details introduces it.
    command: str | None = None


def notices(run: StoredRun, summary: Summary, here: Path | None = None) -> list[Notice]:
    """Return what a reader must know first, which for most runs is nothing.

    A killed run has no stored summary, so pass the one that ``summarise`` works out. ``here`` is the folder in which
    the reader would type a command, by default the current one.
    """
    return list(filter(None, [unfinished(run, summary, here), other_failures(summary.get("other_failures", []))]))


def unfinished(run: StoredRun, summary: Summary, here: Path | None = None) -> Notice | None:
    """Say why attempts are still open, and how to finish them. Stopping early and skipping on purpose do not count."""
    stop = summary.get("stopped")
    killed = not (stop or summary.get("finished") or (run.folder / "summary.json").exists())
    stopped = killed or not (is_finished(summary) or stopped_early(summary))
    counts = sum((Counter(figures["counts"]) for figures in summary["benchmarks"].values()), Counter())
    if not (stopped or counts["error"]):
        return None

    left = {"not run": counts["unrun"] if stopped else 0, "in error": counts["error"]}
    which = " and ".join(f"{number:,} {state}" for state, number in left.items() if number)
    heading = f"This run is unfinished, with {which} of its {count(counts.total(), 'attempt')}."
    details = stop["reason"].splitlines() if stop else [_KILLED] if killed else []
    if counts["error"]:
        details.append("An error is a fault of the harness, a provider or the test, and does not count as a miss.")
        details += _commonest_error(run, summary)
    if outside := _open_outside_selection(run, summary):
        details.append(f"Its last command did not select {count(outside, 'unfinished task')}. Add those to finish it.")
    how, command = how_to_finish(run, here, budget=stop["budget"] if stop else None)
    return Notice(heading if which else "This run did not come to its end.", [*details, how], command)


def other_failures(failures: Sequence[OtherFailure]) -> Notice | None:
    """List what failed the command besides its attempts and the gate, such as an ordinary test."""
    if not failures:
        return None
    details = [f"{each['test']}: {each['reason']}" for each in failures[:_MOST_FAILURES]]
    if len(failures) > _MOST_FAILURES:
        details.append(f"summary.json lists {len(failures) - _MOST_FAILURES:,} more.")
    return Notice(f"pytest failed, whatever the scores say, with {count(len(failures), 'other failure')}.", details)


def how_to_finish(
    run: StoredRun, here: Path | None = None, *, budget: float | None = None, whole: bool = False
) -> tuple[str, str | None]:
    """Return a sentence, and the command that it introduces. ``whole`` turns stopping early off.

    The command is None if the run does not record one, as when an earlier release stored it.
    """
    here, stored = here or Path.cwd(), run.manifest.command
    start = Path(stored["directory"]) if stored and Path(stored["directory"]).is_dir() else here
    folder = run.folder.absolute().parent if stored and stored["several"] else run.folder.absolute()
    results = f"--agentbench-results={folder.relative_to(start) if folder.is_relative_to(start) else folder}"
    if not stored:
        change = f"without {_STOP_EARLY} and with" if whole else "with"
        return f"To finish this run, repeat the command {change} {for_shell([results])}", None

    words, added = stored["words"], [results]
    if budget is not None:
        words = without_option(words, "--agentbench-budget")
        added[:0] = [f"--agentbench-budget={budget:.10g}"] if budget else []
    if whole:
        added[:0] = [] if _STOP_EARLY in words else ["-o", "agentbench_stop_early=false"]
        words = [word for word in words if word != _STOP_EARLY]
    end = words.index("--") if "--" in words else len(words)
    line = for_shell([*words[:end], *added, *words[end:]])
    secret = f", with the real value in place of {HIDDEN}" if HIDDEN in line else ""
    return f"To finish this run{secret}:", line if start == here else f"{for_shell(['cd', str(start)])} && {line}"


def _commonest_error(run: StoredRun, summary: Summary) -> list[str]:
    """Quote it, since a gated run shows its errors only as expected failures."""
    reasons: Counter[str] = Counter()
    for name, benchmark in summary["benchmarks"].items():
        for slot in run.slots(name):
            if "error" in benchmark["tasks"].get(slot.task, {"statuses": []})["statuses"]:
                with suppress(InputError):  # The report of that attempt says that its file is damaged.
                    if (attempt := run.attempt(slot)) and attempt.status == "error":
                        reasons[shorten(one_line(attempt.reason), 400)] += 1
    return [f"{count(times, 'attempt')} ended with: {reason}" for reason, times in reasons.most_common(1)]


def _open_outside_selection(run: StoredRun, summary: Summary) -> int:
    open_statuses = {"error"} if is_finished(summary) else {"error", "unrun"}
    return sum(
        task not in run.manifest.benchmarks[name].selected and not open_statuses.isdisjoint(figures["statuses"])
        for name, benchmark in summary["benchmarks"].items()
        for task, figures in benchmark["tasks"].items()
    )
