import json
import re
import shutil
from contextlib import closing

import pytest

from pytest_agentbench.cli import main
from pytest_agentbench.host.text import printable
from pytest_agentbench.reports.files import write_summary
from pytest_agentbench.reports.page import packing, page
from pytest_agentbench.results.store import StoredRun

from ..support import INCIDENTS, ROOT, SAMPLES, record, unavailable
from .browser import Browser
from .runs import NASTY, regression, store, summary_of

TASKS = "#agentbench td.task button"
FITS = "document.documentElement.scrollWidth <= innerWidth"
AGENT = f"""
from searching import my_agent as search
NASTY = {NASTY!r}

def agent(problem, workspace):
    workspace.record(NASTY + "\\n```python\\n" + NASTY + "\\n```", cost=0.25)
    if problem.kind == "diagnosis":
        return search(problem, workspace)
    print(NASTY)
    workspace.run("cat", stdin=NASTY)
    return "def task_func(x): " + ("return 4" if "easy" in problem.prompt else "raise ValueError(%r)" % NASTY)
"""
WITH_AN_IMAGE = """
import pytest_html

def test_it(extras):
    extras.append(pytest_html.extras.png("AAAA"))
    assert False
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("google-chrome") or unavailable("Chromium is not installed")
    with closing(Browser(program, tmp_path_factory.mktemp("profile"))) as browser:
        yield browser


def test_a_gated_run_can_be_read_filtered_and_opened(project, browser):
    project.write("my_agent.py", AGENT)
    project.write("test_plain.py", "def test_it(): assert False")
    shutil.copy(ROOT / "conftest_examples/searching_agent/my_agent.py", project.path / "searching.py")
    rows = [record("easy", instruct_prompt="easy"), record(NASTY, instruct_prompt=NASTY, libs=[NASTY, "os"])]
    options = [project.dataset(*rows), f"--agentbench={INCIDENTS}", "--self-contained-html"]
    project.run("--agent=oracle", *options, results="base")
    options += ["--agent=my_agent", "--agentbench-baseline=base", "--agentbench-min-score=90"]
    assert project.run(*options, "-n2", "--html=report.html").ret == 1
    report = project.path / "report.html"
    browser.open(report)

    other, verdict = browser.texts(".banner > p")
    assert verdict.startswith("The gate fails (regressed)")
    assert other.startswith("pytest failed")
    assert browser.texts("main > :first-child div") == ["test_plain.py::test_it: assert False"]
    assert browser.evaluate("document.querySelector('.costs').getBoundingClientRect().bottom < innerHeight")
    assert browser.texts(".costs b") == ["$1.75"]
    assert browser.texts(".costs .note") == ["7 calls, tokens unknown"]
    assert browser.texts(".card .value")[:2] == ["50.0%", "100.0%"]
    assert all(browser.texts(".metrics dd"))
    assert {"bigcodebench by library", f"{INCIDENTS} by system"} <= set(browser.texts(".chart h2"))
    assert len(browser.texts(TASKS)) == 7

    browser.type("[name=search]", "EASY")
    assert browser.texts(TASKS) == ["easy"]
    browser.click("[type=reset]")
    assert len(browser.texts(TASKS)) == 7
    for link in (".causes a", ".exceptions a"):
        browser.click(link)
        assert browser.texts(TASKS) == [printable(NASTY)]
    assert browser.texts(".exceptions a") == ["ValueError"]
    browser.click(".chart:has([href$=tinylease]) summary")
    browser.click("[href$=tinylease]")
    assert sorted(browser.texts(TASKS)) == ["tinylease-2093", "tinylease-2741"]
    browser.click("tr.row")
    browser.wait_for(".source")
    assert any(line.strip() for line in browser.texts("[data-side=now] .source > .labelled"))
    assert any(line.startswith("    def ") for line in browser.texts("[data-side=now] .source > .predicted"))
    assert browser.texts(".turn.call pre")[0].startswith("grep -rhsIE")

    browser.click(".flips a")
    browser.wait_for(".check pre")
    assert browser.texts(TASKS) == [printable(NASTY)]
    assert [title.split()[0] for title in browser.texts(".part summary")] == [
        "Prompt",
        "solution.py",
        "Failed",
        "Trajectory",
    ]
    assert browser.texts("[data-side=now] .k")[:2] == ["def", "raise"]
    assert "self.assertEqual(task_func(2), 4)" in browser.texts(".check pre")[0]
    for part in (".turn.request", ".check pre", ".turn.reply", ".turn.reply pre", ".turn.call", ".turn.result"):
        assert printable(NASTY[: NASTY.index("\udc80")]) in browser.texts(f"[data-side=now] {part}")[0]
    address = browser.evaluate("location.hash")
    browser.click("#results-table .sortable")
    assert browser.evaluate("location.hash") == address
    browser.click("tr.row")
    assert browser.texts(".evidence") == []
    browser.resize(380, 800)
    assert browser.evaluate(FITS)
    browser.resize(1280, 800)

    browser.click("#show_all_details")
    assert browser.texts("img[onerror]") == []
    browser.click("[data-test-result=xfailed]")
    assert set(browser.texts("#results-table .col-result")) == {"Passed", "Failed"}
    assert (browser.complaints(), browser.requests()) == ([], [report.as_uri()])

    assert browser.texts("video") == []

    project.write("test_plain.py", WITH_AN_IMAGE)
    project.run(*options, "--html=resumed.html")
    browser.open(project.path / "resumed.html")
    assert (len(browser.texts("img[src^='data:image']")), browser.complaints()) == (1, [])
    first, again = (path.read_text() for path in (report, project.path / "resumed.html"))
    assert (
        again[again.index("<header") : again.index("</main>")] == first[first.index("<header") : first.index("</main>")]
    )
    assert "\x1b" not in first
    assert "\x00" not in first


def test_a_long_table_is_paged_and_sorted(tmp_path, browser):
    run = store(tmp_path / "run", {f"t{number}": [number % 2] for number in range(130)} | {"constructor": [1]})
    (tmp_path / "page.html").write_text(page(run, summary_of(run), whole_file=True))
    browser.open(tmp_path / "page.html")
    assert browser.texts("td.status") == ["failed"] * 65 + ["passed"] * 35
    browser.click(".more")
    assert len(set(browser.texts(TASKS))) == 131
    for expected in (["constructor", "t0"], ["t129", "t128"]):
        browser.click("[data-sort=task]")
        assert browser.texts(TASKS)[:2] == expected
    assert browser.complaints() == []
    browser.open(tmp_path / "page.html", "#task=t129&sort=bogus&attempt=9&beside=none")
    browser.wait_for(".open + .evidence .code")
    browser.evaluate(f"document.body.insertAdjacentHTML('beforeend', {json.dumps('<img src=absent.png>')})")
    browser.evaluate("document.images[0].decode().catch(() => {})")
    assert browser.requests()[1].endswith("absent.png")  # So a request would have been seen.


def test_a_comparison_is_narrowed_to_disagreements_and_opened_to_the_answers(tmp_path, browser):
    scores = {f"t{number}": [1] for number in range(120)} | {NASTY: [1]}
    fewer = {task: [0] for task in [NASTY, *(f"t{number}" for number in range(20))]}
    store(tmp_path / "first", scores, solution="first = 1")
    store(tmp_path / "<img src=x>", scores | fewer, solution=NASTY, agent=NASTY)
    summary = summary_of(store(tmp_path / "third", scores | {"t0": [1, 0]}))
    for task in summary["benchmarks"][SAMPLES]["tasks"].values():
        task["cost"] = 0.5 * len(task["scores"])
    (tmp_path / "third.json").write_text(json.dumps(summary))
    for name in ("first", "<img src=x>"):
        write_summary(tmp_path / name, summary_of(StoredRun(tmp_path / name)))
    runs, file = [str(tmp_path / name) for name in ("first", "<img src=x>", "third.json")], tmp_path / "page.html"
    assert main(["compare", *runs, f"--html={file}"]) == 0
    browser.open(file)

    assert browser.texts(".standings td b") == ["100.0%", "", "82.6%", "-17.4", "99.6%", "-0.4"]
    assert browser.texts(".finding") == ["", "worse", "cannot tell"]
    assert browser.texts(".standings .run small")[1] == printable(NASTY)
    first, second, third = browser.evaluate(
        "[...document.querySelectorAll('.plot .number')].map((each) => each.getBoundingClientRect().toJSON())"
    )
    assert third["x"] < first["x"] < second["x"]  # Only the third has a cost, and a place on the axis.
    assert first["y"] < third["y"] < second["y"]
    assert browser.texts("output") == ["121 of 121 tasks"]
    browser.click("[name=disputed]")
    assert len(browser.texts(TASKS)) == 21
    browser.type("[name=search]", "@YOU")
    assert browser.texts(TASKS) == [printable(NASTY)]

    browser.click(".grid td.cell:nth-child(3) button")
    browser.wait_for(".beside")
    assert browser.texts(".beside h3") == ["first", "<img src=x>"]
    assert browser.texts(".differs span")[0] == "first = 1"
    assert browser.texts(".differs span")[1].startswith("</script><img src=x")
    browser.click(TASKS)
    browser.wait_for(".answers section:nth-child(3)")
    assert "A summary alone has none" in browser.texts(".answers section")[2]
    browser.evaluate("history.back()")
    browser.wait_for(".beside")
    browser.resize(380, 800)
    assert browser.evaluate(FITS)
    browser.resize(1280, 800)
    browser.press("Escape")
    assert browser.texts(".evidence") == browser.texts("img") == []
    assert (browser.complaints(), browser.requests()) == ([], [file.as_uri()])

    assert main(["compare", *runs[:2], f"--html={file}"]) == 1
    browser.open(file)
    assert browser.texts(".verdict > p")[0].startswith("The gate fails (regressed)")
    assert browser.texts(".finding") == []


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regression")
    base, new = regression(folder)
    assert main(["report", str(new.folder), f"--against={base.folder}", f"--html={folder / 'report.html'}"]) == 0
    return folder / "report.html"


def test_a_lost_task_stands_beside_the_baseline_with_the_difference_marked(report, browser):
    browser.open(report)
    assert browser.texts(TASKS)[:3] == ["lost", "shaky", "gained"]
    browser.click(".flips a")
    browser.wait_for(".beside")
    assert browser.texts(".heads .tag") == ["passed", "failed"]
    assert browser.texts(".diff .same span") == ["def f(x):"] * 2
    assert browser.texts(".diff .differs span") == ["    return x + 1", "    return x - 1"]
    assert browser.texts(".diff mark") == ["+", "-"]
    assert browser.texts(".conversation summary small") == ["first differs at step 2"]
    assert browser.texts(".differs .call pre") == ["pytest -q", "pytest -x"]
    assert browser.texts("[data-side=now] .step")[0] == "Step 1 $0.25 · 1,000 tokens in, 50 out · 1.5 s"
    assert browser.texts(".went-wrong > b") == ["exit 1 2.0 s"]

    shown = ".turn.call:not([hidden]) pre"
    browser.click(".only")
    assert browser.texts(shown) == ["pytest -x"]
    browser.click(".only")
    browser.type(".find", "A.PY (")
    browser.wait_for(".hit")
    assert (browser.texts(shown), browser.texts(".hit")) == (["ls", "ls"], ["a.py (", "a.py ("])
    assert browser.complaints() == []


def open_beside_the_base(tmp_path, run, browser):
    file = tmp_path / "report.html"
    assert main(["report", str(run.folder), f"--against={tmp_path / 'base'}", f"--html={file}"]) == 0
    browser.open(file, "#task=t")
    browser.wait_for(".beside")


def test_two_empty_answers_are_not_called_the_same(tmp_path, browser):
    for name, score in (("base", 1), ("new", 0)):
        run = store(tmp_path / name, {"t": [score]}, solution="", name="harbor")
        write_summary(run.folder, summary_of(run))
    open_beside_the_base(tmp_path, run, browser)
    assert browser.texts(".part summary") == ["Prompt the same"]


def test_steps_are_compared_whole_however_they_are_cut(tmp_path, browser, monkeypatch):
    monkeypatch.setattr(packing, "_LARGEST_SHARE", 2000)
    long = {"role": "assistant", "content": "word " * 1000}
    replies = {"base": [long], "new": [long, {"role": "assistant", "content": "more " * 1000}]}
    for name, messages in replies.items():
        run = store(
            tmp_path / name, {"t": [int(name == "base")]}, messages=[{"role": "tool", "content": "."}, *messages]
        )
        write_summary(run.folder, summary_of(run))
    open_beside_the_base(tmp_path, run, browser)
    assert browser.texts(".conversation summary small") == ["first differs at step 2"]
    assert browser.texts(".conversation output") == ["3 steps on the two sides"]


def test_attempts_are_grouped_and_the_odd_ones_are_found(report, browser):
    browser.open(report)
    assert browser.texts("td.status")[:2] == ["3 failed", "1 failed2 passed"]
    assert browser.texts("td.score")[1] == "100% → 66.7%"
    for flag, expected in [("unstable", ["shaky"]), ("failed+commands", ["lost", "shaky"]), ("slow", ["t1"])]:
        browser.click(f".flags [href$='{flag}']")
        assert browser.texts(TASKS) == expected
    browser.click(".flags [href$=costly]")
    browser.click(TASKS)
    browser.wait_for(".attempts")
    assert browser.texts(TASKS) == ["t0"]
    assert browser.texts("[aria-pressed=true]") == ["Attempt 3passed1.0 s · $9.00costly"]

    browser.click("[type=reset]")
    browser.click("[data-sort=seconds]")
    assert (browser.texts(TASKS)[0], browser.texts("td.seconds")[0]) == ("t1", "90.0 s")

    browser.open(report, "#task=shaky&attempt=2&beside=attempt-1")
    browser.wait_for(".beside")
    assert browser.texts(".heads h3") == ["Attempt 1", "This run, attempt 2"]


def test_the_address_holds_the_view_and_back_undoes_each_step(report, browser):
    def view():
        return browser.texts(TASKS), browser.texts(".open button"), browser.texts("[aria-pressed=true] .tag")[:1]

    browser.open(report)
    whole = view()
    browser.type("[name=search]", "s")
    browser.type("[name=search]", "h")
    browser.click("[data-sort=task]")
    assert view() == (["shaky"], [], []), "Sorting keeps the filter."
    browser.click(TASKS)
    browser.wait_for(".attempts")
    browser.click(".attempts button:nth-child(3)")
    browser.wait_for("[aria-pressed=true] .is-passed")
    address = browser.evaluate("location.hash")
    assert address == "#search=sh&sort=task&task=shaky&attempt=3"

    browser.evaluate("history.back()")
    browser.wait_for("[aria-pressed=true] .is-failed")
    browser.evaluate("history.go(-3)")
    browser.wait_until("!location.hash && !document.querySelector('.open')")
    assert (view(), browser.evaluate("document.forms[0].search.value")) == (whole, "")

    browser.open(report, address)
    browser.wait_for(".attempts")
    assert view() == (["shaky"], ["shaky"], ["passed"])
    assert browser.complaints() == []


def test_it_works_by_keyboard_in_the_dark_and_on_a_narrow_screen(report, browser):
    def focused():
        return browser.evaluate(
            "[document.activeElement.textContent, getComputedStyle(document.activeElement).outlineWidth]"
        )

    def brightness():
        colours = "[getComputedStyle(document.body).backgroundColor, getComputedStyle(agentbench).color]"
        return [int(re.search(r"\d+", colour)[0]) > 128 for colour in browser.evaluate(colours)]

    browser.open(report)
    browser.press("Tab")
    assert focused() == ["Go to the tasks", "2px"]
    for key in ["Enter", *["Tab"] * 7, "Enter"]:
        browser.press(key)
    browser.wait_for(".beside")
    assert focused() == ["lost", "2px"]
    browser.press("j")
    browser.wait_until("document.activeElement.textContent === 'shaky'")
    for key in ("Tab", "Enter"):
        browser.press(key)
    browser.wait_for(".attempts [aria-pressed=true]:first-child:focus")
    browser.press("/")
    browser.press("j")
    assert browser.evaluate("location.hash") == "#task=shaky&attempt=1&find=j"

    browser.resize(360, 700)
    assert browser.evaluate(FITS)
    browser.resize(1280, 800)
    assert brightness() == [True, False]
    browser.prefer("dark")
    assert brightness() == [False, True]
    browser.prefer("light")
