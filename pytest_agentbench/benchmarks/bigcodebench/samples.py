"""This module reads the bundled tasks. Each is a folder with a documented ``solution.py`` and its ``tests.py``."""

import ast
from pathlib import Path

from ...host.user_files import Record
from ..bundled import samples_folder


def sample_records() -> list[Record]:
    return [_record(path.parent) for path in sorted(samples_folder("bigcodebench").glob("*/solution.py"))]


def _record(folder: Path) -> Record:
    source = (folder / "solution.py").read_text(encoding="utf-8")
    function = ast.parse(source).body[-1]
    assert isinstance(function, ast.FunctionDef)
    lines, docstring = source.splitlines(keepends=True), function.body[0]
    code_prompt = "".join(lines[: docstring.lineno - 1])
    fields = {
        "task_id": folder.name,
        "entry_point": function.name,
        "instruct_prompt": f"{ast.get_docstring(function)}\n\nBegin with:\n```\n{code_prompt}```",
        "complete_prompt": "".join(lines[: docstring.end_lineno]),
        "code_prompt": code_prompt,
        "canonical_solution": "".join(lines[docstring.end_lineno :]),
        "test": (folder / "tests.py").read_text(encoding="utf-8"),
    }
    return Record(fields, str(folder))
