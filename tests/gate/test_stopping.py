"""Stopping early: when it stops, how often it errs, and what the run then says."""

import json
import xml.etree.ElementTree as ET

import pytest

from pytest_agentbench.cli import main
from pytest_agentbench.core.attempt import Attempt, Slot
from pytest_agentbench.core.hashing import digest
from pytest_agentbench.gate.order import attempt_order, task_order
from pytest_agentbench.gate.saving import reason_to_keep
from pytest_agentbench.gate.settings import GateSettings
from pytest_agentbench.gate.stopping import EarlyStop
from pytest_agentbench.gate.verdict import gate
from pytest_agentbench.results.manifest import BenchmarkPlan, Manifest

from .early_simulation import halves, reordered, stop_early
from .quiz import AGENT as AGENT_SOURCE
from .quiz import CONFTEST, GATE, SAVE
from .simulation import Setting, draw_arrays
from .summaries import GRADING, figures, summary

EARLY = "--agentbench-stop-early"
AGENT = {"spec": "agent", "args": {}, "source": None}
SEED = digest("agent", None)


class Race:
    """A run in memory. Each benchmark has the baseline's results and the run's, by the task's place in the order."""

    def __init__(self, settings=None, **benchmarks):
        self.settings = settings or GateSettings()
        sides = [{}, {}]
        for name, results in benchmarks.items():
            order = task_order(SEED, name, map(str, range(len(results[0]))))
            for side, own in zip(sides, results, strict=True):
                side[name] = figures(dict(zip(order, own, strict=True)), cost=1)
        self.baseline, self.whole = (summary(**side) for side in sides)
        plans = {}
        for name, own in sides[1].items():
            selected = {task: list(range(1, len(entry["statuses"]) + 1)) for task, entry in own["tasks"].items()}
            plans[name] = BenchmarkPlan("", 0, "pass@1", GRADING, [], dict.fromkeys(selected, "h"), selected)
        self.manifest = Manifest(AGENT, {}, plans, seed=SEED)

    def slots(self, name):
        return [slot for slot in self.manifest.selected() if slot.benchmark == name]

    def attempt(self, slot):
        return self.result(slot) if slot[:2] in self.made else None

    def result(self, slot):
        entry = self.whole["benchmarks"][slot.benchmark]["tasks"][slot.task]
        status = entry["statuses"][slot.number - 1]
        graded = sum(each != "error" for each in entry["statuses"][: slot.number])
        return Attempt(slot, status, None if status == "error" else entry["scores"][graded - 1])

    def run(self, arrival=None):
        """Return the gate's verdict. ``arrival`` is a sort key for the order in which the attempts end."""
        stop, self.made = EarlyStop(self, self.baseline, self.settings, skipped=()), set()
        for slot in sorted(attempt_order(SEED, self.manifest.selected()), key=arrival or (lambda slot: 0)):
            if not stop.refuses(slot):
                self.made.add(slot[:2])
                stop.note_ended([slot])
        self.summary = json.loads(json.dumps(self.whole))
        for name, own in self.summary["benchmarks"].items():
            for task, entry in own["tasks"].items():
                if (name, task) not in self.made:
                    entry.update(scores=[], statuses=["unrun"] * len(entry["statuses"]))
        self.summary["early_stopping"] = stop.record()
        self.judged = self.summary["early_stopping"]["judged"]
        return gate(self.baseline, self.summary, self.settings)


@pytest.mark.parametrize(
    "setting", [Setting(148, drop=0.1), Setting(600), Setting(300, (3, 2), fractional=True, drop=0.04)], ids=str
)
def test_the_simulation_stops_where_a_run_does(setting):
    old, new = draw_arrays(setting, 4)
    simulated = stop_early(old, new)
    assert simulated.used.min() < 1
    for before, after, verdict, used in zip(old, new, simulated.verdicts, simulated.used, strict=True):
        race = Race(b=(before.tolist(), after.tolist()))
        assert (race.run()["verdict"], race.judged.get("b", setting.tasks) / setting.tasks) == (verdict, used)


