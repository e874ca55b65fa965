"""Renders source code as lines of HTML."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from markupsafe import Markup, escape
from pygments import token
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from ...core.exhibits import Excerpt
from ...host.text import printable

_CLASSES = {
    token.Comment: "c",
    token.Keyword: "k",
    token.Operator.Word: "k",
    token.String: "s",
    token.Number: "n",
    token.Name.Function: "f",
    token.Name.Class: "f",
    token.Name.Tag: "f",
    token.Generic.Inserted: "plus",
    token.Generic.Deleted: "minus",
}
_FENCE = re.compile(r"^```(\w*)[ \t]*\n(.*?)^```[ \t]*$\n?", re.MULTILINE | re.DOTALL)
# Some lexers take quadratic time on text that is not what they expect.
_LONGEST = 20_000


class Line(NamedTuple):
    number: int
    html: Markup
    labelled: bool
    predicted: bool
    after_gap: bool


@lru_cache(4096)  # The attempts at a task share its prompt, and often their answer.
def code(text: str, language: str | None) -> Sequence[Markup]:
    text = printable(text)
    lexer = _lexer(language) if language and len(text) <= _LONGEST else None
    lines = [""]
    tokens = lexer.get_tokens(text) if lexer else [(token.Text, text)]
    for style, run in groupby(tokens, lambda each: _class(each[0])):
        for place, piece in enumerate(str(escape("".join(value for _, value in run))).split("\n")):
            if place:
                lines.append("")
            lines[-1] += f'<i class="{style}">{piece}</i>' if style and piece else piece
    return [Markup(line) for line in lines[: text.count("\n") + 1]]  # A lexer adds a last line break.


def prose(text: str) -> Markup:
    """Escape a text, and highlight the Markdown code blocks in it."""
    if len(text) > _LONGEST:
        return escape(text)
    html, end = Markup(), 0
    for fence in _FENCE.finditer(text):
        block = Markup("\n").join(code(fence[2].rstrip(), fence[1].lower()))
        html += text[end : fence.start()] + Markup("<pre>{}</pre>").format(block)
        end = fence.end()
    return html + text[end:]


def drawn(excerpt: Excerpt) -> Iterator[Line]:
    """Highlight each stretch of lines on its own, since a gap may have swallowed the end of a string."""
    for _, stretch in groupby(enumerate(sorted(excerpt.lines)), lambda each: each[1] - each[0]):
        places, numbers = zip(*stretch, strict=True)
        text = "\n".join(excerpt.lines[number].replace("\n", " ").rstrip("\r") for number in numbers)
        for number, html in zip(numbers, code(text, excerpt.language), strict=False):
            sides = {mark.labelled for mark in excerpt.marks if mark.first <= number <= mark.last}
            yield Line(number, html, True in sides, False in sides, number == numbers[0] and places[0] > 0)


@cache
def _lexer(language: str) -> Any:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


@cache
def _class(kind: Any) -> str:
    return next((name for family, name in _CLASSES.items() if kind in family), "")
