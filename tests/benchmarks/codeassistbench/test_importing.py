import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.benchmarks.codeassistbench.conversation import Dialogue
from pytest_agentbench.core.errors import InputError

from ...support import write_jsonl
from .support import record


def row(project="acme/kettle", **fields):
    """As the original writes it, with the first record that has the issue's number."""
    common = {"issue_id": "7", "question_title": "The kettle stays cold", "original_metadata": record(task_id="a")}
    return {**common, "repository": f"https://github.com/{project}", "language": "python", **fields}


@pytest.fixture
def read(tmp_path):
    records = [record(task_id="a"), record(project="acme/pot", task_id="b"), record(task_id="again")]
    benchmark = load_benchmark("codeassistbench", write_jsonl(tmp_path / "data.jsonl", records))
    return lambda *rows: benchmark.stored_answers(write_jsonl(tmp_path / "results.jsonl", rows))


def test_rows_find_their_own_issue(read):
    status = {"satisfaction_status": "FULLY_SATISFIED", "total_conversation_rounds": 2}
    answers = read(
        row("acme/pot", final_answer="pot", verdict="INCORRECT", generation_metadata=status),
        row(final_answer="first"),
        row(final_response="second"),
        row("acme/other", final_answer="of no task"),
        row(final_answer="of another issue", question_title="Another"),
        row(error="The clone failed", satisfaction_status="ERROR"),
        row(final_answer="Error: Failed to get proper response. Throttled"),
        {"task_id": "BigCodeBench/1", "solution": "pass"},
    )
    assert {task: [each.answer.solution for each in own] for task, own in answers.items()} == {
        "b": ["pot"],
        "a": ["first"],
        "again": ["second"],
    }
    dialogue = Dialogue.of(answers["b"][0].answer)
    assert (dialogue.rounds, dialogue.status) == (2, "FULLY_SATISFIED")


def test_a_damaged_row_is_refused(read):
    with pytest.raises(InputError, match=r"line 1.*conversation_history"):
        read(row(final_answer="text", conversation_history=["text"]))
