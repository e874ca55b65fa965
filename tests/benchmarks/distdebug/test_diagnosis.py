"""From what an agent gives to a verdict."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentbench import assert_diagnosis
from pytest_agentbench.benchmarks.context import in_progress
from pytest_agentbench.benchmarks.distdebug import validator
from pytest_agentbench.benchmarks.distdebug.diagnosis import read_answer
from pytest_agentbench.benchmarks.distdebug.grader import grade_diagnosis
from pytest_agentbench.benchmarks.distdebug.incident import make_task
from pytest_agentbench.benchmarks.distdebug.scorers import Reconstruction

from .support import GOLD, RIGHT, WRONG, block, diagnosis, incident

SCHEMA = Reconstruction()
TASK = make_task(incident(gold=[GOLD, {**GOLD, "file": "db/Poller.java", "function": "Poller.run"}]), None)

VALID = {
    "exact": (RIGHT, []),
    "empty-prose": (diagnosis(block(bug_contribution="", patch="")), []),
    "unknown-file": (WRONG, []),
    "empty-range": (diagnosis(block(end_line=100)), []),
    "no-blocks": (diagnosis(), ["no blocks"]),
    "empty-file": (diagnosis(block(file="")), ["an empty file or function"]),
    "empty-function": (diagnosis(block(function="")), ["an empty file or function"]),
    "empty-description": (diagnosis(block(), description=""), ["an empty description"]),
    "line-zero": (diagnosis(block(start_line=0)), ["a line number below 1"]),
    "reversed": (diagnosis(block(end_line=5)), ["a reversed range"]),
}
INVALID = [
    ({"buggy_blocks": []}, "bug_cause_description"),
    ({**RIGHT, "confidence": 1}, "confidence"),
    (diagnosis(block(confidence=1)), "confidence"),
    *((diagnosis({key: value for key, value in block().items() if key != lost}), lost) for lost in block()),
    *((diagnosis(block(start_line=line)), "start_line") for line in ["100", 100.0, True, None]),
    ([RIGHT], "object"),
]


def graded(value, **thresholds):
    """The grade that was recorded, and the failure's text if there was one."""
    answer = read_answer(value, None)
    grade = grade_diagnosis(TASK.incident.gold, answer.solution, None)
    try:
        with in_progress(SimpleNamespace(grade=lambda task, answer: grade)):
            assert_diagnosis(answer, TASK, **thresholds)
    except AssertionError as error:
        return grade, str(error)
    return grade, None


@pytest.mark.parametrize(("value", "doubts"), VALID.values(), ids=VALID)
def test_valid(value, doubts):
    assert read_answer(None, json.dumps(value)).failure is None
    assert validator.faults(value) == []
    assert graded(value)[0].details["doubts"] == doubts


@pytest.mark.parametrize(("value", "named"), INVALID)
def test_invalid(value, named):
    assert named in read_answer(None, json.dumps(value)).failure.splitlines()[0]
    assert named in validator.faults(value)[0]


ANY = st.sampled_from([None, True, 1, 1.0, "", "1", [], {}, [1], block(), [block()]])


@st.composite
def damaged(draw, fields):
    keys = st.sampled_from([*fields, "other"])
    changed = {**fields, **draw(st.dictionaries(keys, ANY, max_size=1))}
    lost = draw(st.sets(keys, max_size=1))
    return {key: value for key, value in changed.items() if key not in lost}


@given(st.lists(damaged(block()) | ANY, max_size=2).flatmap(lambda blocks: damaged(diagnosis(*blocks))) | ANY)
def test_the_agents_validator_agrees_with_the_schema(value):
    assert bool(validator.faults(value)) == bool(SCHEMA.faults(value))


