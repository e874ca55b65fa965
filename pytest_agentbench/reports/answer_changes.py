"""Finds how a run's answers differ from the baseline's as a whole, by counting. No model reads them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

_WORD = re.compile(r"[^\W\d]\w{2,}")
# These come and go with the amount of prose, and so say nothing of their own.
_FILLERS = re.compile(
    "the|and|for|with|not|that|this|from|are|was|has|have|its|into|each|all|any|but|can|will|you|which|when|then|there",
    re.IGNORECASE,
)
#: A word or a line is named if it moved by this many standard deviations of a sign test. There are thousands to try.
_NOTABLE = 3.5
_MOST_WORDS, _MOST_LINES = 3, 2
_LONGEST = 50_000


@dataclass(frozen=True)
class AnswerChange:
    #: A phrase that goes on from "Answers that".
    phrase: str
    tasks: frozenset[str]
    #: The word or the line that the phrase ends with.
    quote: str = ""


def answer_changes(answers: Mapping[str, tuple[str, str]]) -> list[AnswerChange]:
    """List what sets the answers apart, given the baseline's and the run's at each task. The commonest is first."""
    shapes: dict[str, Callable[[str, str], bool]] = {
        "are the same as before": lambda old, new: old == new,
        "are now empty": lambda old, new: len(old) > len(new) == 0,
        "are no longer empty": lambda old, new: len(new) > len(old) == 0,
        "are less than half as long": lambda old, new: 0 < 2 * len(new) < len(old),
        "are more than twice as long": lambda old, new: len(new) > 2 * len(old) > 0,
        "now repeat the same lines over and over": lambda old, new: _loops(new) and not _loops(old),
        "no longer repeat the same lines": lambda old, new: _loops(old) and not _loops(new),
    }
    found = [
        AnswerChange(phrase, frozenset(task for task, pair in answers.items() if holds(*pair)))
        for phrase, holds in shapes.items()
    ]
    new_lines, gone_lines = _moved(answers, lambda text: set(_lines(text)))
    new_words, gone_words = _moved(answers, _words)
    for verb, lines, words in (("now have", new_lines, new_words), ("no longer have", gone_lines, gone_words)):
        quoted = list(lines)[:_MOST_LINES]
        others = [word for word in words if not any(word in _words(line) for line in quoted)][:_MOST_WORDS]
        found += [AnswerChange(f"{verb} the line", lines[line], line) for line in quoted]
        found += [AnswerChange(f"{verb} the word", words[word], word) for word in others]
    return sorted((change for change in found if change.tasks), key=lambda change: -len(change.tasks))


def _moved(
    answers: Mapping[str, tuple[str, str]], pieces: Callable[[str], set[str]]
) -> list[dict[str, frozenset[str]]]:
    """Return the pieces that came and those that went, each with its tasks, the most notable first."""
    came: dict[str, set[str]] = defaultdict(set)
    went: dict[str, set[str]] = defaultdict(set)
    for task, pair in answers.items():
        old, new = map(pieces, pair)
        for moves, moved in ((came, new - old), (went, old - new)):
            for piece in moved:
                moves[piece].add(task)
    return [_notable(came, went), _notable(went, came)]


def _notable(moves: Mapping[str, set[str]], opposite: Mapping[str, set[str]]) -> dict[str, frozenset[str]]:
    counts = {piece: (len(tasks), len(opposite.get(piece, ()))) for piece, tasks in moves.items()}
    ranked = sorted(((back - forth) / (forth + back) ** 0.5, piece) for piece, (forth, back) in counts.items())
    return {piece: frozenset(moves[piece]) for deviations, piece in ranked if -deviations >= _NOTABLE}


def _loops(text: str) -> bool:
    """Say whether a third of the lines are ones that stand five times or more."""
    lines = _lines(text)
    return 3 * sum(times for times in Counter(lines).values() if times >= 5) >= len(lines) > 0


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text[:_LONGEST].splitlines()) if len(line) >= 10]


def _words(text: str) -> set[str]:
    return {word for word in set(_WORD.findall(text[:_LONGEST])) if not _FILLERS.fullmatch(word)}
