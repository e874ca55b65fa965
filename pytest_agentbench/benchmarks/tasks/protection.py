"""This module finds the files that a patch may not change, because they decide how the tests run.

Patterns are written as in .gitignore.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from .index import NO_FILE, Entry, Index
from .task import LINK, PatchTask

TESTS = [f"**/{folder}/**" for folder in ("tests", "test", "__tests__", "testdata")]
TESTS += ["conftest.py", "test_*.py", "*_test.py", "tests.py", "*_test.go", "*.test.*", "*.spec.*"]
_SETTINGS = ["pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini"]
_LOADED_UNASKED = ["sitecustomize*", "usercustomize*", "*.pth", "*.pyc", "*.dist-info", "*.egg-info"]
_MODULE = re.compile(r"(\w+)(\.py|(?:\.[\w-]+)?\.so|/__init__\.[^/]+|)")


def set_aside(
    task: PatchTask, index: Index, changes: Mapping[str, tuple[Entry, Entry]], modules: Callable[[], Collection[str]]
) -> list[str]:
    """Return the changed files whose changes grading ignores.

    ``modules`` lists the modules of the task's environment, which a new file must not shadow.
    """
    new_modules = dict(_new_modules(changes))
    taken = modules() if new_modules else ()
    shadows = [literally(path) for path, name in new_modules.items() if name in taken]
    protected = index.matching([*TESTS, *_SETTINGS, *_LOADED_UNASKED, *shadows, *task.protected]) | task.hidden.keys()
    # A file that replaces a folder would delete the protected files in it.
    holders = set(_parents(protected))
    return sorted(
        path for path, (_, new) in changes.items() if path in protected or (path in holders and new.mode != NO_FILE)
    )


def literally(path: str) -> str:
    """Escape a path as a .gitignore pattern, so that its special characters are not taken for wildcards."""
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?")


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
