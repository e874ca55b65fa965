"""This module reads the results that a task's command has left, as pairs of an outcome and a test's name."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from xml.etree import ElementTree


def read_record(path: str) -> list[tuple[str, str]]:
    """Read what ``recorder`` has written."""
    if not os.path.isfile(path):
        return []
    with open(path, encoding="utf-8", errors="replace") as file:
        lines = [line.rstrip("\n").partition(" ") for line in file]
    scratch = os.path.dirname(path)  # It has a random name, and may hold the Python that the tests ran in.
    return [(outcome, _anywhere(name).replace(scratch, "...")) for outcome, _, name in lines]


def write_times(pattern: str) -> dict[str, int]:
    """Return when each file that matches the pattern was last written."""
    paths = sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
    return {path: os.stat(path).st_mtime_ns for path in paths}


def read_junit(pattern: str, times_before: dict[str, int]) -> list[tuple[str, str]]:
    """Read the JUnit XML files that the command has written, and none that the patch brought.

    A file that is broken, as after a crash, reports no test.
    """
    found: list[tuple[str, str]] = []
    for path, time in write_times(pattern).items():
        if time != times_before.get(path):
            with suppress(ElementTree.ParseError, OSError, LookupError, ValueError, RecursionError):
                found += _cases(ElementTree.parse(path).getroot(), [])
    return found


def _cases(element: ElementTree.Element, suites: list[str]) -> Iterator[tuple[str, str]]:
    if element.tag != "testcase":
        inner = [*suites, element.get("name", "")] if element.tag == "testsuite" else suites
        for child in element:
            yield from _cases(child, inner)
        return
    parts = [*suites, element.get("classname", ""), element.get("name", "")]
    name = _anywhere(" > ".join(dict.fromkeys(filter(None, map(str.strip, parts)))))
    marks = {child.tag for child in element} | {element.get("status", "")}
    if marks & {"failure", "error", "fail", "failed"}:
        yield "failed", name
    else:
        yield "skipped" if marks & {"skipped", "notrun", "disabled"} else "passed", name


def _anywhere(name: str) -> str:
    """Take the workspace's path out of a name, since it differs from one local sandbox to the next."""
    return name.replace(os.getcwd() + os.sep, "").replace(os.getcwd(), ".")
