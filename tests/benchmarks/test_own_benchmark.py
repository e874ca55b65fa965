"""A benchmark of the user's own gets all that a built-in one has."""

from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from pytest_agentbench import Benchmark, Task, load_benchmark
from pytest_agentbench.benchmarks.catalogue import listing_of, listings, register
from pytest_agentbench.benchmarks.listing import ChosenBenchmark
from pytest_agentbench.core.errors import InputError

from ..reports.runs import evidence_in
from ..support import ROOT, counts

EXAMPLE = ROOT / "conftest_examples/own_benchmark/conftest.py"
HALVES = """
from pytest_agentbench import Benchmark, Task

class Halves(Benchmark):
    name = "halves"
    passing_score = 0.5

    def tasks(self):
        return [Task(id=word, prompt=word, tags=("short",)) for word in self.path.read_text().split()]

    def prepare(self, task, workspace):
        workspace.write("given", task.prompt)

    def reference(self, task):
        return task.prompt

    def grade(self, task, solution, workspace):
        assert workspace.run("ls").output == "given\\n"
        return {"broken": 0, "buggy": 7}.get(task.id, len(solution) / len(task.prompt))
"""
HABITS = """
import pytest
from pytest_agentbench import Benchmark, Task

class Habits(Benchmark):
    name = "habits"

    def __init__(self):
        self.samples = ["stub", "edit", "dict", "garbled", "blank", "wrong"]
        self.rules = self.aggregate = self.workspace = "Any other name is the user's."
        self.answer_file = "code.py"

    def tasks(self):
        return [Task(word, word, kind="diagnosis") for word in self.samples]

    def prepare(self, task, workspace):
        workspace.write("code.py", "to do")

    def extract(self, task, reply):
        return reply.split(":")[1] or None

    def reference(self, task):
        return "no"

    def grade(self, task, solution, workspace):
        if solution == "no":
            pytest.fail("not so")
        return "yes" in solution

def pytest_agentbench_benchmarks():
    return [Habits]
"""
HABITS_AGENT = """
def agent(problem, workspace):
    if problem.prompt == "edit":
        workspace.write("code.py", "yes")
    replies = {"stub": "so:yes", "dict": {"so": "yes"}, "garbled": "yes", "blank": "so:", "wrong": "so:no"}
    return replies.get(problem.prompt)
"""


def test_the_example_is_short_and_is_gated_under_xdist(project):
    assert len(EXAMPLE.read_text().splitlines()) < 60
    project.write("conftest.py", EXAMPLE.read_text())
    saved = project.run("--agent=oracle", "--agentbench=sql", "-n2", "--agentbench-save-baseline=b.json", results="a")
    assert (saved.ret, project.figures("sql", "a")["score"]) == (0, 1)

    project.write("my_agent.py", "def agent(p, w): w.write('query.sql', 'SELECT count(*) FROM orders')")
    gated = project.run("--agent=my_agent", "--agentbench=sql", "-n2", "--agentbench-baseline=b.json", "-rx")
    gated.stdout.fnmatch_lines(["XFAIL sql::test_task?total? - failed: the query gives ?(5,)?, not ?(75,)?"])
    assert (gated.ret, project.summary()["gate"]["verdict"]) == (1, "regressed")

    # The command line has no conftest, and needs none to read a stored run.
    assert project.agentbench("merge", "out", "--output", "again").ret == 0
    assert project.figures("sql", "again") == project.figures("sql")


def test_an_entry_point_with_data_set_up_and_fractions(project, monkeypatch):
    project.write("site/halves.py", HALVES)
    project.write("site/halves-1.dist-info/METADATA", "Name: halves\nVersion: 1\n")
    project.write("site/halves-1.dist-info/entry_points.txt", "[pytest_agentbench.benchmarks]\nhalves = halves:Halves")
    monkeypatch.setenv("PYTHONPATH", str(project.path / "site"))
    project.write("words", "ab abcd abcdefgh broken buggy")
    project.write("my_agent.py", "def agent(p, w): w.write('litter', ''); return w.read('given')[:2]")
    result = project.run("--agent=my_agent", "--agentbench=halves:words", "-k", "short")
    result.stdout.fnmatch_lines(["*grade() must return a number from 0 to 1, not 7*"])
    figures = project.figures("halves")
    assert figures["counts"] == counts(passed=2, failed=1, excluded=1, error=1)
    assert figures["score"] == pytest.approx((1 + 0.5 + 0.25) / 3)

    project.write("site/halves.py", HALVES.replace("len(solution)", "1"))
    project.refused(project.run("--agent=my_agent", "--agentbench=halves:words"), "*the grader's version*")


def test_what_users_write_neither_breaks_a_run_nor_blames_the_agent(project):
    project.write("conftest.py", HABITS)
    project.write("my_agent.py", HABITS_AGENT)
    project.run("--agent=my_agent", "--agentbench=habits")
    statuses = {task: each["statuses"][0] for task, each in project.figures("habits")["tasks"].items()}
    expected = {"garbled": "error", "blank": "excluded", "wrong": "excluded"}
    assert statuses == dict.fromkeys(["stub", "edit", "dict"], "passed") | expected

    project.write("conftest.py", HABITS.replace("[1]", "[-1]"))
    project.run("--agent=replay:out", "--agentbench=habits", "-k", "garbled", results="again").assert_outcomes(passed=1)
    graders = {project.figures("habits", results)["grading"]["grader"] for results in ("out", "again")}
    assert len(graders) == 2


