import random
import re

import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.benchmarks.distdebug.blocks import Block
from pytest_agentbench.benchmarks.distdebug.excerpts import quote
from pytest_agentbench.core.attempt import Answer, Attempt, Grade, Slot
from pytest_agentbench.core.exhibits import Excerpt, Mark
from pytest_agentbench.core.transcript import tool_call
from pytest_agentbench.core.usage import Call, Usage
from pytest_agentbench.gate.baseline_runs import whole
from pytest_agentbench.host.text import shorten
from pytest_agentbench.models.meter import Charge
from pytest_agentbench.reports.page import packing, page
from pytest_agentbench.reports.page.highlighting import drawn
from pytest_agentbench.reports.page.overview import sections
from pytest_agentbench.reports.turns import turns
from pytest_agentbench.results.store import StoredTry

from ..support import INCIDENTS, SAMPLES
from .runs import evidence_in, store, summary_of, tasks_in
from .test_terminal_and_junit import html_rows


def test_groups_are_compared_on_the_paired_tasks(tmp_path):
    scores = {f"t{number}": [number % 2] for number in range(20)}
    facets = {task: {"parity": ["odd" if own[0] else "even"], "same": ["all"]} for task, own in scores.items()}
    baseline = summary_of(store(tmp_path / "base", {task: [1] for task in list(scores)[1:]}))
    run = store(tmp_path / "run", scores, facets=facets)
    [chart] = sections(run, summary_of(run, baseline), baseline)[0].charts
    assert [(bar.label, bar.tasks, bar.score, bar.baseline) for bar in chart.bars] == [
        ("odd", 10, 1, 1),
        ("even", 9, 0, 1),
    ]


def test_the_leaderboard_is_only_for_the_whole_benchmark(tmp_path):
    run = store(tmp_path, {f"t{number}": [number % 2] for number in range(120)}, name="distdebug")
    summary = summary_of(run)
    [chart] = sections(run, summary, None)[0].charts
    assert (len(chart.bars), [place for place, bar in enumerate(chart.bars) if bar.ours]) == (18, [13])
    assert "Jiang et al." in page(run, summary)

    stripped = "This data lacks attachments of 1 incident, so its score is not comparable with the leaderboard."
    assert load_benchmark("distdebug").leaderboard(120, [stripped]) is None
    assert load_benchmark("distdebug").leaderboard(119, []) is None
    assert load_benchmark("distdebug-lite").leaderboard(120, []) is None


def test_each_role_has_its_own_cost(tmp_path):
    run = store(tmp_path, {"t": [1]})
    run.save_call(Slot(SAMPLES, "t", 1), Charge(Call("judge", "model", Usage(calls=1, cost=0.5))))
    assert "Cost of the agent <b>unknown<" in page(run, summary_of(run))
    for role, cost in [("agent", 2), ("user", None)]:
        run.save_call(Slot(SAMPLES, "t", 1), Charge(Call(role, "model", Usage(calls=1, cost=cost))))
    html = page(run, summary_of(run))
    assert re.findall(r"Cost of the ([\w ]+) <b>(.*?)<", html) == [
        ("agent", "$2.00"),
        ("judge", "$0.50"),
        ("simulated user", "unknown"),
    ]
    assert "judge: $0.50 for 1 model call" in evidence_in(html)["t", 1]


def test_a_long_trajectory_keeps_its_ends_and_its_short_messages(tmp_path):
    messages = [{"role": "tool", "content": f"start{number} {'x' * 5000} end{number}"} for number in range(1000)]
    messages[500]["extra"] = {"returncode": 3}
    run = store(tmp_path, {"t": [0]}, messages=[*messages, {"role": "assistant", "content": "y" * 900}])
    shown = evidence_in(page(run, summary_of(run)))["t", 1]
    assert len(shown) < 500_000
    for kept in ("start0 ", " end0", " end999", "349 messages left out", " end499", "exit 3", "y" * 900):
        assert kept in shown


def test_what_does_not_fit_is_a_repeat_or_a_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "_MOST_PACKED", 50_000)
    monkeypatch.setattr(packing, "_CHUNK", 1)
    noise = [{"role": "assistant", "content": random.Random(0).randbytes(10_000).hex()}]
    run = store(tmp_path, {"a": [1, 1, 1], "b": [1, 0, 0], "c": [1, 1, 0]}, messages=noise)
    html = page(run, summary_of(run))
    assert {key for key, shown in evidence_in(html).items() if shown} == {("a", 1), ("b", 2), ("b", 3), ("c", 3)}
    assert "the evidence of 5 attempts is left out" in html


