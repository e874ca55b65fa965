"""The differences of several runs from the first."""

from pytest_agentbench.gate.differences import differences

from .simulation import Setting, draw
from .summaries import figures, flipped, summary


def difference(before, after, others=0):
    return differences(summary(b=before), [summary(b=after)] + [summary(b=before)] * others)[0]["b"]


def test_more_comparisons_widen_the_interval():
    alone, among = (difference(*flipped(3, 13, 84), others) for others in (0, 5))
    assert (alone.mean, alone.finding, among.finding) == (0.1, "better", None)
    assert among.interval[0] < 0 < alone.interval[0] < alone.interval[1] < among.interval[1]


def test_the_intervals_of_four_equal_agents_all_hold_95_times_in_100():
    missed = 0
    for old, new in draw(Setting(148, (1, 4)), 100):
        others = [summary(b=[task[number] for task in new]) for number in range(4)]
        missed += any(each["b"].finding for each in differences(summary(b=old), others))
    assert missed <= 5


def test_missing_attempts_on_either_side_make_no_finding():
    before, after = flipped(0, 10, 90)
    assert difference(before, after).finding == "better"
    assert difference(before, after[:90] + ["error"] * 10).finding is None
    assert difference(before[:90] + ["unrun"] * 10, after).finding == "better"
    assert difference(before + ["error"] * 10, after + [0] * 10).finding is None


def test_runs_that_were_graded_differently_are_not_compared():
    assert "the grading differs" in difference([1], figures([1], grading={"grader": 2}))
    assert differences(summary(a=[1]), [summary(b=[1])]) == [{"b": "the first run does not have this benchmark"}]