def test_the_errors_and_the_savings():
    """These are the cells in which few gates run to their end, which is what takes time."""
    same, worse, bad, small = (
        stop_early(*draw_arrays(Setting(tasks, drop=drop), 500))
        for tasks, drop in [(1140, 0), (1140, 0.1), (1140, 0.2), (148, 0.2)]
    )
    assert same.share("regressed") <= 0.05
    assert worse.share("regressed") >= 0.98
    for cell, most in [(same, 0.45), (worse, 0.25), (bad, 0.12), (small, 0.45)]:
        assert cell.used.mean() <= most


def test_real_attempts_of_an_unchanged_agent_raise_false_alarms_only_in_a_biased_order(real_data):
    old, new = halves(real_data / "agent-results", 400, 1140, 1, pooled=True)
    assert stop_early(old, new).share("regressed") <= 0.05
    assert stop_early(*reordered(old, new, new.mean(axis=2))).share("regressed") > 0.9


def test_the_order_in_which_attempts_end_changes_nothing():
    old, new = (side[0].tolist() for side in draw_arrays(Setting(1140), 1))
    race = Race(b=(old, new))
    in_order, judged = race.run(), race.judged
    failures_first = race.run(arrival=lambda slot: race.result(slot).score)
    assert (in_order["verdict"], failures_first["benchmarks"], race.judged) == ("ok", in_order["benchmarks"], judged)
    assert failures_first["savings"]["attempts_made"] > in_order["savings"]["attempts_made"] == judged["b"]


def test_the_verdict_is_the_same_if_the_last_attempts_were_already_under_way():
    race = Race(b=([1] * 126, [1] * 123 + [0] * 3))
    slow = task_order(SEED, "b", map(str, range(126)))[122]
    in_order, overtaken = race.run(), race.run(arrival=lambda slot: slot.task == slow)
    assert (overtaken["verdict"], overtaken["benchmarks"]) == ("ok", in_order["benchmarks"])
    assert (in_order["stopped_early"], overtaken["stopped_early"], overtaken["savings"]) == (True, False, None)
    # The run has all its tasks, so they decide a comparison that its first tasks do not settle.
    stricter = gate(race.baseline, race.summary, GateSettings(margin=2))["benchmarks"]["b"]
    assert (stricter["verdict"], stricter["pairs"]) == ("inconclusive", 126)


def test_a_rise_on_the_first_tasks_does_not_replace_a_baseline_that_is_higher_over_all():
    race = Race(b=([0] * 10 + [1] * 100, [1] * 10 + [0] * 100))
    race.whole["early_stopping"] = {"seed": SEED, "judged": {"b": 10}, "left": {}, "skipped": {}}
    assert reason_to_keep(race.baseline, race.whole, race.settings) == "the score on b fell"


def test_errors_make_neither_verdict_come_sooner():
    def ending(after, **settings):
        race = Race(GateSettings(**settings), b=([1] * 300, after))
        return race.run()["verdict"], race.judged.get("b")

    assert ending([1] * 300) == ("ok", 123)
    assert ending(["error"] + [1] * 299)[1] > 123
    assert ending((["error"] + [1] * 14) * 20) == ("inconclusive", None)
    assert ending(["error"] * 300) == ("invalid", None)
    assert ending([0] * 300) == ("regressed", 10)
    assert ending([[0, "error"]] * 300, max_unpaired=1)[1] > 10


def test_a_plain_limit_is_never_judged_on_the_first_tasks():
    def ending(after, before=1, **settings):
        race = Race(GateSettings(**settings), b=([before] * 300, after))
        return race.run()["verdict"], race.judged.get("b")

    assert ending([1] * 300, min_score=60) == ("ok", 180)
    assert ending([1] * 300, max_cost_growth=0.1) == ("ok", None)
    assert ending([0] * 300, max_cost_growth=0.1) == ("regressed", 10)
    assert ending([0] * 300, before=0) == ("ok", None)


