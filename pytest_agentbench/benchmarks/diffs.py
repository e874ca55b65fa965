"""This module finds the diffs in a text that may also hold prose, fences and tags."""

import re
from dataclasses import dataclass, field, replace
from itertools import takewhile

from .replies import END_TOKEN, conclusion_of

#: A new file has this as its old name, and a deleted one as its new name.
NO_NAME = "/dev/null"
_HUNK = re.compile(r"@@(?: -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@)?")
_GIT_DETAIL = re.compile(r"(index|(old|new|(new|deleted) file) mode|(dis)?similarity index|(rename|copy) (from|to)) ")
_BINARY = re.compile(r"GIT binary patch$|(literal|delta) \d+$|[A-Za-z][!#-&(-+\-0-9;-Z^-~]{5,65}$|$")
# A diff may be indented in a list, or begin on the line of its opening tag.
_START = re.compile(r"(?P<margin>[ \t]*)(?:<[\w-]+>[ \t]*)*(?P<header>(?:diff --git|---) .*)")
# A tag that wraps a diff begins or ends its line. One inside a sentence is only talked about.
_EDGE_TAGS = re.compile(r"^\s*(?:<[\w-]+[^<>]*>\s*)+|(?:<[\w-]+[^<>]*>\s*){1,9}(?:```\w*\s*)?$")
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
            return any(self._is_aligned(earlier, offset) for offset in self._offsets(earlier))
        old, other = self._texts(" -"), earlier._texts(" -")
        return self.start == earlier.start and (old == other or (self.start is not None and not old.isdisjoint(other)))

    def _offsets(self, earlier: "Hunk") -> set[int]:
        """Return how many lines after the earlier hunk this one would begin, for each line that both remove."""
        theirs = [(at, line) for at, line in enumerate(earlier._old_lines) if line.startswith("-") and line[1:]]
        return {at - own for own, line in enumerate(self._old_lines) for at, other in theirs if line == other}

    def _is_aligned(self, earlier: "Hunk", offset: int) -> bool:
        """Tell whether the headers or the context show that this hunk begins so many lines after the earlier one."""
        pairs = list(zip(self._old_lines[max(-offset, 0) :], earlier._old_lines[max(offset, 0) :], strict=False))
        agrees = all(own[1:] == other[1:] for own, other in pairs)
        if self.start is None or earlier.start is None:
            return agrees
        if self.start - earlier.start == offset:
            return True
        # The same change under another line number is meant for a second place that looks alike.
        return agrees and sum(bool(own[1:]) for own, _ in pairs) > 1 and self._texts("+") != earlier._texts("+")

    @property
    def _old_lines(self) -> list[str]:
        return [line[:1] + line[1:].strip() for line in self.lines[: self.counted] if line[:1] in " -"]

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
        parts = [line[4:].partition("\t") for line in self.header if line.startswith(("--- ", "+++ "))]
        # Git ends a name that holds spaces with a bare tab, and then even a last space belongs to the name.
        return [name if tab and not date else name.strip() for name, tab, date in parts]

    @property
    def text(self) -> str:
        lines = list(self.header)
        for hunk in self.hunks:
            lines += [hunk.header, *hunk.lines[: hunk.counted if hunk.is_exact else None]]
        return "\n".join(lines) + "\n"

    def left_by(self, later: list["FileDiff"]) -> "FileDiff | None":
        """Return this diff without the hunks that later diffs replace, or None if they replace all of it."""
        rivals = [diff for diff in later if diff.block != self.block and diff._file == self._file]
        hunks = [own for own in self.hunks if not any(hunk.replaces(own) for diff in rivals for hunk in diff.hunks)]
        if (self.hunks and not hunks) or any(not diff.hunks for diff in rivals):
            return None
        return replace(self, hunks=hunks)

    @property
    def _file(self) -> str:
        return self.names[-1] if self.names and self.names[-1] != NO_NAME else self.header[0]


def diff_in(reply: str) -> str:
    """Return the diffs in a reply as one patch, without the drafts that a later one replaces."""
    diffs = read_diffs(conclusion_of(reply))
    kept = [diff.left_by(diffs[at + 1 :]) for at, diff in enumerate(diffs)]
    return "".join(diff.text for diff in kept if diff)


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
                self._tags.update(re.findall(r"<([\w-]+)", "".join(_EDGE_TAGS.findall(line))))
                self._tags.difference_update(re.findall(r"</([\w-]+)>", line))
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
                was_open = mark["tag"] in self._tags and f"<{mark['tag']}" not in line and not self._fence_closes()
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

    def _fence_closes(self) -> bool:
        """Tell whether the next line with text closes a fence. All before that belongs to the diff."""
        following = next(filter(None, (self._line(at).strip() for at in range(self._at, len(self._lines)))), "")
        return following.startswith("~~~") or (self._in_fence and following.startswith("```"))

    def _take(self, pattern: re.Pattern[str]) -> list[str]:
        taken = list(takewhile(pattern.match, map(self._line, range(self._at, len(self._lines)))))
        self._at += len(taken)
        return taken

    def _peek(self, ahead: int) -> str:
        return "".join(self._lines[self._at + ahead : self._at + ahead + 1])

    def _line(self, at: int) -> str:
        return self._lines[at].removeprefix(self._margin) if at < len(self._lines) else ""
