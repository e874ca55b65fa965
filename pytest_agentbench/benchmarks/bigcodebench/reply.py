"""This module cuts a model's reply into top-level Python statements, in one pass over its lines."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice

from ..replies import END_TOKEN

_FENCE = re.compile(r"\s*(```|~~~)")
_FENCE_AFTER_TEXT = re.compile(r"```(?:python3?|py)?$", re.IGNORECASE)
_DEFINITION = re.compile(r"(?:async +)?def +\w+ *\(|class +\w+ *[(:]|import +\w|from +[\w.]+ +import\b|@\w")
_OTHER_CODE = re.compile(r"(?:if|for|while|with|try)\b|[A-Za-z_(\[][\w.,*()\[\]'\" ]{0,200}(?::[^=]{1,200})?[-+|]?=")
_METHOD_CALL = re.compile(r"[A-Za-z_][\w.\[\]'\"]{0,200}\.\w+\(")
_CLAUSE = re.compile(r"(?:else|elif|except|finally)\b")
_TOKEN = re.compile(r"""\\.?|'''|\"\"\"|['"#()\[\]{}]""")
# Outside a string, none of these is Python, so they are taken off the code.
_OPENING_TAGS = re.compile(rf"\s*(?:<[A-Za-z][\w-]*(?: [^<>]*)?>|\[[A-Z]{{4,}}\](?=[a-z@])|{END_TOKEN})+")
_CLOSING_TAG = re.compile(rf"</[A-Za-z][\w-]*>|\[/[A-Z]+\]|{END_TOKEN}")
# A statement that does not parse is cut at its error at most this often, which keeps the work linear.
_CUTS = 6
_MOST_TAGS = 50


@dataclass(frozen=True)
class Statement:
    source: str
    node: ast.stmt
    #: This is the index of the statement's block, which is a stretch of the reply between code fences.
    block: int
    #: This is false if the statement's end had to be cut off to make it parse.
    whole: bool


class _Nesting:
    """This tracks whether the lines so far leave a string or a bracket open."""

    def __init__(self) -> None:
        self.quote = ""
        self.depth = 0
        self.continued = False

    def feed(self, line: str) -> None:
        self.continued = False
        for token in _TOKEN.findall(line):
            if token[0] == "\\":
                self.continued = token == "\\"
            elif self.quote:
                if token.startswith(self.quote):
                    self.quote = ""
            elif token == "#":
                break
            elif token[0] in "'\"":
                self.quote = token
            else:
                self.depth = max(0, self.depth + (1 if token in "([{" else -1))
        if len(self.quote) == 1 and not self.continued:
            self.quote = ""


def blocks(reply: str) -> list[str]:
    """Split the reply at its code fences. The prose is returned too, because either fence may be missing."""
    found: list[list[str]] = [[]]
    lines = re.split(r"\r\n?|\n", reply)
    last_quote = {
        quote: max((n for n, line in enumerate(lines) if quote in line), default=0) for quote in ("'''", '"""')
    }
    nesting, in_code = _Nesting(), False
    for number, line in enumerate(lines):
        in_string = last_quote.get(nesting.quote, -1) >= number
        if not in_string and (tags := _OPENING_TAGS.match(line)):
            line = line[tags.end() :]
        line = line[: _closing_tag_in(line, nesting.quote if in_string else "")]
        in_code = in_code or bool(_DEFINITION.match(line.lstrip()))
        starts_with_fence = _FENCE.match(line)
        if in_code and (in_string or not starts_with_fence):
            nesting.feed(line)
        ends_with_fence = not nesting.quote and _FENCE_AFTER_TEXT.search(line.rstrip())
        if not in_string and (starts_with_fence or ends_with_fence):
            if ends_with_fence and not starts_with_fence:
                found[-1].append(line[: ends_with_fence.start()])
            found.append([])
            nesting, in_code = _Nesting(), False
        else:
            found[-1].append(line)
    return ["\n".join(block) for block in found]


def _closing_tag_in(line: str, open_quote: str) -> int | None:
    """Return where the first closing tag or end token stands that is in no string and no comment."""
    for tag in islice(_CLOSING_TAG.finditer(line), _MOST_TAGS):
        nesting = _Nesting()
        nesting.quote = open_quote
        nesting.feed(line[: tag.start()] + "\\")  # The backslash keeps a string of one line open.
        if not nesting.quote and nesting.continued:
            return tag.start()
    return None


def statements(blocks: list[str]) -> list[Statement]:
    found = []
    for number, block in enumerate(blocks):
        for chunk in _chunks(_unindent(block)):
            if parsed := parse_start(chunk):
                lines, tree = parsed
                whole = len(lines) == len(chunk) or not any(line[:1].isspace() for line in chunk[len(lines) :])
                sources = ["\n".join(lines).rstrip()] if len(tree.body) == 1 else map(ast.unparse, tree.body)
                found += [
                    Statement(source, node, number, whole) for source, node in zip(sources, tree.body, strict=True)
                ]
    return found


def parse_start(lines: list[str]) -> tuple[list[str], ast.Module] | None:
    """Parse the lines up to the first that is not Python. Return those lines with their tree, or None on failure."""
    for _ in range(_CUTS):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return lines, ast.parse("\n".join(lines))
        except SyntaxError as error:
            lines = lines[: min(error.lineno or 1, len(lines)) - 1]
        except (ValueError, RecursionError, MemoryError):
            break
    return None


def dedent(block: str) -> list[str]:
    """Remove the common indentation, and return the lines from the first that is not blank.

    Unlike ``textwrap.dedent``, this does not empty lines of whitespace, which may be inside a string.
    """
    lines = list(dropwhile(lambda line: not line.strip(), block.split("\n"))) or [""]
    margin = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    return [line[margin:] for line in lines]


def _unindent(block: str) -> list[str]:
    """Undo the indentation of a block inside a list, or a stray space before the first line."""
    lines = dedent(block)
    if _DEFINITION.match(lines[0].lstrip()):
        lines[0] = lines[0].lstrip()
    return lines


def _chunks(lines: list[str]) -> Iterator[list[str]]:
    """Yield each run of lines that looks like one top-level statement, and skip the prose between them."""
    chunk: list[str] = []
    nesting, decorating = _Nesting(), False
    for line in lines:
        defines = bool(_DEFINITION.match(line))
        goes_on = (
            nesting.quote
            or nesting.continued
            or (nesting.depth and not defines)
            or line[:1] in ("", " ", "\t", "#")
            or _CLAUSE.match(line)
            or decorating
        )
        if not (chunk and goes_on):
            if chunk:
                yield _without_trailing_comments(chunk)
            chunk, nesting = [], _Nesting()
            if not (defines or _OTHER_CODE.match(line) or _METHOD_CALL.match(line)):
                continue
        if not nesting.quote and not nesting.depth and line[:1] not in ("", " ", "\t", "#"):
            decorating = line.startswith("@")
        chunk.append(line)
        nesting.feed(line)
    if chunk:
        yield _without_trailing_comments(chunk)


def _without_trailing_comments(chunk: list[str]) -> list[str]:
    while not chunk[-1].strip() or (chunk[-1].startswith("#") and chunk[-1].rstrip()[-3:] not in ("'''", '"""')):
        chunk.pop()
    return chunk