def test_the_agents_validator_stands_alone(tmp_path):
    def run():
        command = [sys.executable, "-IS", SCHEMA.validator, "diagnosis.json"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert "cannot be read" in run().stdout
    for text, status in [("{", 1), ("{}", 1), (json.dumps(RIGHT), 0)]:
        (tmp_path / "diagnosis.json").write_text(text)
        assert run().returncode == status
    assert "distdebug" not in SCHEMA.validator.read_text().lower()


@pytest.mark.parametrize(
    ("returned", "left"),
    [
        (RIGHT, None),
        (RIGHT, json.dumps(WRONG)),
        (None, json.dumps(RIGHT)),
        (json.dumps(WRONG), json.dumps(RIGHT)),
        (json.dumps(RIGHT), " \n"),
        (f'Here {{it}} is:\n```json\n{json.dumps(RIGHT, indent=4)}\n```\nThe log has {{"term": 3}}.', None),
        (f"At first {json.dumps(WRONG)}, but then {json.dumps(RIGHT)}", None),
        (json.dumps({"diagnosis": RIGHT}), None),
    ],
    ids=["dict", "dict-over-file", "file", "file-over-reply", "blank-file", "fenced", "last", "wrapped"],
)
def test_where_the_diagnosis_comes_from(returned, left):
    answer = read_answer(returned, left)
    assert (answer.failure, json.loads(answer.solution)) == (None, RIGHT)


def test_a_draft_inside_unfinished_reasoning_is_no_diagnosis():
    assert "holds no JSON object" in read_answer(f"<think>Perhaps {json.dumps(RIGHT)}, but", None).failure


def test_it_is_stored_as_the_official_runner_would():
    left = '{"bug_cause_description":"é","buggy_blocks":[]}\n'
    assert read_answer(None, left).solution == '{\n  "bug_cause_description": "\\u00e9",\n  "buggy_blocks": []\n}'


@pytest.mark.parametrize(
    ("returned", "left", "reason"),
    [
        ("It is the lock.", None, "left no diagnosis.json, and its reply holds no JSON"),
        (json.dumps(RIGHT)[:-9], None, "holds no JSON"),
        ('{"buggy_blocks": []}', None, "'bug_cause_description' is a required"),
        (json.dumps(RIGHT), "{", "it is not JSON"),
        (None, "[" * 100_000, "it is not JSON"),
        ([block()], None, "returned list"),
        (diagnosis({"a", "set"}), None, "not JSON data"),
    ],
    ids=["prose", "cut-off", "incomplete", "broken-file", "deep", "list", "set"],
)
def test_no_diagnosis(returned, left, reason):
    assert reason in read_answer(returned, left).failure


def test_thresholds_decide_the_verdict_and_never_the_score():
    outcomes = [
        graded(RIGHT),
        graded(RIGHT, block_precision=1),
        graded(RIGHT, block_coverage=0.51, file_precision=1, line_coverage=0.75),
    ]
    assert [grade.score for grade, _ in outcomes] == [0.5] * 3
    assert [text and text.splitlines()[0] for _, text in outcomes] == [
        None,
        None,
        "block_coverage 0.5 is below 0.51; line_coverage 0.5 is below 0.75",
    ]
    assert len(outcomes[0][0].details["scores"]) == 10
    assert graded(WRONG, block_coverage=0)[1] is None
    assert graded(WRONG)[1].startswith("block_coverage 0 is below 0.5")


def test_a_near_miss_is_not_rounded_up_to_its_threshold():
    _, text = graded(diagnosis(block(), block(), block(file="x.c")), block_precision=0.67)
    assert text.startswith("block_precision 0.6667 is below 0.67")


def test_a_failure_sets_the_labels_against_the_prediction():
    blocks = [block(), block(file="Poller.java", function="poll", start_line=109, end_line=120), block(file="x\n.c")]
    grade, text = graded(diagnosis(*blocks), block_coverage=1)
    assert text.splitlines()[2:9] == [
        "Labelled:",
        "  hit   db/Ledger.java:100-103  Ledger.flush",
        "  miss  db/Poller.java:100-103  Poller.run  (6 lines off)",
        "Predicted:",
        "  hit   db/Ledger.java:100-103  Ledger.flush",
        "  miss  Poller.java:109-120  poll  (6 lines off)",
        "  miss  x .c:100-103  Ledger.flush  (file not matched)",
    ]
    assert grade.details["on_boundary"]
    assert "the official scorer may count it" in text
    assert text.endswith("A race.")
    assert "Predicted:\n  nothing" in graded(diagnosis())[1]
    assert "and 960 more" in graded(diagnosis(*[block(file="x.c")] * 1000))[1]


def test_misuse_is_an_error_and_not_a_wrong_answer():
    with pytest.raises(TypeError, match="Did you mean 'block_coverage'"):
        graded(RIGHT, block_coverge=1)
    with pytest.raises(ValueError, match="from 0 to 1, not 50"):
        graded(RIGHT, block_coverage=50)
    with pytest.raises(TypeError, match="the result of bench_agent"):
        assert_diagnosis(RIGHT, TASK)
