"""``agentbench report`` draws a stored run, and changes nothing."""

import shutil

import pytest

from pytest_agentbench.cli import main
from pytest_agentbench.core.attempt import Slot
from pytest_agentbench.gate.baseline_runs import keep_baseline
from pytest_agentbench.gate.settings import GateSettings
from pytest_agentbench.gate.verdict import gate
from pytest_agentbench.reports.files import write_summary
from pytest_agentbench.results.store import StoredRun

from ..reports.runs import evidence_in, regression, store, summary_of, tasks_in
from ..support import SAMPLES


@pytest.fixture
def draw(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def draw(*arguments):
        assert main(["report", *arguments, "--html=pages/report.html"]) == 0
        return (tmp_path / "pages/report.html").read_text()

    return draw


def contents(*runs):
    return {path: path.read_bytes() for run in runs for path in run.folder.rglob("*") if path.is_file()}


def test_a_run_is_drawn_alone_or_against_another_and_neither_changes(tmp_path, draw):
    runs = regression(tmp_path)
    before = contents(*runs)
    assert "has no baseline" in draw("new")
    html = draw("new", "--against=base")
    assert {task["id"]: task["change"] for task in tasks_in(html) if "change" in task} == {
        "lost": "lost",
        "shaky": "lost",
        "gained": "gained",
    }
    assert "x + " in evidence_in(html, "baseline")["lost", 1]
    assert contents(*runs) == before


def test_a_gated_run_keeps_its_verdict_and_settings_and_finds_its_baselines_run(tmp_path, draw, capsys):
    base, new = regression(tmp_path)
    baseline, summary = summary_of(base), summary_of(new)
    write_summary(new.folder, {**summary, "gate": gate(baseline, summary, GateSettings(min_score=99))}, [])
    keep_baseline(new.folder, baseline)
    for arguments in ([], ["--against=base"]):
        html = draw("new", *arguments)
        assert "The gate fails (regressed)" in html
        assert all(evidence_in(html, "baseline").values())
        assert len(evidence_in(html, "baseline")) == 8

    (base.folder_of(Slot(SAMPLES, "lost", 1)) / "attempt.json").write_text("{")
    assert "not at hand for 1 changed task." in draw("new")
    (base.folder_of(Slot(SAMPLES, "gained", 1)) / "calls.jsonl").write_text("{\n")
    assert "not at hand for 2 changed tasks" in draw("new")
    shutil.rmtree(base.folder)
    assert "not at hand for 3 changed tasks" in draw("new")
    assert "The baseline's run was not found" in capsys.readouterr().out


def test_an_unfinished_run_and_another_failure_come_first(tmp_path, draw):
    run = store(tmp_path / "run", {"a": [1], "b": [1]})
    (run.folder_of(Slot(SAMPLES, "b", 1)) / "attempt.json").unlink()
    top = draw("run").partition("<main")[2].partition("<header")[0]
    assert all(part in top for part in ("unfinished, with 1 not run", "was killed", "--agentbench-results=run"))

    failures = [{"test": "test_<b>.py", "reason": "assert False"}]
    write_summary(run.folder, {**summary_of(StoredRun(run.folder)), "finished": False, "other_failures": failures}, [])
    assert main(["compare", "run", "--html=several.html"]) == 0
    for html in (draw("run"), (tmp_path / "several.html").read_text()):
        top = html.partition("<main")[2].partition("<header")[0]
        assert top.index("is unfinished") < top.index("test_&lt;b&gt;.py: assert False")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent", "--html=r.html"], "is not a stored run"),
        (["run", "--against=absent", "--html=r.html"], "absent"),
        (["run", "--html=run/summary.md"], "Name a file such as"),
        (["run", "--html=baseline.json"], "Name a file such as"),
        (["run", "--html=run"], "Name a file such as"),
        (["run", "--html=run/.gitignore"], "Name a file such as"),
        (["run", "--html=run/notes.md"], "Name a file such as"),
        (["run", "--html=run/summary.md/r.html"], "summary.md is no folder"),
        (["run", "--html=/proc/r.html"], "/proc/r.html cannot be written"),
        (["run", "--against=run/summary.json", "--html=r.html"], "the run itself"),
        ([".", "--html=r.html"], "It holds 1 run: run."),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    run = store(tmp_path / "run", {"a": [1]})
    write_summary(run.folder, summary_of(run), [])
    before = contents(run)
    assert main(["report", *arguments]) == 4
    assert words in capsys.readouterr().err
    assert (contents(run), [path.name for path in tmp_path.iterdir()]) == (before, ["run"])


def test_a_secret_that_an_earlier_release_stored_in_clear_is_shown_nowhere(tmp_path, draw, capsys):
    for name in ("old", "older"):
        run = store(tmp_path / name, {"a": [1]}, agent=f"cmd:{name} https://me:hunter2@example.invalid/")
        write_summary(run.folder, summary_of(run), [])
    assert main(["compare", "old", "older", "old", "--html=several.html"]) == 0
    for command in ("runs .", "show older a", "export older --format=atif --output=atif"):
        assert main(command.split()) == 0
    files = [tmp_path / "several.html", tmp_path / "older/summary.md", next((tmp_path / "atif").rglob("*.json"))]
    for shown in (capsys.readouterr().out, draw("old", "--against=older"), *(file.read_text() for file in files)):
        assert "cmd:older" in shown
        assert "hunter2" not in shown
