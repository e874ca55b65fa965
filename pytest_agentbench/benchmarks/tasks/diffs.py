"""This module finds the diffs in a text that may also hold prose, fences and tags."""

import re
from dataclasses import dataclass, field
from itertools import takewhile

from ..replies import END_TOKEN, conclusion_of

#: A new file has this as its old name, and a deleted one as its new name.
NO_NAME = "/dev/null"
_HUNK = re.compile(r"@@(?: -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@)?")
_GIT_DETAIL = re.compile(r"(index|(old|new|(new|deleted) file) mode|(dis)?similarity index|(rename|copy) (from|to)) ")
_BINARY = re.compile(r"GIT binary patch$|(literal|delta) \d+$|[A-Za-z][!#-&(-+\-0-9;-Z^-~]{5,65}$|$")
# A diff may be indented in a list, or begin on the line of its opening tag.
_START = re.compile(r"(?P<margin>[ \t]*)(?:<[\w-]+>[ \t]*)*(?P<header>(?:diff --git|---) .*)")
_LAST_MARK = re.compile(rf"(```+|</(?P<tag>[\w-]+)>|{END_TOKEN})[ \t]*$")


@dataclass
class Hunk:
    header: str
    #: These are the lines after the header that could belong to the hunk. The last ones may be a list in the prose.
    lines: list[str]

    @property
    def start(self) -> int | None:
        numbers = _HUNK.match(self.header)
        return int(numbers[1]) if numbers and numbers[1] else None

    @property
    def counted(self) -> int | None:
        """The number of lines that the header announces, or None if no number of them adds up to its counts."""
        numbers = _HUNK.match(self.header)
        if not (numbers and numbers[1]):
            return None
        old, new = int(numbers[2] or 1), int(numbers[3] or 1)
        for number, line in enumerate(self.lines):
            if (old, new) == (0, 0) and not line.startswith("\\"):
                return number
            old, new = old - (line[:1] in " -"), new - (line[:1] in " +")
        return len(self.lines) if (old, new) == (0, 0) else None

    @property
    def is_exact(self) -> bool:
        return (counted := self.counted) is not None and not any(self.lines[counted:])

    def replaces(self, earlier: "Hunk") -> bool:
        """Tell whether this is another go at the same place, and not a further change or one on top of it."""
        if self._texts("-") & (earlier._texts("+") - earlier._texts("-")):
            return False
        if self._texts("-") & earlier._texts("-"):
            return True
        old, other = self._texts(" -"), earlier._texts(" -")
        return self.start == earlier.start and (old == other or not old.isdisjoint(other))

    def _texts(self, signs: str) -> set[str]:
        return {line[1:].strip() for line in self.lines if line[:1] in signs} - {""}


@dataclass
class FileDiff:
    #: These are the lines before the first hunk. For a binary file they are the whole diff.
    header: list[str]
    hunks: list[Hunk] = field(default_factory=list)
    #: Diffs with the same number follow one another with no prose between them.
    block: int = 0

    @property
    def names(self) -> list[str]:
        """The old and the new name as the diff writes them, or nothing if it has no hunks."""
        return [line[4:].partition("\t")[0].strip() for line in self.header if line.startswith(("--- ", "+++ "))]

    @property
    def text(self) -> str:
        lines = list(self.header)
        for hunk in self.hunks:
            lines += [hunk.header, *hunk.lines[: hunk.counted if hunk.is_exact else None]]
        return "\n".join(lines) + "\n"

    def replaces(self, earlier: "FileDiff") -> bool:
        if self.block == earlier.block or self._file != earlier._file:
            return False
        return not self.hunks or any(hunk.replaces(other) for hunk in self.hunks for other in earlier.hunks)

    @property
    def _file(self) -> str:
        return self.names[-1] if self.names and self.names[-1] != NO_NAME else self.header[0]


def diff_in(reply: str) -> str:
    """Return the diffs in a reply as one patch, without the drafts that a later one replaces."""
    diffs = read_diffs(conclusion_of(reply))
    kept = [diff for at, diff in enumerate(diffs) if not any(later.replaces(diff) for later in diffs[at + 1 :])]
    return "".join(diff.text for diff in kept)


def read_diffs(text: str) -> list[FileDiff]:
    # Git ends its own lines with LF, so here every line was converted. Otherwise a CR belongs to the patched file.
    if re.search(r"^(diff --git|\+\+\+) .*\r$", text, re.MULTILINE):
        text = text.replace("\r\n", "\n")
    return _Reader(text).read()


