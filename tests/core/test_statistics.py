import random
from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentbench.core.statistics import pass_at_k, pass_every_k, wilson_interval


@given(st.lists(st.booleans(), min_size=1, max_size=9), st.data())
def test_the_estimators_agree_with_counting_every_draw(results, data):
    k = data.draw(st.integers(1, len(results)))
    draws = list(combinations(results, k))
    assert pass_at_k(len(results), sum(results), k) == pytest.approx(fmean(map(any, draws)))
    assert pass_every_k(len(results), sum(results), k) == pytest.approx(fmean(map(all, draws)))


@given(st.lists(st.floats(0, 1), min_size=1))
def test_the_interval_holds_the_mean_and_has_a_width(means):
    low, high = wilson_interval(means)
    assert 0 <= low <= fmean(means) <= high <= 1
    assert low < high


@pytest.mark.parametrize(("tasks", "rate"), [(20, 0.3), (148, 0.2), (148, 0.9)])
def test_the_interval_covers_the_true_rate_about_95_times_in_100(tasks, rate):
    draw = random.Random(1).random
    intervals = [wilson_interval([draw() < rate for _ in range(tasks)]) for _ in range(2000)]
    assert 0.93 < fmean(low <= rate <= high for low, high in intervals) < 0.985
