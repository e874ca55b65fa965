import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentbench.benchmarks.distdebug.blocks import Block
from pytest_agentbench.benchmarks.distdebug.metrics import METRICS, canonical, hangs_on_boundary, score

from .support import block, diagnosis


def at(start=100, end=103, *, file="src/db/Log.java", function="Ledger.flush"):
    return Block(file, function, start, end)


def scores(gold, predicted, *names, text=None):
    found = score(gold, predicted, text)
    return tuple(found[name] for name in names)


@pytest.mark.parametrize(
    ("gold", "predicted", "match"),
    [
        ("src/db/Log.java", "/srv/tree/src/db/Log.java", True),
        ("src/db/Log.java", "Other.java", False),
        ("store/src/Log.java", "modules/store/src/Log.java", True),
        ("src/db/Log.java", "Log.java", True),
        ("src/db/Log.java", "lib/db/Log.java", False),
        ("src/db/Log.java", "./src/db/Log.java", True),
        ("db/log.go", "waldb/log.go", True),
        ("src/db/Log.java", "src/db/log.java", False),
        ("src/db/Log.java", " .\\db\\Log.java ", True),
        ("src/db/Log.java", "", False),
        ("src/db/Log.java", "./", False),
    ],
)
def test_paths(gold, predicted, match):
    names = ["file_coverage", "file_precision", "line_coverage", "block_coverage"]
    assert scores([at(file=gold)], [at(file=predicted)], *names) == (match,) * 4


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("com.acme.db.Ledger.flush(int, long)", "ledger.flush"),
        ("acme::db::Ledger::flush", "ledger.flush"),
        ("Ledger#flush", "ledger.flush"),
        ("Ledger$Writer.flush", "writer.flush"),
        ("flush", "flush"),
        ("(*Ledger).flush", "ledger.flush"),
        ("(l *Ledger) flush", "ledger.flush"),
        ("(l Ledger) flush(ctx Context)", "ledger.flush"),
        ("(Ledger).flush", "ledger.flush"),
        ("db.(*Ledger).flush", "db"),
        ("Ledger<T>::flush", "ledger<t>.flush"),
    ],
)
def test_canonical_names(name, expected):
    assert canonical(name) == expected


@pytest.mark.parametrize(
    ("gold", "predicted", "match"),
    [
        ("ledger.flush", "cache.evict", False),
        ("flush", "ledger.flush", True),
        ("ledger.flush", "flush", True),
        ("ledge.flush", "ledger.flush", False),
        ("", "", False),
    ],
)
def test_functions_match_whatever_the_file(gold, predicted, match):
    sides = [at(function=gold)], [at(function=predicted, file="Other.java")]
    assert scores(*sides, "function_coverage", "function_precision") == (match, match)


def test_what_counts_once_and_what_does_not():
    gold = [at(10, 40), at(20, 26), at(50, 50, file="b.c"), at(1, 1, file="./b.c", function="")]
    predicted = [at(10, 25), at(10, 25), at(500, 501, function="a.other")]
    assert scores(gold, predicted, "file_coverage", "function_coverage", "line_coverage") == (1 / 2, 1, 15 / 30)
    assert scores(gold, predicted, "function_precision", "line_precision") == (1 / 2, 15 / 16)
    assert scores(gold, predicted, "block_coverage", "block_precision") == (2 / 4, 2 / 3)


@pytest.mark.parametrize(
    ("gold", "predicted", "loose", "strict", "lines"),
    [
        ((100, 103), (100, 103), 1, 1, 1),
        ((100, 103), (73, 107), 1, 1, 1),
        ((100, 103), (103, 145), 1, 0, 0),
        ((100, 103), (105, 115), 1, 0, 0),
        ((100, 103), (107, 115), 1, 0, 0),
        ((100, 103), (108, 115), 0, 0, 0),
        ((100, 103), (115, 125), 0, 0, 0),
        ((100, 103), (90, 96), 1, 0, 0),
        ((100, 103), (90, 95), 0, 0, 0),
        ((100, 103), (101, 101), 1, 1, 0),
        ((100, 100), (100, 100), 1, 0, 0),
        ((100, 100), (95, 110), 1, 1, 0),
        ((100, 103), (1, 10**15), 1, 1, 1),
    ],
    ids=str,
)
def test_ranges(gold, predicted, loose, strict, lines):
    found = score([at(*gold)], [at(*predicted, function="unrelated")], None)
    assert (found["block_coverage"], found["block_precision"]) == (loose, loose)
    assert (found["strict_block_coverage"], found["line_coverage"]) == (strict, lines)
    assert bool(found["line_precision"]) == bool(lines)


