import pytest

from .quiz import Quiz


@pytest.fixture
def quiz(project, monkeypatch):
    return Quiz(project, monkeypatch)
