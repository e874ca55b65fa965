from pytest_agentbench.reports.answer_changes import answer_changes

BODY = "def solve(items):\n    total = sum(items)\n"


def found(answers):
    return {f"{each.phrase} {each.quote}".strip(): len(each.tasks) for each in answer_changes(dict(enumerate(answers)))}


def test_a_habit_that_came_or_went_is_named_once():
    answers = [(f"{BODY}    return total{n}", f"import importlib\n{BODY}    # the end") for n in range(15)]
    assert found([*answers, (BODY, BODY)]) == {
        "are the same as before": 1,
        "now have the line import importlib": 15,
        "now have the word end": 15,
        "no longer have the word return": 15,
    }


def test_what_moves_both_ways_or_seldom_is_not():
    one, other = f"{BODY}    return total", f"{BODY}    yield total"
    assert found([(one, other)] * 30 + [(other, one)] * 20) == found([(one, other)] * 5) == {}


def test_an_answer_that_is_cut_short_or_loops():
    assert found([(BODY, "def f(): ..."), (BODY, ""), ("", BODY), (BODY, BODY + "    import os.path\n" * 9)]) == {
        "are now empty": 1,
        "are no longer empty": 1,
        "are less than half as long": 1,
        "are more than twice as long": 1,
        "now repeat the same lines over and over": 1,
    }
