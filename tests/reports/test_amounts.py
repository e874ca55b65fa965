import pytest

from pytest_agentbench.core.usage import Usage
from pytest_agentbench.reports.amounts import price, tokens

COUNTED, UNCOUNTED = Usage(1, 1200, cached_tokens=200, output_tokens=30), Usage(1, cost=0.5)


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ([COUNTED], "1,200 tokens in (200 cached), 30 out"),
        ([UNCOUNTED], "tokens unknown"),
        ([COUNTED, UNCOUNTED], "at least 1,200 tokens in (200 cached), 30 out"),
        ([Usage(1, 5)], "5 tokens in, out unknown"),
    ],
)
def test_tokens_that_nobody_counted_are_not_0(parts, words):
    assert tokens(sum(parts, Usage()), parts) == words


def test_only_what_was_free_costs_0():
    assert list(map(price, [None, 0.00001, 0])) == ["cost unknown", "<$0.0001", "$0.00"]
