"""This module chooses a slow library for a task's grader to load in advance, beyond the official grader's three."""

import ast
import re
import warnings
from contextlib import suppress

# Each library maps to a pattern of the imports that are sure to load it. Other libraries are rare or quick to load, and
# each entry costs a process.
_SLOW = {name: rf"{re.escape(name)}(\..*)?" for name in ("sklearn", "seaborn", "scipy.stats", "requests")}


def library_to_preload(calibration: str) -> str | None:
    """Name a slow library that the task's calibration imports, if there is one.

    The calibration runs before any line of the solution, so loading that library early cannot change a verdict.
    """
    if not any(name.partition(".")[0] in calibration for name in _SLOW):
        return None
    imported = []
    with suppress(SyntaxError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The task's own code may cause warnings, as with an invalid escape.
        for statement in ast.parse(calibration).body:
            if isinstance(statement, ast.Import):
                imported += [alias.name for alias in statement.names]
            elif isinstance(statement, ast.ImportFrom):
                imported += [f"{statement.module}.{alias.name}" for alias in statement.names]
            else:  # Any other statement might change what a later import does.
                break
    return next((name for name, loads in _SLOW.items() if any(re.fullmatch(loads, each) for each in imported)), None)