def test_a_damaged_file_costs_only_its_part(tmp_path):
    run = store(tmp_path, {"a": [0], "b": [0]}, solution="the_answer")
    (run.folder_of(Slot(SAMPLES, "a", 1)) / "answer.json").write_text("{")
    (run.folder_of(Slot(SAMPLES, "b", 1)) / "trajectory.json").write_text("[1]")
    a, b = evidence_in(page(run, summary_of(run))).values()
    assert all(part in a for part in ("answer.json is damaged", "The request."))
    assert all(part in b for part in ("trajectory.json is damaged", "the_answer"))


def test_a_replay_has_no_source_and_a_large_run_leaves_pytests_table(project):
    project.write("conftest.py", "from pytest_agentbench.plugin import html_report\nhtml_report._MOST_ROWS = 4")
    project.write("test_plain.py", "def test_it(): pass")
    project.run("--agent=oracle", f"--agentbench={INCIDENTS}", results="first")
    project.run("--agent=replay:first", f"--agentbench={INCIDENTS}", "--html=r.html").assert_outcomes(passed=6)
    shown = evidence_in((project.path / "r.html").read_text())
    assert len(shown) == 5
    assert all("Labelled blocks" in each and "data-line" not in each for each in shown.values())
    assert [row["testId"] for row in html_rows(project.path / "r.html")] == ["test_plain.py::test_it"]


def test_messages_of_any_shape_become_turns():
    calls = [tool_call("1", "bash", '{"command": "ls", "cwd": "src"}'), tool_call("2", "odd", "{broken"), None]
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Why?"}]},
        {"role": "assistant", "content": None, "reasoning_content": "Hm.", "tool_calls": calls},
        {"role": "tool", "content": '{"returncode": 2, "output": "a\\nb", "timed_out": false}'},
        {"role": "tool", "content": '{"output": "a", "more": 1}'},
        "stray",
    ]
    assert [(turn.label, turn.text) for turn in turns(messages)] == [
        ("user", "Why?"),
        ("reasoning", "Hm."),
        ("bash", "ls\ncwd: src"),
        ("odd", "{broken"),
        ("tool", ""),
        ("exit 2", "a\nb"),
        ("result", '{"output": "a", "more": 1}'),
    ]


def test_marks_fall_on_their_lines():
    lines = {1: "", 2: "a", 3: "b\x0c", 9: "c"}
    excerpt = Excerpt("f.py", lines, [Mark(True, 2, 3), Mark(False, 3, 9)], "python")
    assert list(drawn(excerpt)) == [
        (1, "", False, False, False),
        (2, "a", True, False, False),
        (3, "b\\x0c", True, True, False),
        (9, "c", False, True, True),
    ]


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "repo/.git").mkdir(parents=True)
    (tmp_path / "repo/src").mkdir()
    for name in ("outside", "repo/.git/config", "repo/src/a.py"):
        (tmp_path / name).write_text("".join(f"line {number}\r\n" for number in range(1, 201)))
    (tmp_path / "repo/link").symlink_to(tmp_path / "outside")
    return tmp_path / "repo"


def test_source_is_quoted_around_each_block(repository):
    quoted = quote(repository, [Block("src/a.py", "", 10, 12)], [Block("a.py", "", 100, 10**15)])
    numbers = [*range(7, 15), *range(97, 137), *range(186, 201)]
    assert quoted == {"src/a.py": {str(number): f"line {number}" for number in numbers}}


def test_an_agent_cannot_have_other_files_quoted(repository):
    names = ["../outside", str(repository.parent / "outside"), "link", ".git/config", "src", "", "\0", "x" * 9000]
    assert quote(repository, [], [Block(name, "", 1, 3) for name in names]) == {}


@pytest.mark.parametrize("output", ["$ pytest\nE  boom", "$ pytest\n\nE  boom\n\n1 failed\n"])
def test_the_tests_output_is_shown_once(tmp_path, output):
    run = store(tmp_path, {"t": [0]}, name="tasks-samples")
    grade = Grade(0, {"not_fixed": ["test_a"], "output": output})
    explanation = f"the hidden tests failed\n\nTests that were not fixed:\n  test_a\n\n{output.strip()}\n\nA remark."
    run.save_attempt(Attempt(Slot("tasks-samples", "t", 1), "failed", 0, explanation, grade))
    shown = evidence_in(page(run, summary_of(run)))["t", 1]
    assert [shown.count(each) for each in ("boom", "test_a", "A remark.")] == [1, 1, 1]

    run.save_attempt(Attempt(Slot("tasks-samples", "t", 1), "failed", 0, f"it failed\n\n{shorten(output, 12)}", grade))
    assert "What happened" not in evidence_in(page(run, summary_of(run)))["t", 1]


def test_a_step_shows_only_the_figures_that_it_has():
    extras = [{"usage": {"calls": 1, "cost": 0.5}}, {"usage": {"input_tokens": "many"}, "seconds": float("nan")}, [1]]
    messages = [{"role": "assistant", "content": "Hm.", "extra": extra} for extra in extras]
    assert [(turn.step, *turn.facts) for turn in turns(messages)] == [
        (1, "$0.50", "tokens unknown"),
        (2, "cost unknown", "tokens unknown"),
        (3,),
    ]


