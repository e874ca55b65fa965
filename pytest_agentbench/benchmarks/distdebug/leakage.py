"""The leakage guard flags an agent that names an incident's issue or fix without having been told of it.

Such an agent may have known the answer beforehand.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ...core.attempt import Leak
from .incident import Incident
from .traces import PROMPT, TOOL_OUTPUT, scoped_texts

_ISSUE_NUMBERS = re.compile(r"(?:/issues/|\b[A-Z][A-Z0-9]+-)(\d+)")
_FIX_NUMBERS = re.compile(r"(?:/pulls?/|Pull Request #|\bPR #?)(\d+)")
_FIX_COMMITS = re.compile(r"(?:@|/commits?/)([0-9a-f]{7,40})\b")

_REFERENCE = (
    r"(?<!&)#|\b(?:issues?|pulls?|pull-requests|merge_requests|commits?)/"
    r"|\b(?:PR|pr|pull request|[Ii]ssue)\s*(?:#\s*)?|\b(?:pr|issue)\s+(?:view|diff|checkout)\s+"
)
_POSITION = re.compile(
    r"(?:\b(?:lines?|ln|lineno|line_number|start_line|end_line|nr|offset|limit|head|tail|port)[\"']?\s*[:=<>]*"
    r"|(?<![\w-])-[nABC]|--lines[= ])\s*\Z",
    re.IGNORECASE,
)
_OWN_PATHS = ["trajectory_path", "diagnosis_path", "output_path", "/home/", "results/"]
_CONTEXT = 80
# The leaks are capped, because one is enough to flag an attempt and a loop that prints them must not fill the disk.
_MOST = 200


@dataclass(frozen=True)
class _Rule:
    name: str
    pattern: str
    exempt: Callable[[re.Match[str]], bool] = lambda match: False


def find_leaks(trajectory: dict[str, Any], name: str, incident: Incident | None = None) -> list[Leak]:
    """Return the places where a trajectory names the incident's issue or fix.

    Without ``incident``, only what follows from its name is looked for, as when the official tool packages a
    submission.
    """
    texts = list(scoped_texts(trajectory))
    told = "\n".join([*(text for scope, text in texts if scope == PROMPT), incident.report if incident else ""])
    rules = list(_rules(name, incident, told))
    leaks = []
    for scope, text in texts:
        first_at: dict[int, tuple[str, re.Match[str]]] = {}
        for rule in rules:
            if scope != PROMPT and (scope, rule.name) != (TOOL_OUTPUT, "number"):
                for match in re.finditer(rule.pattern, text):
                    if len(first_at) < _MOST and not rule.exempt(match):
                        first_at.setdefault(match.start(), (rule.name, match))
        for start, (rule_name, match) in sorted(first_at.items()):
            snippet = text[max(0, start - _CONTEXT) : match.end() + _CONTEXT].replace("\n", "\\n")
            leaks.append(Leak(scope=scope, rule=rule_name, match=match[0], snippet=snippet))
    return leaks[:_MOST]


def _rules(name: str, incident: Incident | None, told: str) -> Iterator[_Rule]:
    system, _, own = map(re.escape, name.rpartition("-"))
    systems = "ignite3?" if system == "ignite3" else system  # Both versions of Ignite share one tracker.
    yield _Rule("issue_key", rf"(?ai)(?<![a-z0-9]){systems}[-_ ]{own}(?![a-z0-9-])", _in_a_path)

    issue, fix = (incident.issue_link, incident.fix_link) if incident else ("", "")
    for number in sorted({own, *_ISSUE_NUMBERS.findall(issue), *_FIX_NUMBERS.findall(fix)}):
        if number.isdigit() and not re.search(rf"(?<!\d){number}(?!\d)", told):
            yield _Rule("reference", rf"(?:{_REFERENCE}){number}(?!\d)")
            if len(number) >= 4:
                yield _Rule("number", rf"(?<![\w.,:/+#&-]){number}(?![\w.,:/-])", _is_a_position)
    for commit in _FIX_COMMITS.findall(fix):
        if commit[:7] not in told:
            yield _Rule("commit", rf"(?ai)(?<![a-z0-9]){commit[:7]}[0-9a-f]*(?![a-z0-9])")


def _in_a_path(match: re.Match[str]) -> bool:
    text, start, end = match.string, match.start(), match.end()
    line_start = text.rfind("\n", 0, start) + 1
    word_start = max(line_start, *(text.rfind(mark, line_start, start) + 1 for mark in " \t'\"(<="))
    if "://" in text[word_start:start]:
        return False
    line_end = text.find("\n", end)
    line = text[line_start : line_end if line_end >= 0 else None]
    return "/" in (text[start - 1 : start], text[end : end + 1]) or any(mark in line for mark in _OWN_PATHS)


def _is_a_position(match: re.Match[str]) -> bool:
    return bool(_POSITION.search(match.string[max(0, match.start() - 24) : match.start()]))