def test_each_benchmark_stops_for_itself_and_a_regression_stops_them_all():
    race = Race(large=([1] * 300, [1] * 300), small=([1] * 20, [1] * 20))
    assert (race.run()["verdict"], race.judged) == ("inconclusive", {"large": 123})
    race = Race(a=([1] * 300, [0] * 300), b=([1] * 300, [1] * 300))
    assert (race.run()["verdict"], race.judged) == ("regressed", {"a": 11, "b": 10})


def test_a_stopped_run_does_not_pass_a_comparison_that_it_did_not_settle():
    race = Race(b=([1] * 300, [1] * 300))
    race.run()
    assert gate(race.baseline, race.summary, GateSettings(margin=2))["verdict"] == "invalid"
    assert gate(race.summary, race.whole, GateSettings())["verdict"] == "invalid"


def test_the_order_keeps_a_tasks_attempts_together_and_lets_benchmarks_take_turns():
    slots = [Slot(name, str(task), number) for name in "ab" for task in range(50) for number in (1, 2)]
    order = attempt_order(SEED, slots)
    assert order == attempt_order(SEED, reversed(slots)) != attempt_order("another", slots)
    assert [(slot.benchmark, slot.number) for slot in order] == [("a", 1), ("a", 2), ("b", 1), ("b", 2)] * 50


def test_a_run_stops_says_so_everywhere_and_is_resumed(project, quiz, monkeypatch, capsys):
    monkeypatch.setenv("QUIZ_SIZE", "150")
    quiz.run(SAVE)
    saved = quiz.file.read_text()

    reports = ["--junitxml=junit.xml", "--html=report.html"]
    result = quiz.run(GATE, EARLY, SAVE, *reports, results="out")
    stopped = project.summary()
    assert (result.ret, len(project.calls()), quiz.file.read_text()) == (0, 123, saved)
    assert project.calls() != sorted(project.calls(), key=int)
    assert (stopped["gate"]["verdict"], stopped["gate"]["stopped_early"]) == ("ok", True)
    assert (stopped["gate"]["benchmarks"]["quiz"]["unpaired"], project.figures("quiz")["counts"]["unrun"]) == ({}, 27)
    capsys.readouterr()
    assert main(["compare", "base.json", "out"]) == 0
    junit = ET.parse("junit.xml").find(".//property[@name='agentbench.stopped_early']").get("value")
    files = [(project.path / name).read_text().replace("\\", "") for name in ("out/summary.md", "report.html")]
    said = "stopped early, after 123 of 150 attempts, which saved 27 attempts (18%) and about $27.00. Its score covers"
    assert [said in text for text in (result.stdout.str(), capsys.readouterr().out, junit, *files)] == [True] * 5
    result.stdout.fnmatch_lines(["base.json was kept*", "To finish this run:", "  pytest * --agentbench-results=out"])

    result = quiz.run(GATE, EARLY, "--agentbench-save-baseline=other.json", results="out")
    again = project.summary()
    assert [each["test"] for each in again.pop("other_failures")] == ["agentbench::baseline"]
    assert (result.ret, project.calls(), again) == (1, [], stopped)
    assert not (project.path / "other.json").exists()

    assert quiz.run(GATE, results="out").ret == 0
    whole = project.summary()
    assert (len(project.calls()), whole["finished"], whole["gate"]["stopped_early"]) == (27, True, False)

    # An agent that calls no model is stopped too, and one that is better is told how to find that out.
    weaker = quiz.baseline()
    for task in list(weaker["benchmarks"]["quiz"]["tasks"].values())[:6]:
        task["scores"] = [0]
    quiz.file.write_text(json.dumps(weaker))
    result = quiz.run(GATE, EARLY, agent="replay:out", results="replayed")
    assert (result.ret, project.summary("replayed")["gate"]["stopped_early"]) == (0, True)
    result.stdout.fnmatch_lines(["To learn whether the rise is more than chance, resume*"])


