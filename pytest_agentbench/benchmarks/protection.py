"""This module finds the files that a patch may not change, because they decide how the tests run.

Patterns are written as in .gitignore.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from .index import LINK, NO_FILE, Entry, Index

_FOLDER_NAMES = ["tests", "test", "__tests__", "testdata"]
_FOLDERS = [f"**/{name}/**" for name in _FOLDER_NAMES]
# A folder with one of these names may as well hold source or documents.
_DOUBTFUL_NAMES = ["testing", "spec", "specs"]
_TEST_FILES = ["conftest.py", "test_*.py", "*_test.py", "tests.py", "*_test.go", "*.test.*", "*.spec.*"]
_SETTINGS = ["pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini"]
_LOADED_UNASKED = ["sitecustomize*", "usercustomize*", "*.pth", "*.pyc", "*.dist-info", "*.egg-info"]
_MODULE = re.compile(r"(\w+)(\.py|(?:\.[\w-]+)?\.so|/__init__\.[^/]+|)")


def set_aside(
    index: Index,
    hidden: Collection[str],
    patterns: Iterable[str],
    libraries: Callable[[], Collection[str]],
    changed_by_reference: Callable[[], Collection[str]],
) -> list[str]:
    """Return the files whose changes in the index grading ignores.

    ``hidden`` lists the files of the hidden tests, and ``patterns`` have the last word on all others. ``libraries``
    lists the modules that a new file must not shadow.
    """
    changes = index.changes()
    new_modules = dict(_new_modules(changes))
    taken = libraries() if new_modules else ()
    tests = index.matching(_TEST_FILES) - {path for path, (old, _) in changes.items() if old.mode == NO_FILE}
    suspects = [*_FOLDERS, *_further_folders(tests | set(hidden), index.entries())]
    suspects += [literally(path) for path, name in new_modules.items() if name in taken]
    # These patterns only guess that a file is no source. The reference knows better.
    if index.matching(suspects) & changes.keys():
        suspects += _lifting(set(changed_by_reference()) - tests, tests | set(hidden))
    certain = [*_TEST_FILES, *_SETTINGS, *_LOADED_UNASKED, *patterns]
    protected = index.matching([*suspects, *certain]) | set(hidden)
    # A file that replaces a folder would delete the protected files in it.
    holders = set(_parents(protected))
    return sorted(
        path for path, (_, new) in changes.items() if path in protected or (path in holders and new.mode != NO_FILE)
    )


def find_tests(index: Index, patterns: Iterable[str], testpaths: Iterable[str]) -> set[str]:
    """Return the files that look like tests, with those that the patterns match.

    One of pytest's ``testpaths`` may hold the source too, so it counts only if most of its modules are tests.
    """
    entries = index.entries()
    tests = index.matching(_TEST_FILES)
    lifted = _lifting(packaged_sources(index), ())
    folders = [*_FOLDERS, "/fixtures/**", *_further_folders(tests, entries)]
    for folder in map(posixpath.normpath, testpaths):
        modules = {path for path in entries if path.startswith(f"{folder}/") and re.search(r"(?<!__)\.py$", path)}
        if len(modules & tests) > len(modules - tests):
            folders.append(f"{literally(folder)}/**")
    return index.matching([*folders, *lifted, *_TEST_FILES, *patterns])


def packaged_sources(index: Index) -> list[str]:
    """Return the source files in folders that only have a test folder's name, such as ``django/test``.

    Such a folder is in a Python package, and no file in it is named like a test.
    """
    entries, with_tests = index.entries(), set(_parents(index.matching(_TEST_FILES)))
    folders = {path: folder for path in entries if (folder := _test_folder(path)) and folder not in with_tests}
    return [path for path, folder in folders.items() if _is_in_package(folder, entries)]


def literally(path: str) -> str:
    """Escape a path as a .gitignore pattern, so that its special characters are not taken for wildcards."""
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?")


def _lifting(sources: Iterable[str], tests: Iterable[str]) -> list[str]:
    """Return the patterns that free these source files, and each test folder around one that holds no test."""
    with_tests = set(_parents(tests))
    patterns = []
    for path in sources:
        patterns += [f"!{literally(each)}" for each in (path, *_parents([path]))]
        if (folder := _test_folder(path)) and folder not in with_tests and not folder.endswith("testdata"):
            patterns.append(f"!{literally(folder)}/**")
    return patterns


def _further_folders(tests: Iterable[str], entries: Collection[str]) -> list[str]:
    """Return a pattern for each folder of a doubtful name that holds tests of its own, and is in no Python package."""
    folders = set(_parents(path for path in tests if not _test_folder(path)))
    doubtful = sorted(folder for folder in folders if posixpath.basename(folder) in _DOUBTFUL_NAMES)
    return [f"{literally(folder)}/**" for folder in doubtful if not _is_in_package(folder, entries)]


def _test_folder(path: str) -> str | None:
    return next((folder for folder in _parents([path]) if posixpath.basename(folder) in _FOLDER_NAMES), None)


def _is_in_package(folder: str, entries: Collection[str]) -> bool:
    return "/" in folder and f"{posixpath.dirname(folder)}/__init__.py" in entries


def _new_modules(changes: Mapping[str, tuple[Entry, Entry]]) -> Iterator[tuple[str, str]]:
    """Yield each new file that Python could import ahead of a library, with the name of that module."""
    for path, (old, new) in changes.items():
        for root in ("", "src/"):
            found = path.startswith(root) and _MODULE.fullmatch(path.removeprefix(root))
            if found and old.mode == NO_FILE and (found[2] or new.mode == LINK):
                yield path, found[1]


def _parents(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        while path := posixpath.dirname(path):
            yield path
