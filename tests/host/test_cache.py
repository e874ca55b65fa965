"""The cache, and the command that shows and prunes it."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_agentbench import InfrastructureError
from pytest_agentbench.cli import main
from pytest_agentbench.host import cache
from pytest_agentbench.host.cache import build_once, in_use, note_of, note_use

from ..support import INCIDENTS, wait_until

CLONE = f"clones/{'a' * 16}.git"
OLD, NEW = (f"snapshots/{digit * 40}" for digit in "01")
VENV = f"venvs/python3.10.4-{'b' * 16}"
COPY = "workspaces/copy-abcd1234"
LEFTOVERS = {f"snapshots/.{'2' * 40}.drafts", "datasets/.1234.retired"}
KEPT = {"datasets/distdebug", "nltk_data/corpora", "pythons/cpython-3.10.4-linux-x86_64-gnu"}
NOT_OURS = {"clones/my-project", "snapshots/holiday", "photos/2020"}
ALL = {CLONE, OLD, NEW, VENV, COPY, *LEFTOVERS, *KEPT, *NOT_OURS}


@pytest.fixture
def remaining(empty_cache):
    """Fills the cache with a megabyte for each entry, and tells which are left."""
    for name in ALL:
        (empty_cache / name).mkdir(parents=True)
        (empty_cache / name / "content").write_bytes(os.urandom(1_000_000))
    note_use(empty_cache / NEW, "relay at 2.0\x1b[2J")
    note_use(empty_cache / OLD, "relay at 1.0")
    os.utime(note_of(empty_cache / OLD), (0, time.time() - 30 * 86_400))
    return lambda: {name for name in ALL if (empty_cache / name).exists()}


@pytest.mark.parametrize("arguments", [[], ["show"]])
def test_show_gives_each_entrys_size_and_last_use(remaining, empty_cache, capsys, arguments):
    assert main(["cache", *arguments]) == 0
    *entries, total = (" ".join(line.split()) for line in capsys.readouterr().out.splitlines())
    assert "snapshots 1.0 MB relay at 1.0 (used 30 days ago)" in entries
    assert len(entries) == len(ALL - NOT_OURS)
    assert "\x1b" not in "".join(entries)
    assert total.endswith(f" MB in {empty_cache}")
    assert float(total.split()[0]) == pytest.approx(len(entries), abs=0.2)
    assert remaining() == ALL


@pytest.mark.parametrize(
    ("options", "deleted"),
    [
        ([], {CLONE, OLD, NEW, COPY}),
        (["--only=clones"], {CLONE}),
        (["--only=clones", "--only=venvs"], {CLONE, VENV}),
        (["--unused-for=7"], {OLD}),
    ],
)
def test_prune_deletes_what_was_chosen_and_the_leftovers(remaining, capsys, options, deleted):
    assert main(["cache", "prune", *options]) == 0
    assert ALL - remaining() == deleted | LEFTOVERS
    freed = capsys.readouterr().out.splitlines()[-1]
    assert float(freed.split()[0]) == pytest.approx(len(deleted | LEFTOVERS), abs=0.2)


def test_an_absent_cache_is_empty(empty_cache, capsys):
    assert main(["cache"]) == 0
    assert not empty_cache.exists()
    assert main(["cache", "prune"]) == 0
    assert capsys.readouterr().out == f"0.0 MB in {empty_cache}\n0.0 MB freed in {empty_cache}\n"


def test_nothing_is_pruned_under_a_run(remaining, capsys):
    with in_use():
        before = remaining()
        assert main(["cache", "prune"]) == 1
    assert "A run is using the cache" in capsys.readouterr().err
    assert remaining() == before


def test_only_the_first_of_several_runs_clears_copies(remaining, empty_cache):
    with in_use():
        assert ALL - remaining() == {COPY}
        (empty_cache / COPY).mkdir()
        with in_use():
            assert remaining() == ALL


def test_prune_waits_for_a_download_that_is_going_on(empty_cache, monkeypatch):
    asked, locked, begun = [], cache.locked, threading.Event()
    monkeypatch.setattr(cache, "locked", lambda target: asked.append(target) or locked(target))

    def download(folder):
        (folder / "first").touch()
        begun.set()
        wait_until(lambda: len(asked) == 2 or not folder.exists(), "prune has found the draft")
        (folder / "second").touch()

    with ThreadPoolExecutor(1) as threads:
        dataset = threads.submit(build_once, empty_cache / "datasets/distdebug", download)
        assert begun.wait(60)
        assert main(["cache", "prune"]) == 0
    assert sorted(os.listdir(dataset.result())) == ["first", "second"]


def test_a_cache_that_cannot_be_written_names_the_remedy(empty_cache):
    empty_cache.touch()
    with pytest.raises(InfrastructureError, match="Point AGENTBENCH_CACHE at a writable folder"):
        build_once(empty_cache / "clones/thing", print)


def test_what_a_run_made_is_shown_pruned_and_made_again(project, empty_cache, capsys):
    project.write(
        "my_agent.py",
        """
        from pytest_agentbench.cli import main
        def agent(problem, workspace):
            with open("calls", "a") as file:
                print(main(["cache", "prune"]), workspace.run("git status").exit_code, file=file)
        """,
    )
    for results in ("first", "second"):
        project.run("--agent=my_agent", f"{INCIDENTS}::test_diagnosis[minikafka-4127]", results=results)
        capsys.readouterr()
        assert main(["cache"]) == 0
        shown = pytest.LineMatcher(capsys.readouterr().out.splitlines())
        shown.fnmatch_lines(["clones *minikafka*", "snapshots *minikafka* at 0.1.0 (used lately)", "venvs *Python 3*"])
        assert main(["cache", "prune"]) == 0
        assert [path.parent.name for path in empty_cache.glob("*/*") if path.is_dir()] == ["venvs"]
    assert project.calls() == ["1 0"] * 2
