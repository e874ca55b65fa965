"""The tutorial, the README and each page's first example are typed into a shell, exactly as the pages have them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from runpy import run_path

import pytest

from .benchmarks.codeassistbench.support import fair
from .manual import TUTORIAL, WALKED, blocks_of, is_walked, saved_as, shows, steps
from .scripted import ScriptedServer
from .support import OTHER_PLUGINS, ROOT

#: The tutorial's agent, asking the stand-in directly. Importing the SDK would double the time of each command.
WITHOUT_SDK = """
from runpy import run_path
reply_to = run_path("../pytest-agentbench/conftest_examples/stand_in_model.py")["reply_to"]
def ask(question):
    return reply_to(open("prompt.txt").read() + question)[:480]
"""

pytestmark = pytest.mark.skipif(sys.version_info < (3, 11), reason="the pages show listed prices")


@pytest.fixture
def reader(project, serve, monkeypatch):
    """An empty folder beside a clone, and the stand-in model, as the tutorial sets them up."""
    (project.path / "pytest-agentbench").symlink_to(ROOT)
    stand_in = run_path(str(ROOT / "conftest_examples/stand_in_model.py"))["ChatCompletions"]
    monkeypatch.setenv("OPENAI_BASE_URL", f"{serve(stand_in)}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    # On the reader's terminal, the live line takes the place of the lines of progress.
    options = ["-oagentbench_progress=0", *(f"-pno:{name}" for name in OTHER_PLUGINS)]
    monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(options), prepend=" ")
    monkeypatch.setenv("COLUMNS", "120")
    project.write(".gitconfig", "[user]\nname = Reader\nemail = reader@example.invalid\n")
    return project.pytester.mkdir("day")


def follow(page, folder, wanted):
    """Save each block that begins with its file's name, and run the wanted commands. Return how many showed output."""
    checked = 0
    for language, block in blocks_of(page):
        if name := saved_as(block):
            (folder / name).write_text(block)
        for command, shown in steps(block) if language == "console" and wanted(block) else []:
            result = subprocess.run(["bash", "-c", command], cwd=folder, capture_output=True, text=True, check=False)
            status = re.search(r"# exits with (\d)", command)
            assert result.returncode == (int(status[1]) if status else 0), f"{command}\n{result.stdout}{result.stderr}"
            assert not shown or shows(shown, result.stdout), f"{command}\n{result.stdout}"
            checked += bool(shown)
    return checked


def test_the_tutorial(reader):
    assert follow(TUTORIAL, reader, lambda block: True) >= 6
    assert "The gate passes" in (reader / "runs/fixed/summary.md").read_text()
    assert (reader / "report.html").exists()
    status = subprocess.check_output(["git", "status", "--short"], cwd=reader, text=True)
    assert "runs" not in status


@pytest.mark.parametrize("page", WALKED, ids=lambda page: page.stem)
def test_a_page_shows_what_its_commands_print(reader, monkeypatch, request, page):
    # The pages take for granted an agent like the tutorial's, or else name an example to copy.
    (reader / "prompt.txt").write_text("You write Python.\n")
    follow(TUTORIAL, reader, lambda block: False)
    (reader / "pytest.ini").unlink()
    (reader / "assistant.py").write_text(WITHOUT_SDK)
    if page.stem == "distdebug":
        request.getfixturevalue("empty_cache")
        shutil.copy(ROOT / "conftest_examples/searching_agent/my_agent.py", reader)
    with ScriptedServer(fair) as judge:
        if page.stem == "codeassistbench":
            monkeypatch.setenv("OPENAI_BASE_URL", f"{judge.url}/v1")
        assert follow(page, reader, is_walked)


@pytest.mark.parametrize(
    ("shown", "agrees"),
    [("a\n...\nd $1.50", True), ("...\nb ... z\n...", True), ("a\nd $1.50", False), ("...\nb y\n...", False)],
)
def test_output_must_be_what_is_shown_but_for_the_gaps(shown, agrees):
    assert shows(shown, "a\nb y z\nc\nd $2.25\n") == agrees