def test_the_boundary_is_in_doubt_for_gaps_of_five_to_ten_lines():
    assert [gap for gap in range(15) if hangs_on_boundary([at()], [at(103 + gap, 130)])] == [5, 6, 7, 8, 9, 10]
    assert not hangs_on_boundary([at()], [at(108, 130), at()])


@pytest.mark.parametrize(
    ("function", "text", "mentioned"),
    [
        ("Broker.shutdown", "shutdown() runs twice", True),
        ("Poller.run", "each run blocks", False),
        ("Poller.run", "Poller.run() returns", True),
        ("Latch::acquire", "Latch::acquire", False),
        ("node.start", "(*node).start", False),
        ("Start", '{"start_line": 1}', True),
        ("", "anything", False),
        ("Broker.shutdown", None, False),
    ],
)
def test_mentions(function, text, mentioned):
    assert scores([at(function=function)], [], "mention_coverage", text=text) == (mentioned,)


def test_mentions_are_a_share_of_blocks():
    assert scores([at(), at(), at(function="")], [], "mention_coverage", text="FLUSHED") == (2 / 3,)


def test_all_ten_on_one_diagnosis():
    gold = [Block("db/Ledger.java", "Ledger.flush", 100, 104), Block("db/Poller.java", "Poller.run", 20, 22)]
    blocks = [
        block(file="src/db/Ledger.java", function="com.acme.Ledger.flush()", start_line=102, end_line=110),
        block(file="db/Poller.java", function="Poller.close", start_line=24, end_line=26),
        block(file="db/Cache.java", function="Cache.evict", start_line=1, end_line=11),
    ]
    assert score(gold, list(map(Block.predicted, blocks)), json.dumps(diagnosis(*blocks))) == {
        "file_coverage": 1,
        "file_precision": 2 / 3,
        "function_coverage": 1 / 2,
        "function_precision": 1 / 3,
        "line_coverage": 2 / 6,
        "line_precision": 2 / 20,
        "block_coverage": 1,
        "block_precision": 2 / 3,
        "strict_block_coverage": 1 / 2,
        "mention_coverage": 1 / 2,
    }


def test_nothing_right_or_only_the_file():
    zeros = dict.fromkeys(METRICS, 0)
    assert score([], [at()], "") == score([at()], [], "") == zeros
    assert score([at()], [at(file="x.c", function="y")], "") == zeros
    assert score([at()], [at(1, 2, function="y")], "") == {**zeros, "file_coverage": 1, "file_precision": 1}


def test_the_official_cases(real_data):
    cases = json.loads((real_data / "distdebug/official/scorer-cases.json").read_text())["cases"]
    assert len(cases) == 13
    for case in cases:
        gold, predicted = ([Block(**fields) for fields in case[side]] for side in ("gold", "predicted"))
        found = score(gold, predicted, case["raw_text"])
        assert {name: found[name] for name in case["expected"]} == case["expected"], case["id"]


FILES = st.sampled_from(["a/x.c", "b/x.c", "x.c", "y.c"])
FUNCTIONS = st.sampled_from(["A.run", "B.run", "run", "A.drop", ""])
BLOCKS = st.lists(st.builds(Block, FILES, FUNCTIONS, st.integers(-2, 30), st.integers(-2, 30)), max_size=6)


def share_of_lines(these, others):
    ours, theirs = (
        {(each.file, line) for each in side for line in range(each.start_line, each.end_line)}
        for side in (these, others)
    )
    found = [any(line == at and (file in other or other in file) for other, at in theirs) for file, line in ours]
    return sum(found) / len(found) if found else 0


@given(BLOCKS, BLOCKS)
def test_line_metrics_agree_with_sets_of_lines(gold, predicted):
    expected = share_of_lines(gold, predicted), share_of_lines(predicted, gold)
    assert scores(gold, predicted, "line_coverage", "line_precision") == expected


@given(BLOCKS, BLOCKS, st.data())
def test_order_is_irrelevant(gold, predicted, data):
    shuffled = [data.draw(st.permutations(side)) for side in (gold, predicted)]
    assert score(*shuffled, "a.run drop") == score(gold, predicted, "a.run drop")
