"""What could not be graded never opens the gate, and is never taken for a regression."""

import re

import pytest

from .summaries import figures, summary


@pytest.fixture
def verdict(compare):
    def verdict(before, after, *flags):
        status, output = compare(summary(b=before), {**summary(b=after), "finished": True}, *flags)
        found = re.search(r"^b: (\w+)$", output, re.MULTILINE)[1]
        assert status == (found in ("invalid", "regressed"))
        return found

    return verdict


@pytest.mark.parametrize("status", ["error", "unrun", "excluded"])
def test_ok_must_hold_with_each_missing_task_as_0(verdict, status):
    assert verdict([1] * 100, [1] * 91 + [status] * 9) == "inconclusive"
    assert verdict([1] * 91 + [0] * 9, [1] * 91 + [status] * 9) == "ok"
    assert verdict([1] * 200, [1] * 199 + [status]) == "ok"
    assert verdict([1] * 1000, [1] * 990 + [status] * 10) == "inconclusive", "as failures, they would be significant"


def test_the_missing_attempts_of_a_task_with_a_score_count(verdict, compare):
    before = [[1, 1]] * 100
    assert verdict(before, [[1, "error"]] * 20 + before[20:]) == "inconclusive"
    assert verdict(before, [[1, "error"]] * 21 + before[21:]) == "invalid"
    _, output = compare(summary(b=before), summary(b=[[1, "error"]] * 20 + before[20:]))
    assert "with its 20 missing attempts counted as 0, the score is 90.0%" in output
    assert "Attempts without a score: 20 ended in error" in output


def test_so_do_the_baselines(verdict):
    after = [[1, 1]] * 100
    assert verdict([[1, "error"]] * 20 + after[20:], after) == "ok"
    assert verdict([[1, "error"]] * 21 + after[21:], after) == "invalid"


def test_without_statuses_the_counts_tell_what_is_missing(compare):
    def bare(results, **counts):
        found = figures(results, counts=counts)
        for task in found["tasks"].values():
            del task["statuses"]
        return summary(b=found)

    before = bare([[1, 1]] * 100, passed=200)
    assert "(inconclusive)" in compare(before, bare([[1]] * 18 + [[1, 1]] * 82, passed=182, error=18))[1]
    assert "(invalid)" in compare(before, bare([[1]] * 100, passed=100, error=100))[1]
    assert "(regressed)" in compare(before, bare([[1]] * 100, passed=100, excluded=100))[1]
    assert "unfinished" in compare(before, bare([[1]] + [[1, 1]] * 99, passed=199, unrun=1))[1]
    assert "(ok)" in compare(before, bare([[1]] * 18 + [[1, 1]] * 82, passed=182))[1]


def test_excluded_attempts_beside_a_score_were_failures(verdict):
    stored = [[1, "excluded", "excluded"]] * 100
    assert verdict([[1, 1, 1]] * 100, stored) == "regressed"
    assert verdict(stored, [[1, 0, 0]] * 100) == "ok"


def test_an_outage_that_takes_the_passes_is_no_regression(verdict):
    rest = [[1, 1]] * 85
    assert verdict([[1, 0]] * 15 + rest, [["error", 0]] * 15 + rest) == "inconclusive"
    assert verdict([[1, "error"]] * 15 + rest, [[1, 0]] * 15 + rest) == "inconclusive"
    assert verdict([[1, 1]] * 15 + rest, [["error", 0]] * 15 + rest) == "regressed"


def test_an_outage_is_no_collapse_and_no_crash(verdict):
    assert verdict([[1, 1, 0]] * 5, [["error", "error", 0]] * 5, "--max-unpaired=1") == "invalid"
    assert verdict([1] * 10, [0] * 3 + ["error"] * 7, "--max-unpaired=1") == "invalid"
    assert verdict([1] * 10, figures([0] + ["error"] * 9, unanswered=1), "--max-unpaired=1") == "invalid"
    assert verdict([1] * 10, figures([0] * 9 + ["error"], unanswered=9)) == "regressed"


def test_the_minimum_score_with_attempts_missing(verdict):
    before = [1] * 100 + [0] * 100
    assert verdict(before, ["error", *before[1:]], "--min-score=50") == "invalid"
    assert verdict(before, ["error", *before[1:]], "--min-score=51") == "regressed"
    assert verdict(before, [*before[:-1], "error"], "--min-score=50.2") == "inconclusive"
    assert verdict(before, [*before[:-1], "error"], "--min-score=50") == "ok"


@pytest.mark.parametrize(("usual", "cut_short", "expected"), [(2, 500, "ok"), (2.6, 1.3, "regressed")])
def test_an_attempt_that_ended_in_error_does_not_move_the_cost(verdict, usual, cut_short, expected):
    before, after = figures([[0, 0]] * 100, 2), figures([[0, "error"]] * 10 + [[0, 0]] * 90, usual)
    for number in range(10):
        after["tasks"][f"t{number}"]["cost"] = cut_short
    assert verdict(before, after, "--max-cost-growth=0.25") == expected


def test_an_older_summary_with_one_attempt_left_is_unfinished(compare):
    status, output = compare(summary(b=[1] * 500), summary(b=[1] * 499 + ["unrun"]))
    assert (status, "the run is unfinished" in output) == (1, True)