def test_its_facets_and_exhibits_reach_the_report(project):
    project.reverse(
        """
        from pytest_agentbench.core.exhibits import Text
        from pytest_agentbench import Answer, InfrastructureError
        def needs_a_path(self, path):
            if path is None:
                raise InfrastructureError("no data")
            self.path = str(path)
        Reverse.__init__ = needs_a_path
        Reverse.reference = lambda self, task: Answer(solution=task.id[::-1])
        Reverse.facets = lambda self, task: {"length": {str(len(task.id))}}
        Reverse.exhibits = lambda self, attempt, answer: [Text("Shouted", answer.solution.upper())]
        """
    )
    project.defaults = ["--agentbench=reverse:data"]
    project.run("--agent=oracle", "--html=report.html", "-n1").assert_outcomes(passed=2)
    html = (project.path / "report.html").read_text()
    assert "length: 6" in html
    assert "REWARD" in evidence_in(html)["drawer", 1]


def test_the_class_stays_small():
    assert len({name for name in [*vars(Benchmark), *Benchmark.__annotations__] if not name.startswith("_")}) <= 16


@pytest.fixture
def own():
    def registered(**members):
        needed = {"name": "own", "tasks": lambda self: [Task("a", str(self.path))], "grade": lambda *arguments: 1}
        register([type("Mine", (Benchmark,), needed | members)])

    yield registered
    register([])


@pytest.mark.parametrize(
    "init",
    [
        Benchmark.__init__,
        lambda self: None,
        lambda self: Benchmark.__init__(self),
        lambda self, limit=5: None if limit == 5 else 1 / 0,
        lambda self, folder: setattr(self, "path", folder or Path("usual")),
        lambda self, *, path=Path("usual"): setattr(self, "path", path),
        lambda self, *arguments, **keywords: Benchmark.__init__(self, *arguments, **keywords),
    ],
)
def test_any_init_ends_with_the_path(own, init):
    own(__init__=init, path=Path("usual"))
    assert [load_benchmark("own", path).tasks()[0].prompt for path in ("given", None)] == ["given", "usual"]


def test_it_is_not_made_for_a_run_of_another(own):
    own(__init__=lambda self: 1 / 0)
    assert list(listings())[-1] == "own"


@dataclass(frozen=True)
class Case(Task):
    data: object


def test_the_default_hash_follows_the_content(tmp_path):
    for name, text in {"a": "same", "b": "same", "c": "other"}.items():
        (tmp_path / name).write_text(text)
    a, b, c = (Case("id", "prompt", [tmp_path / name, {1, "x"}, b"\xff"]) for name in "abc")
    assert a.hash == b.hash == replace(a, tags=("new",)).hash != c.hash
    assert replace(a, prompt="reworded").hash != a.hash
    assert replace(replace(a, hash="mine"), prompt="reworded").hash == "mine"
    with pytest.raises(TypeError, match=r"is not a file.*Pass hash="):
        Case("id", "prompt", tmp_path)


class Unhashed(Task):
    def __post_init__(self):
        pass


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"name": "distdebug"}, "'distdebug' is taken"),
        ({"grade": Benchmark.grade}, "needs the method grade"),
        ({"tasks": lambda self: [Task("same", "")] * 2}, "two tasks with the id 'same'"),
        ({"tasks": lambda self: self.path.read_text()}, "failed to read its tasks: AttributeError.*\n.*own:PATH"),
        ({"tasks": lambda self: [Task("a", "", kind="pach")]}, "Did you mean 'patch'"),
        ({"tasks": lambda self: [Task("a", "", tags=(1,))]}, "tuple of strings"),
        ({"tasks": lambda self: [Unhashed("a", "")]}, "no hash"),
        ({"facets": lambda self, task: {"size": "small"}}, "lists of names from facets.*size is"),
        ({"metric": None}, "a name as its `metric`"),
        ({"passing_score": 80}, "from 0 to 1, not 80"),
        ({"requirements": "numpy"}, "a list of packages"),
    ],
)
def test_a_mistake_in_it_is_named(own, members, message):
    own(**members)
    with pytest.raises(InputError, match=message):
        _ = ChosenBenchmark(listing_of("own")).tasks


@pytest.mark.parametrize(
    ("given", "message"), [("Halves()", "*not a subclass of Benchmark*"), ("Halves", "*failed to read its tasks*")]
)
def test_a_mistake_in_it_is_a_usage_error(project, given, message):
    project.write("conftest.py", f"{HALVES}\ndef pytest_agentbench_benchmarks(): return [{given}]")
    project.refused(project.run("--agent=oracle", "--agentbench=halves"), message)


def test_a_hook_that_raises_is_a_usage_error(project):
    project.write("conftest.py", "def pytest_agentbench_benchmarks(): return [Misspelt]")
    project.refused(project.run("--agent=oracle"), "*pytest_agentbench_benchmarks failed*NameError*")
