import json

import pytest

from pytest_agentbench.cli import main

from .quiz import Quiz


@pytest.fixture
def compare(tmp_path, capsys):
    """Runs ``agentbench compare`` on two summaries, and gives its exit status and output."""

    def run(baseline, candidate, *flags):
        for name, each in (("old", baseline), ("new", candidate)):
            (tmp_path / name).write_text(each if isinstance(each, str) else json.dumps(each))
        status = main(["compare", str(tmp_path / "old"), str(tmp_path / "new"), *flags])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def quiz(project, monkeypatch):
    return Quiz(project, monkeypatch)
