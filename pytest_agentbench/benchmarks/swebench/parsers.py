"""Reading each test's status from a log.

The dataset's test names were made by upstream's parsers, so these keep their quirks. For example, most of them end a
name at its first space, and three tasks expect a "test" named ``[100%]``.
"""

import re
from collections.abc import Callable, Iterator

#: A parser yields names with their statuses. A later status of a name overrides an earlier one.
_Results = Iterator[tuple[str, str]]

_STATUSES = ("PASSED", "FAILED", "ERROR", "SKIPPED", "XFAIL")
_COLOUR = re.compile(r"\[\d+m")
_CONTROL_CHARACTERS = dict.fromkeys(range(1, 32))
_SYMPY_ENDINGS = {" ok": "PASSED", " F": "FAILED", " E": "ERROR"}
_DJANGO_VERSION = "--version is equivalent to version"
_DJANGO_MIGRATION = "Applying sites.0002_alter_domain_unique...test_no_migrations"
#: Django prints these between a test's name and its "ok".
_DJANGO_INTERRUPTIONS = [
    r"Testing against Django installed in (?s:.*?) silenced\)\.",
    r"Internal Server Error: /.*/",
    r"System check identified no issues \(0 silenced\)",
]


def parse_log(parser: str, log: str) -> dict[str, str]:
    # Upstream reads its log as a text file, where a CR ends a line too.
    return dict(PARSERS[parser](re.sub(r"\r\n?", "\n", log)))


def _pytest(log: str) -> _Results:
    for line in log.split("\n"):
        if line.startswith(_STATUSES):
            words = (line.replace(" - ", " ") if line.startswith("FAILED") else line).split()
            if len(words) > 1 and not _is_skip_count(words):
                yield words[1], words[0]


def _pytest_options(log: str) -> _Results:
    """A parameter that is an absolute path keeps only its last part."""
    for name, status in _pytest(log):
        found = re.match(r"(.*?)\[(.*)\]", name)
        if not found:
            yield name, status
        elif re.match(r"/(?!/)", found[2]) and "*" not in found[2]:
            yield f"{found[1]}[/{found[2].rpartition('/')[2]}]", status
        else:
            yield found[0], status


def _matplotlib(log: str) -> _Results:
    return _pytest(log.replace("MouseButton.LEFT", "1").replace("MouseButton.RIGHT", "3"))


def _pytest_v2(log: str) -> _Results:
    """Names may hold spaces, and an old pytest prints the status after the name."""
    for coloured in log.split("\n"):
        line = _COLOUR.sub("", coloured).translate(_CONTROL_CHARACTERS)
        if line.startswith(_STATUSES):
            words = (line.partition(" - ")[0] if line.startswith("FAILED") else line).split()
            if len(words) > 1 and not _is_skip_count(words):
                yield " ".join(words[1:]), words[0]
        elif line.endswith(_STATUSES) and len(words := line.split()) > 1:
            yield " ".join(words[:-1]), words[-1]


def _seaborn(log: str) -> _Results:
    for line in log.split("\n"):
        if len(words := line.split()) < 2:
            continue
        if line.startswith("FAILED"):
            yield words[1], "FAILED"
        elif " PASSED " in line:
            if words[1] == "PASSED":
                yield words[0], "PASSED"
        elif line.startswith("PASSED"):
            yield words[1], "PASSED"


def _sympy(log: str) -> _Results:
    lines = log.split("\n")
    for line in lines:  # This is meant for the banner above a traceback, "___ path.py:name ___".
        if ".py:" in (inner := line.partition(" ")[2].rpartition(" ")[0]):
            yield inner, "FAILED"
    for line in map(str.strip, lines):
        for ending, status in _SYMPY_ENDINGS.items():
            if line.startswith("test_") and line.endswith(ending):
                yield line.split()[0], status


def _django(log: str) -> _Results:
    started = None
    for line in map(str.strip, log.split("\n")):
        if " ... " in line:
            started = line.partition(" ... ")[0]
        yield from _django_line(line)
        if line.startswith("ok") and started is not None:  # The test printed something before its result.
            yield started, "PASSED"
    for interruption in _DJANGO_INTERRUPTIONS:
        for found in re.finditer(rf"^(.*?)\s\.\.\.\s{interruption}\nok$", log, re.MULTILINE):
            yield found[1], "PASSED"


def _django_line(line: str) -> _Results:
    if _DJANGO_VERSION in line:
        yield _DJANGO_VERSION, "PASSED"
    for ending in (" ... ok", " ... OK", " ...  OK"):
        if line.endswith(ending):
            own = line.partition("...")[2].strip() if line.startswith(_DJANGO_MIGRATION) else line
            yield own.removesuffix(ending), "PASSED"
    if " ... skipped" in line:
        yield line.partition(" ... skipped")[0], "SKIPPED"
    for word, status in [("FAIL", "FAILED"), ("ERROR", "ERROR")]:
        if line.endswith(f" ... {word}"):
            yield line.partition(f" ... {word}")[0], status
        if line.startswith(f"{word}:") and len(words := line.split()) > 1:
            yield words[1], status


def _is_skip_count(words: list[str]) -> bool:
    return words[0] == "SKIPPED" and re.fullmatch(r"\[\d+\]", words[1]) is not None


#: The parsers, by the values of the column ``log_parser``.
PARSERS: dict[str, Callable[[str], _Results]] = {
    f"parse_log_{name}": parser
    for parser, names in [
        (_pytest, ["pytest", "flask", "xarray", "astroid", "marshmallow", "pvlib", "pyvista", "sqlfluff"]),
        (_pytest_options, ["pytest_options", "requests", "pylint", "pydicom"]),
        (_matplotlib, ["matplotlib"]),
        (_pytest_v2, ["pytest_v2", "astropy", "scikit", "sphinx"]),
        (_seaborn, ["seaborn"]),
        (_sympy, ["sympy"]),
        (_django, ["django"]),
    ]
    for name in names
}
