"""A run and a baseline of each released format open, whole, in this version. Never edit those under ``frozen``."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_agentbench.benchmarks.catalogue import reader_of
from pytest_agentbench.cli import main
from pytest_agentbench.reports.page import page
from pytest_agentbench.results.store import StoredRun
from pytest_agentbench.results.summary import summarise

from ..reports.runs import evidence_in

FROZEN = sorted(Path(__file__).parent.with_name("frozen").glob("format-*"))


@pytest.fixture(params=FROZEN, ids=lambda folder: folder.name)
def frozen(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "frozen"))


def within(old, new):
    """Later versions may add keys."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    return old == (pytest.approx(new) if isinstance(new, float) else new)


def test_the_run_gives_the_summary_that_it_gave(frozen):
    run, stored = StoredRun(frozen / "run"), json.loads((frozen / "run/summary.json").read_text())
    assert len(stored["benchmarks"]) == 4
    # The interval of a single incident was null, and has a width now.
    del stored["benchmarks"]["distdebug-samples"]["interval"]
    assert within(stored, summarise(run, reader_of))
    assert "minikafka-4127" in page(run, json.loads((frozen / "run/summary.json").read_text()))


def test_the_commands_read_it(frozen, capsys):
    run = str(frozen / "run")
    assert main(["show", run, "minikafka-4127"]) == 0
    assert "cannot be shown" not in capsys.readouterr().out
    assert main(["export", run]) == 0
    assert main(["merge", run, "--output", str(frozen / "merged")]) == 0
    # One of its two BigCodeBench attempts ended in error.
    assert main(["compare", str(frozen / "baseline.json"), str(frozen / "merged"), "--max-unpaired=0.5"]) == 0


def test_it_is_listed_and_compared_although_it_records_no_commit_and_no_causes(frozen, capsys):
    assert main(["runs", str(frozen)]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    assert [(row[2], row[-2]) for row in rows] == [("unknown", "unfinished")] * 4  # It has an error to try again.
    runs = [str(frozen / name) for name in ("baseline.json", "run", "run")]
    assert main(["compare", *runs, f"--html={frozen / 'page.html'}"]) == 0
    assert "minikafka-4127" in (frozen / "page.html").read_text()
    copy = shutil.copytree(frozen / "run", frozen / "copy")
    for against in ([], [f"--against={runs[0]}"], [f"--against={copy}"]):
        assert main(["report", runs[1], *against, f"--html={frozen / 'report.html'}"]) == 0
        assert all(evidence_in((frozen / "report.html").read_text()).values())
    for figures in summarise(StoredRun(frozen / "run"), reader_of)["benchmarks"].values():
        failed = figures["counts"]["failed"]
        assert figures["causes"] == ({"unrecorded": failed} if failed else {})


def test_its_answers_are_graded_again_alike(frozen, project):
    project.run(f"--agent=replay:{frozen / 'run'}", "--agentbench-attempts=2")
    stored = json.loads((frozen / "baseline.json").read_text())["benchmarks"]["bigcodebench-samples"]["tasks"]
    graded = {name: task["scores"] for name, task in project.figures()["tasks"].items() if task["scores"]}
    assert graded == {name: task["scores"] for name, task in stored.items()}


def test_a_newer_format_is_refused(frozen, capsys):
    for file in (frozen / "run/run.json", frozen / "baseline.json"):
        file.write_text(json.dumps({**json.loads(file.read_text()), "format": 99}))
    assert main(["show", str(frozen / "run"), "median"]) == 4
    assert main(["compare", str(frozen / "baseline.json"), str(frozen / "run")]) == 4
    assert capsys.readouterr().err.count("Upgrade pytest-agentbench") == 2
