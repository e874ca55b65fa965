from dataclasses import replace
from fractions import Fraction
from itertools import combinations, product
from math import comb, sqrt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentbench.gate.significance import detectable_drop, drop_bound, holm, shuffle_p, sign_flip_p

from .simulation import DIFFERENT, SKEWED, Setting, alarms, verdicts

SCORES = st.fractions(0, 1, max_denominator=6)


def allowance(gates):
    """5%, and three standard errors."""
    return 0.05 + 3 * sqrt(0.05 * 0.95 / gates)


@pytest.mark.parametrize(("lost", "gained"), [(0, 0), (5, 0), (0, 5), (19, 7), (600, 540), (900, 100)])
def test_passes_and_failures_get_mcnemars_exact_p(lost, gained):
    exact = sum(comb(lost + gained, number) for number in range(gained + 1)) / 2 ** (lost + gained)
    assert sign_flip_p([1] * lost + [-1] * gained + [0] * 50) == pytest.approx(exact, rel=1e-9, abs=0)


@given(st.lists(st.builds(Fraction.__sub__, SCORES, SCORES), max_size=6))
def test_sign_flips_agree_with_trying_every_sign(drops):
    totals = [sum(signed) for signed in product(*[(drop, -drop) for drop in drops])]
    exact = sum(total >= sum(drops) for total in totals) / len(totals)
    assert sign_flip_p(list(map(float, drops))) == pytest.approx(exact)


@given(
    st.lists(st.tuples(st.lists(SCORES, min_size=1, max_size=3), st.lists(SCORES, min_size=1, max_size=2)), max_size=3)
)
def test_shuffles_agree_with_trying_every_deal(tasks):
    totals = [sum(deal) for deal in product(*[map(sum, combinations(old + new, len(new))) for old, new in tasks])]
    exact = sum(total <= sum(sum(new) for _, new in tasks) for total in totals) / len(totals)
    assert shuffle_p([(list(map(float, old)), list(map(float, new))) for old, new in tasks]) == pytest.approx(exact)


def test_holm_steps_down_and_keeps_the_order():
    adjusted = holm({"a": 0.04, "b": 0.01, "c": 0.03, "d": 0.9})
    assert adjusted == pytest.approx({"b": 0.04, "c": 0.09, "a": 0.09, "d": 0.9})


def test_the_bound_keeps_its_width():
    assert drop_bound([0] * 20) == pytest.approx(0.139, abs=0.001)
    assert drop_bound([0] * 59) < 0.05 < drop_bound([0] * 58)
    # Where tasks are only lost, it is Wilson's one-sided bound.
    assert drop_bound([1] * 10 + [0] * 90) == pytest.approx(0.1604, abs=0.0001)


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=30))
def test_the_bound_lies_above_the_observed_drop(drops):
    assert sum(drops) / len(drops) - 1e-12 <= drop_bound(drops) <= 1


@pytest.mark.parametrize("attempts", [(1, 1), (3, 1)])
@pytest.mark.parametrize("fractional", [False, True])
def test_error_rates_on_148_tasks(attempts, fractional):
    setting = Setting(148, attempts, fractional)
    assert verdicts(setting, gates=300)["regressed"] <= allowance(300)
    assert verdicts(replace(setting, drop=0.05), gates=300)["ok"] <= allowance(300)


def test_a_drop_of_ten_points_on_148_tasks_is_caught():
    assert verdicts(Setting(148, drop=0.1), gates=2000)["regressed"] >= 0.8


@pytest.mark.parametrize(("tasks", "attempts"), [(20, (1, 1)), (148, (3, 3))])
def test_the_drop_that_is_called_detectable_is(tasks, attempts):
    drop = detectable_drop([attempts] * tasks, benchmarks=1)
    assert 0.74 < verdicts(Setting(tasks, attempts, drop=drop, score=0.6), gates=400)["regressed"] < 0.95


def test_each_test_alone_raises_false_alarms_that_the_gate_does_not():
    flips, _, both = alarms(SKEWED, 2000)
    assert both <= 0.05 < allowance(2000) < flips
    _, shuffles, both = alarms(DIFFERENT, 400)
    assert both <= allowance(400) < shuffles
