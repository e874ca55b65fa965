import pytest

from pytest_agentbench.cli import main
from pytest_agentbench.core.exhibits import Excerpt, Mark, Text
from pytest_agentbench.reports.evidence import Evidence
from pytest_agentbench.reports.plain import evidence_lines

from ..reports.runs import NASTY, store
from ..support import SAMPLES


@pytest.fixture
def show(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "43")
    reply = [{"role": "assistant", "content": NASTY}]
    store(tmp_path / "new", {"task": [0, 1]}, solution=f"same\n{'n' * 25}\nend\nadded", messages=reply)
    store(tmp_path / "old", {"task": [1]}, solution="same\nold\nend")

    def show(*arguments):
        status = main(["show", *arguments])
        printed = capsys.readouterr()
        return status, (printed.out + printed.err).splitlines()

    return show


def test_one_attempt(show):
    status, lines = show("new", "task")
    assert (status, lines[:4]) == (
        0,
        [
            f"{SAMPLES}: task",
            "new (agent), attempt 1: failed, score 0",
            "  it is wrong",
            "  Other attempts, for --attempt: 2 passed",
        ],
    )
    titles = [line.strip("- ") for line in lines if line.startswith("---")]
    assert titles == ["Prompt", "What happened", "solution.py", "Trajectory"]
    assert "\\x1b[2J\\x00" in lines[-2]
    assert lines[-1] == "    # @you"


def test_marked_source_lines():
    excerpt = Excerpt("a.py", {1: "a", 2: "b", 9: "c"}, [Mark(True, 1, 2), Mark(False, 2, 9)])
    lines = list(evidence_lines(Evidence([], None, [excerpt], Text("Answer", ""))))
    assert lines[-4:] == ["  L      1  a", "  LP     2  b", "  ...", "   P     9  c"]


def test_a_baseline_with_fewer_attempts_shows_its_first(show, tmp_path):
    store(tmp_path / "more", {"task": [1, 1, 0]})
    status, lines = show("more", "task", "--against=new", "--attempt=3")
    assert (status, lines[1]) == (0, "Left: new (agent), attempt 1: failed, score 0")


def test_two_answers_side_by_side(show):
    status, lines = show("new", "task", "--against=old", "--attempt=2")
    assert (status, lines[1]) == (0, "Left: old (agent), attempt 1: passed, score 1")
    assert lines[2] == "Right: new (agent), attempt 2: passed, score 1"
    assert lines[-5:] == [
        "same                   same",
        "old                  | nnnnnnnnnnnnnnnnnnnn",
        "                     | nnnnn",
        "end                    end",
        "                     > added",
    ]
    assert "The answers are the same." in show("old", "task", "--against=old")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("new tusk", "Did you mean 'task'?"),
        ("new task --attempt=3", "Choose from: 1, 2."),
        ("new task --benchmark=other", f"It has: {SAMPLES}."),
        ("new task --against=nowhere", "nowhere is not a stored run"),
    ],
)
def test_mistakes(show, arguments, message):
    status, [line] = show(*arguments.split())
    assert status == 4
    assert message in line