class _Reader:
    def __init__(self, text: str) -> None:
        self._lines = text.removesuffix("\n").split("\n")
        self._is_gits_own = text.startswith("diff --git") and text.endswith("\n")
        self._at = self._block = 0
        self._margin = ""
        self._diffs: list[FileDiff] = []
        #: The fence and the tags that the prose has opened. Only these can be glued to a diff's last line.
        self._in_fence = False
        self._tags: set[str] = set()

    def read(self) -> list[FileDiff]:
        while self._at < len(self._lines):
            line = self._lines[self._at]
            if start := self._file_start():
                self._tags.update(re.findall(r"<([\w-]+)>", line[: start.start("header")]))
                self._margin = start["margin"] if self._peek(1).startswith(start["margin"]) else ""
                self._read_header(start["header"])
            elif self._diffs and self._line(self._at).startswith("@@"):
                self._read_hunk()
            else:
                self._in_fence ^= line.count("```") % 2 == 1
                self._tags.update(re.findall(r"<([\w-]+)[^<>]*>", line))
                self._block += bool(line.strip())
                self._at += 1
        return [diff for diff in self._diffs if diff.hunks or (len(diff.header) > 1 and not diff.names)]

    def _file_start(self) -> re.Match[str] | None:
        start = _START.fullmatch(self._lines[self._at])
        is_pair = self._peek(1).lstrip().startswith("+++ ")
        return start if start and (is_pair or start["header"].startswith("diff")) else None

    def _read_header(self, first: str) -> None:
        header = [first]
        self._at += 1
        if first.startswith("diff"):
            header += self._take(_GIT_DETAIL)
            header += self._take(_BINARY if self._line(self._at) == "GIT binary patch" else re.compile("--- "))
        header += self._take(re.compile(r"\+\+\+ "))
        self._diffs.append(FileDiff(header, block=self._block))

    def _read_hunk(self) -> None:
        diff = self._diffs[-1]
        if diff.block != self._block:  # A further fence goes on with the same file.
            self._diffs.append(diff := FileDiff(diff.header, block=self._block))
        diff.hunks.append(hunk := Hunk(self._line(self._at), []))
        self._at += 1
        while self._at < len(self._lines) and (line := self._line(self._at))[:1] in " +-\\":
            if line.startswith("--- ") and self._file_start() and self._peek(2).lstrip().startswith("@@"):
                # In git's own diff these may be a removed and an added line, and then the counts say so.
                with_both = Hunk(hunk.header, [*hunk.lines, line, self._line(self._at + 1)])
                if not (diff.header[0].startswith("diff") and with_both.is_exact):
                    break
            hunk.lines.append(line)
            self._at += 1
            if self._end_at_glued_mark(hunk):
                break
        while not hunk.is_exact and hunk.lines and not hunk.lines[-1]:
            hunk.lines.pop()

    def _end_at_glued_mark(self, hunk: Hunk) -> bool:
        """Take off the fences, tags and end tokens that stand on the hunk's last line. Tell whether it had any."""
        line = original = hunk.lines[-1]
        following = self._line(self._at)
        if following[:1] in (" ", "+", "-", "\\", "@"):
            return False
        while (mark := _LAST_MARK.search(line)) and not following.startswith(mark[1]):
            if mark["tag"] and mark["tag"] != "s":
                was_open = mark["tag"] in self._tags and f"<{mark['tag']}" not in line
            elif mark[1].startswith("`"):
                was_open = self._in_fence and line.count("```") % 2 == 1 and mark.start() > 1
            else:
                was_open = self._at == len(self._lines) and not self._is_gits_own
            if not was_open:
                break
            self._in_fence &= not mark[1].startswith("`")
            line = line[: mark.start()]
        hunk.lines[-1] = line
        self._block += line != original
        return line != original

    def _take(self, pattern: re.Pattern[str]) -> list[str]:
        taken = list(takewhile(pattern.match, map(self._line, range(self._at, len(self._lines)))))
        self._at += len(taken)
        return taken

    def _peek(self, ahead: int) -> str:
        return "".join(self._lines[self._at + ahead : self._at + ahead + 1])

    def _line(self, at: int) -> str:
        return self._lines[at].removeprefix(self._margin) if at < len(self._lines) else ""
