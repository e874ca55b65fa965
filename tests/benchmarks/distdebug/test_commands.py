"""``agentbench submit`` and ``agentbench parity``."""

import datetime
import json
import shutil
import tarfile
from pathlib import Path

import pytest
import yaml

from pytest_agentbench.benchmarks.distdebug.metadata import faults, submission_name
from pytest_agentbench.cli import main

from .support import (
    GOLD,
    METADATA,
    RIGHT,
    SUBMISSION,
    WRONG,
    block,
    codex_log,
    diagnosis,
    said,
    trajectory,
    write_incident,
    write_json,
    write_slot,
)

NAME = "hbase-41872"
RESULTS, TARGET = Path("results"), Path("submissions", SUBMISSION)
PACKAGE = ["submit", "package", "results", "--metadata=metadata.yaml", "--benchmark=data"]
CHECK = ["submit", "check", str(TARGET), "--benchmark=data"]


@pytest.fixture
def agentbench(tmp_path, monkeypatch, capsys):
    """Runs a command beside data with one incident. Gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    write_incident(Path("data"), fix_link="https://forge.test/pull/6905", description="As in #41872.")
    return lambda *arguments: (main(arguments), "".join(capsys.readouterr()))


@pytest.fixture
def results(agentbench):
    write_json(Path("metadata.yaml"), METADATA)
    for number, answer in enumerate([None, RIGHT, WRONG, RIGHT], 1):
        write_slot(RESULTS, NAME, number, answer, stats={"cost": number}, trace=trajectory(said("Reading")))
    return RESULTS / NAME


def test_the_name():
    assert submission_name(METADATA) == submission_name({**METADATA, "date": datetime.date(2027, 3, 9)}) == SUBMISSION


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *((key, None) for key in METADATA),
        *(("report_url", value) for value in [" ", " https://... ", "https://example.com/paper", []]),
        *(("models", value) for value in [[], "acme/coder", [None], [{"name": "acme/coder"}]]),
        ("subset", "full"),
        ("date", "../2027"),
    ],
)
def test_refused_metadata(key, value):
    (fault,) = faults({**METADATA, key: value, "remark": ""}, uploaded=True)
    assert repr(key) in fault


def test_the_template_has_every_key_and_is_refused_until_filled_in(agentbench):
    _, template = agentbench("submit", "template")
    assert yaml.safe_load(template).keys() == METADATA.keys()
    Path("metadata.yaml").write_text(template)
    status, printed = agentbench(*PACKAGE)
    assert (status, printed.count("refused: metadata.yaml: ")) == (1, 9)


def test_package_and_check(agentbench, results):
    write_json(Path("metadata.yaml"), {**METADATA, "trajectories_url": None})
    (results / "run-02/diagnosis.json").write_bytes(json.dumps(RIGHT).encode() + b"\r\n")
    status, printed = agentbench(*PACKAGE)
    assert status == 0
    assert all(words in printed for words in ["block coverage 66.7%", "not comparable", "not known to agree"])
    summary = json.loads((TARGET / "summary.json").read_text())
    assert list(summary) == ["subset", "attempts_per_bug", "bugs_scored", "incomplete_bugs", "metrics", "per_bug"]
    assert (summary["metrics"]["block_coverage"], summary["metrics"]["cost"]) == (2 / 3, 3)
    assert json.loads((TARGET / "leakage.json").read_text()) == {"flagged": 0}
    copies = {path.relative_to(TARGET / "diagnoses"): path.read_bytes() for path in TARGET.glob("diagnoses/*/*/*")}
    assert copies == {path.relative_to(RESULTS): path.read_bytes() for path in results.glob("*/[ds]*")}
    with tarfile.open(f"{TARGET}-trajectories.tar.gz") as archive:
        assert archive.getnames() == [f"{SUBMISSION}/{NAME}/run-0{number}/trajectory.json" for number in (1, 2, 3, 4)]
    assert "exists" in agentbench(*PACKAGE)[1]

    assert "Fill in 'trajectories_url'" in agentbench(*CHECK)[1]
    write_json(TARGET / "metadata.yaml", METADATA)
    for error, expected in [(1e-8, 1), (1e-10, 0)]:
        write_json(TARGET / "summary.json", {"metrics": {**summary["metrics"], "line_coverage": 2 / 3 + error}})
        assert agentbench(*CHECK)[0] == expected
    shutil.rmtree(TARGET / "diagnoses" / NAME / "run-03")
    assert f"{NAME} has 2" in agentbench(*CHECK)[1]


def test_a_package_is_readable_by_the_official_tools_however_its_files_were_saved(agentbench, results):
    Path("metadata.yaml").write_text(yaml.safe_dump(METADATA, allow_unicode=True), encoding="utf-16")
    (results / "run-02/diagnosis.json").write_text(json.dumps(RIGHT), encoding="utf-8-sig")
    (results / "run-03/trajectory.json").unlink()
    (results / "run-03/codex_exec.log").write_text(codex_log({"type": "agent_message", "text": "It says #41872"}))
    assert agentbench(*PACKAGE)[0] == 0
    assert yaml.safe_load((TARGET / "metadata.yaml").read_text(encoding="utf-8")) == METADATA
    assert json.loads((TARGET / "diagnoses" / NAME / "run-02/diagnosis.json").read_text(encoding="utf-8")) == RIGHT
    with tarfile.open(f"{TARGET}-trajectories.tar.gz") as archive:
        assert b"It says" in archive.extractfile(f"{SUBMISSION}/{NAME}/run-03/trajectory.json").read()


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("run-04/diagnosis.json", {}, f"Fewer than 3 valid attempts at 1 incident: {NAME} has 2"),
        ("run-01/trajectory.json", trajectory(said("(#6905)")), f"{NAME}/run-01 names '#6905'"),
        ("run-02/trajectory.json", trajectory(said("(#41872)")), f"{NAME}/run-02 names '#41872'"),
    ],
    ids=["incomplete", "the-fix-in-an-unselected-slot", "a-number-that-its-own-prompt-lacks"],
)
def test_a_refused_package_writes_nothing(agentbench, results, file, content, reason):
    write_json(results / file, content)
    status, printed = agentbench(*PACKAGE)
    assert (status, TARGET.parent.exists()) == (1, False)
    assert reason in printed


def test_lite_needs_only_its_own_incidents(agentbench, results):
    write_incident(Path("data"), "hbase-5000")
    Path("data/benchmark/lite.txt").write_text(NAME)
    assert "hbase-5000 has 0" in agentbench(*PACKAGE)[1]
    write_json(Path("metadata.yaml"), {**METADATA, "subset": "lite"})
    assert agentbench(*PACKAGE)[0] == agentbench(*CHECK)[0] == 0


def write_scored(number, answer, *, gold=(GOLD,), **scores):
    slot = write_slot(RESULTS / "a-config", NAME, number, answer)
    write_json(slot / "diagnosis_scores.json", {"bug": NAME, "ground_truth": gold, "scores": scores})


def test_parity_takes_the_stored_labels_or_else_the_datas(agentbench):
    write_scored(1, RIGHT, gold=None, block_coverage=1.0, mention_coverage=1.0)
    write_scored(2, RIGHT, gold=[{**GOLD, "file": "Older.java"}], block_coverage=0.0)
    status, printed = agentbench("parity", "results", "--benchmark=data")
    assert status == 0
    assert "block_coverage          2 of 2 agree" in printed
    assert "these scores do not confirm it" in printed


def test_parity_names_what_differs_and_which_boundary_explains_it(agentbench):
    write_scored(1, diagnosis(block(start_line=108, end_line=110)), block_coverage=1.0)
    write_scored(2, diagnosis(block(start_line=109, end_line=110)), block_coverage=0.0)
    write_scored(3, {**RIGHT, "confidence": 1}, block_coverage=1.0)
    status, printed = agentbench("parity", "results")
    assert status == 1
    assert "validity                2 of 3 agree" in printed
    assert f"{NAME}/run-01: 0 here, 1 officially" in printed
    assert printed.splitlines()[-4:-1] == [
        "    a gap of up to 4 lines (ours) explains 1",
        "    a gap of up to 5 lines explains 2",
        "    a gap of up to 9 lines explains 1",
    ]


def test_parity_with_nothing_to_compare_is_no_success(agentbench):
    assert agentbench("parity", "data")[0] == 4
    write_scored(1, RIGHT, accuracy=1.0)
    assert agentbench("parity", "results")[0] == 4
