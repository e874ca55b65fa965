"""Which repositories to collect from: those named, those of a CSV file, or those that a search finds."""

import csv
import io
import re
from pathlib import Path

from ..core.errors import InputError
from ..host.files import write_text
from ..host.user_files import read_text
from .folder import Folder
from .github import GitHub, GitHubRefusal
from .issue import Json
from .step import Dropped, Step

_NAME = re.compile(
    r"(?:https?://[^/\s]+/|git@[^:\s]+:|(?:www\.)?github\.com/)?([\w-]+/(?!\.+(?:/|$))[\w.-]+?)(?:\.git)?(?:/issues)?/?",
    re.ASCII,
)
_SWALLOWED_ROW = re.compile(r"[\r\n][\w-]+/[\w.-]+[,;\t|]")
_COLUMNS = ["url", "full_name", "repository", "repo", "name"]
_PERMISSIVE = {"apache-2.0", "mit", "mit-0", "isc", "zlib", "cc-by-4.0", "cc0-1.0", "unlicense"}
_PERMISSIVE |= {"0bsd", "bsd-2-clause", "bsd-3-clause"}


def parse_name(text: str, where: str) -> str:
    match = _NAME.fullmatch(text.strip())
    if not match:
        raise InputError(f"{where}: {text!r} is not a repository. Write OWNER/NAME, or its address.")
    return match[1]


def read_csv(path: Path) -> list[str]:
    """Read the repositories from the column ``url`` or ``name``, or from the first column if there is no header."""
    text = read_text(path)
    try:
        tables = [_rows(text, delimiter) for delimiter in ",;\t|"]
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV ({error}). Is this the right file?") from None
    rows = max(tables, key=_legibility)
    start, columns = _header(rows)
    names = []
    for line, cells in rows[start:]:
        if any(map(_SWALLOWED_ROW.search, cells)):
            raise InputError(f"{path}, line {line}: a quote is left open, and hides the next row. Close it.")
        if start and cells == rows[start - 1][1]:
            continue
        given = [cells[column] for column in columns or [0] if column < len(cells) and cells[column]]
        names.append(
            parse_name(next(filter(_NAME.fullmatch, given), given[0] if given else ""), f"{path}, line {line}")
        )
    if not names:
        raise InputError(f"{path} names no repository. It needs a column 'url' or 'name', with OWNER/NAME in each row.")
    return names


def _rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """Return the rows that have content, each with the line on which it starts."""
    reader = csv.reader(io.StringIO(text.replace("\0", ""), newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    for row in reader:
        cells = [cell.replace("\ufeff", "").strip() for cell in row]
        if any(cells) and not (cells[0].startswith("#") and not _columns(cells)):
            rows.append((line, cells))
        line = reader.line_num + 1
    return rows


def _legibility(rows: list[tuple[int, list[str]]]) -> tuple[int, int]:
    """Score one way of splitting the file. The right delimiter shows the header or, failing that, repositories."""
    return len(_header(rows)[1]), sum(bool(_NAME.fullmatch(cells[0])) for _, cells in rows)


def _header(rows: list[tuple[int, list[str]]]) -> tuple[int, list[int]]:
    """Return the row at which the data starts, and the columns that may name the repository."""
    for place, (_, cells) in enumerate(rows):
        if any(map(_NAME.fullmatch, cells)):
            break
        if columns := _columns(cells):
            return place + 1, columns
    return 0, []


def _columns(cells: list[str]) -> list[int]:
    titles = [cell.lower() for cell in cells]
    return [titles.index(title) for title in _COLUMNS if title in titles]


def search(query: str, limit: int, any_license: bool, github: GitHub, folder: Folder, step: Step) -> list[str]:
    """Find repositories, most stars first. The choice is stored, since stars change while a step is under way."""

    def find() -> list[Json]:
        found: list[Json] = []
        for item in github.each("/search/repositories", q=query, sort="stars", order="desc"):
            found.append(
                {
                    "name": item["full_name"],
                    "url": item["html_url"],
                    "stars": item.get("stargazers_count"),
                    "created_at": item.get("created_at"),
                    "license": (item.get("license") or {}).get("spdx_id") or "none",
                }
            )
            if sum(map(allowed, found)) == limit:
                break
        return found

    def allowed(row: Json) -> bool:
        return any_license or row["license"].lower() in _PERMISSIVE

    try:
        rows = folder.memo.remember(["search", query, limit, any_license], find)
    except GitHubRefusal as refused:
        raise InputError(f"{refused} Check --search={query!r}.") from None
    for row in rows:
        if not allowed(row):
            step.leave_out(row["name"], Dropped("a repository without a permissive licence", row["license"]))
    chosen = list(filter(allowed, rows))
    if not chosen:
        remedy = "Add --any-license." if rows else "Widen the query."
        wanted = "repository with a permissive licence" if rows else "repository"
        raise InputError(f"The search {query!r} finds no {wanted}. {remedy}")
    table = io.StringIO()
    writer = csv.DictWriter(table, list(chosen[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(chosen)
    write_text(folder.path / "found_repositories.csv", table.getvalue())
    return [row["name"] for row in chosen]