def test_workers_finish_what_they_began_and_a_spent_budget_settles_nothing(project, quiz, monkeypatch):
    monkeypatch.setenv("QUIZ_SIZE", "60")
    project.refused(quiz.run(EARLY), "*stops when the gate's verdict is known*")
    quiz.run(SAVE, "-oagentbench_stop_early=true")
    workers = ["-n2", "--dist=worksteal", "-v"]
    result = quiz.run(GATE, EARLY, *workers, "--agentbench-attempts=2", crash=range(60), results="out")
    result.stdout.fnmatch_lines(["scheduling tests via LoadScheduling"])
    verdict, counts = project.summary()["gate"], project.figures("quiz")["counts"]
    assert (result.ret, verdict["verdict"], verdict["benchmarks"]["quiz"]["pairs"]) == (1, "regressed", 10)
    assert 20 <= counts["failed"] == len(project.calls()) == 120 - counts["unrun"] < 120
    assert main(["compare", "base.json", "out"]) == 1

    quiz.run(GATE, EARLY, "--agentbench-budget=5", results="broke")
    verdict = project.summary("broke")["gate"]
    assert (verdict["verdict"], verdict["stopped_early"]) == ("invalid", False)


SKIPPING = """
import pytest

def pytest_collection_modifyitems(items):
    for item in items:
        if item.name.endswith(f"[q{os.getenv('QUIZ_SKIP')}]"):
            item.add_marker(pytest.mark.skip)
"""


def test_a_resume_gives_the_verdict_of_a_fresh_run_despite_errors_and_skips(project, quiz, monkeypatch):
    def ending(*options, results, **plan):
        quiz.run(GATE, "--agentbench-margin=15", *options, results=results, **plan)
        summary = project.summary(results)
        savings = summary["gate"]["savings"] or {}
        return summary["gate"]["verdict"], summary["finished"], savings.get("attempts_left"), len(project.calls())

    monkeypatch.setenv("QUIZ_SIZE", "60")
    project.write("conftest.py", CONFTEST + SKIPPING)
    quiz.run(SAVE)
    assert ending(EARLY, results="down", outage=range(60)) == ("invalid", True, None, 60)
    order = project.calls()
    assert ending(EARLY, results="down") == ("ok", False, 29, 31)
    assert ending(EARLY, results="down") == ("ok", False, 29, 0)

    # A report needs no budget, however often it is asked for.
    monkeypatch.setenv("QUIZ_SKIP", order[2].zfill(2))
    assert ending(EARLY, results="skip") == ("ok", False, 16, 43)
    for _ in range(2):
        assert ending(EARLY, "--agentbench-budget=0", results="skip") == ("ok", False, 16, 0)

    # A whole run has nothing to save by stopping, and keeps its verdict over all its tasks.
    monkeypatch.setenv("QUIZ_SKIP", order[-1].zfill(2))
    assert ending(results="whole") == ("ok", True, None, 59)
    whole = project.summary("whole")
    assert ending(EARLY, "--agentbench-save-baseline=other.json", results="whole") == ("ok", True, None, 0)
    assert project.summary("whole") == json.loads((project.path / "other.json").read_text()) == whole


def test_each_version_of_an_agent_has_its_own_order_and_a_resume_keeps_it(project, quiz):
    def order(*options, results=None):
        quiz.run(GATE, EARLY, *options, results=results)
        return project.calls()

    agent = AGENT_SOURCE.replace("workspace):", "workspace, style=None):\n    open('prompt.md').close()")
    project.write("one.py", agent)
    project.write("prompt.md", "Be brief.")
    quiz.run(SAVE)
    first = order()
    assert order("--agentbench-budget=5", results="out") + order(results="out") == first
    assert order("--agentbench-arg=style=b") != first
    project.write("prompt.md", "Be thorough.")
    edited = order()
    assert (sorted(edited), edited == first) == (sorted(first), False)