@pytest.mark.parametrize("patch", ["+fix\n", "+fix\n\n+more\n" + "+line\n" * 1000], ids=["short", "cut"])
def test_an_answer_that_the_failure_quotes_is_shown_once(tmp_path, patch):
    run = store(tmp_path, {"t": [0]}, name="tasks-samples", solution=patch)
    explanation = f"1 test not fixed\n\nTests that were not fixed:\n  test_a\n\nThe answer:\n{shorten(patch, 4000)}"
    run.save_attempt(
        Attempt(Slot("tasks-samples", "t", 1), "failed", 0, explanation, Grade(0, {"not_fixed": ["test_a"]}))
    )
    assert "What happened" not in evidence_in(page(run, summary_of(run)))["t", 1]


def test_a_long_list_of_tests_keeps_its_failures(tmp_path):
    run = store(tmp_path, {"t": [0]}, name="harbor")
    tests = [{"name": f"test_{at}", "status": "passed" if at < 80 else "failed", "message": ""} for at in range(82)]
    run.save_attempt(Attempt(Slot("harbor", "t", 1), "failed", 0, "reward 0", Grade(0, {"tests": tests})))
    shown = evidence_in(page(run, summary_of(run)))["t", 1]
    assert re.findall(r"✗</b><div>([^<]*)", shown) == ["test_80", "test_81"]
    assert "✓</b><div>and 32 more" in shown


def against(base, run):
    baseline = summary_of(base)
    return page(run, summary_of(run, baseline), baseline, whole(base))


def test_only_what_was_graded_is_compared_as_the_answer(tmp_path):
    base, run = (store(tmp_path / str(score), {"t": [score]}, solution="") for score in (1, 0))
    assert "What changed in the answers" not in against(base, run)
    for each, answer in ((base, Answer("Done.", "+fix")), (run, Answer("I give up, and leave no patch."))):
        [attempt] = each.attempts(SAMPLES)
        each.save_try(attempt.slot, StoredTry(answer, {}, "a"))
        each.save_attempt(attempt)
    assert tasks_in(against(base, run))[0]["answers"] == ["are now empty"]

    base, run = (store(tmp_path / f"h{score}", {"t": [score]}, solution="Done.", name="harbor") for score in (1, 0))
    assert "What changed in the answers" not in against(base, run), "Its container is graded, and not its reply."


def test_runs_that_the_gate_cannot_compare_can_still_be_read_side_by_side(tmp_path):
    base, run = store(tmp_path / "base", {"a": [1], "b": [1]}), store(tmp_path / "run", {"a": [0], "b": [1]})
    run.save_attempt(Attempt(Slot(SAMPLES, "b", 1), "error", None, "an outage"))
    html = against(base, run)
    assert "(invalid)" in html
    assert evidence_in(html, "baseline").keys() == {("a", 1), ("b", 1)}
    assert not any("change" in task or "answers" in task for task in tasks_in(html))


def test_the_exceptions_of_the_lost_tasks_are_those_that_were_raised(tmp_path):
    raised = {
        "1 of 2 tests failed; TestValueError.test_a: AssertionError: KeyError not raised": "AssertionError",
        "the agent raised TimeoutError": "TimeoutError",
        "the tests could not run: json.decoder.JSONDecodeError: Expecting value": "JSONDecodeError",
        "the answer does not mention KeyError": None,
        **{f"test_a: Own{letter}Error": f"Own{letter}Error" for letter in "ABCDEFG"},
    }
    base, run = (store(tmp_path / str(score), {f"t{at}": [score] for at in range(len(raised))}) for score in (1, 0))
    for at, reason in enumerate(raised):
        run.save_attempt(Attempt(Slot(SAMPLES, f"t{at}", 1), "failed", 0, reason))
    html = against(base, run)
    assert [task["attempts"][0].get("exception") for task in tasks_in(html)] == list(raised.values())
    assert "and 2 other exceptions" in html


def test_two_verdicts_of_a_judge_have_one_title_and_so_stand_side_by_side():
    def titles(verdict):
        judgment = {"verdict": verdict, "technical_correctness": verdict, "verbosity": "TERSE", "reasoning": ""}
        judgment |= {"conditions": [], "key_issues": [], "omissions": []}
        attempt = Attempt(Slot("codeassistbench", "t", 1), "failed", 0, "", Grade(0, {"judgment": judgment}))
        shown = load_benchmark("codeassistbench-samples").exhibits(attempt, Answer())
        assert shown[-1].text.startswith(verdict)
        return [each.title for each in shown]

    assert titles("CORRECT") == titles("INCORRECT")
