"""Whether a run is better, and how large a run would tell."""

from pytest_agentbench.gate.settings import GateSettings
from pytest_agentbench.gate.verdict import gate
from pytest_agentbench.reports.markdown import markdown
from pytest_agentbench.reports.page import page

from ..reports.runs import store, summary_of
from .summaries import flipped, judged, summary


def test_only_a_significant_rise_in_a_run_that_does_not_fail_is_an_improvement():
    def improved(finished=True, **benchmarks):
        before, after = (summary(**{name: sides[side] for name, sides in benchmarks.items()}) for side in (0, 1))
        result = gate(before, {**after, "finished": finished}, GateSettings())
        return result["improved"], [each["improved"] for each in result["benchmarks"].values()]

    assert improved(a=flipped(0, 5, 95)) == (True, [True])
    assert improved(a=flipped(0, 4, 96)) == (False, [False])
    assert improved(a=flipped(0, 5, 95), b=flipped(0, 0, 100)) == (False, [False, False])
    assert improved(a=flipped(0, 9, 91), b=flipped(0, 0, 100)) == (True, [True, False])
    assert improved(a=flipped(0, 9, 91), b=flipped(9, 0, 91)) == (False, [True, False])
    assert improved(a=flipped(0, 9, 91), finished=False) == (False, [False])
    assert improved(a=([0] * 5 + [1] * 95, [1] * 97 + ["error"] * 3)) == (False, [False])
    assert improved(a=([0] * 7 + [1] * 83 + ["error"] * 10, [1] * 90 + [0] * 10)) == (False, [False])
    assert improved(a=([0] * 7 + [1] * 83 + ["error"] * 10, [1] * 100)) == (True, [True])


def test_every_report_says_better(tmp_path, compare):
    before = summary_of(store(tmp_path / "before", {f"t{number}": [number % 2] for number in range(20)}))
    run = store(tmp_path / "after", {f"t{number}": [1] for number in range(20)})
    after = summary_of(run, before)
    for text in (compare(before, after)[1], markdown(after), page(run, after, before)):
        assert "The agent is better: its score rose on bigcodebench-samples by 50.0 points" in text


def test_a_run_of_the_suggested_size_does_tell(compare):
    for lost, gained, same, key in [(10, 6, 132, "to_settle"), (0, 0, 20, "to_settle"), (5, 9, 186, "to_show_rise")]:
        size = lost + gained + same
        more = judged(*flipped(lost, gained, same))[key]["more_tasks"]
        larger = judged(*flipped(*(round(part * (size + more) / size) for part in (lost, gained, same))))
        assert larger["improved"] if key == "to_show_rise" else larger["verdict"] != "inconclusive"
    # Identical results need 59 tasks, and no number of attempts makes up for those.
    assert judged(*flipped(0, 0, 20))["to_settle"] == {"more_tasks": 39, "times_the_attempts": None}
    assert judged(*flipped(12, 12, 124))["to_settle"]["times_the_attempts"] == 5
    assert judged(*flipped(0, 0, 100))["to_settle"] is None
    output = compare(*(summary(b=side) for side in flipped(0, 3, 97)))[1]
    assert "The rise may be chance. It would take about " in output
