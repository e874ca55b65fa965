"""What every report says before its scores: that the run is unfinished, or that pytest failed for another reason."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError
from ..gate.completion import is_finished, is_open, was_stopped
from ..host.secrets import HIDDEN
from ..host.text import count, shorten
from ..results.command import for_shell, with_options, without_option
from ..results.store import StoredRun
from ..results.summary_format import OtherFailure, Summary
from .plain import one_line

_MOST_FAILURES = 10
_KILLED = "It left no summary, so it was killed or is still going."
_BUDGET, _STOP_EARLY = "--agentbench-budget", "--agentbench-stop-early"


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
    if not (killed or is_open(summary)):
        return None

    counts = sum((Counter(figures["counts"]) for figures in summary["benchmarks"].values()), Counter())
    left = {"not run": counts["unrun"] if killed or was_stopped(summary) else 0, "in error": counts["error"]}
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


def failures_in(summaries: Iterable[Summary]) -> list[OtherFailure]:
    """Gather the other failures of several runs or shards, each once."""
    failures = [failure for summary in summaries for failure in summary.get("other_failures", [])]
    return [each for at, each in enumerate(failures) if each not in failures[:at]]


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

    A ``budget`` replaces the command's own, and 0 leaves a blank for it.
    The command is None if the run does not record one, as when an earlier release stored it.
    """
    here, stored = here or Path.cwd(), run.manifest.command
    start = Path(stored["directory"]) if stored and Path(stored["directory"]).is_dir() else here
    folder = run.folder.absolute().parent if stored and stored["several"] else run.folder.absolute()
    results = f"--agentbench-results={folder.relative_to(start) if folder.is_relative_to(start) else folder}"
    if not stored:
        change = f"without {_STOP_EARLY} and with" if whole else "with"
        return f"To finish this run, repeat the command {change} {for_shell([results])}", None

    words = stored["words"]
    if budget is not None:
        # A command without its cap could spend any amount, so an unknown one must be filled in.
        words = with_options(without_option(words, _BUDGET), f"{_BUDGET}={f'{budget:.10g}' if budget else 'USD'}")
    if whole and _STOP_EARLY in words:
        words = [word for word in words if word != _STOP_EARLY]
    elif whole:
        words = with_options(words, "-o", "agentbench_stop_early=false")
    line = for_shell(with_options(words, results))
    blanks = {f"the real value in place of {HIDDEN}": HIDDEN in line, "your budget in place of USD": budget == 0}
    to_fill = " and ".join(blank for blank, is_there in blanks.items() if is_there)
    how = f"To finish this run, with {to_fill}:" if to_fill else "To finish this run:"
    return how, line if start == here else f"{for_shell(['cd', str(start)])} && {line}"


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
