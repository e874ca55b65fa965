import json
import shutil
from contextlib import closing

import pytest

from pytest_agentbench.cli import main
from pytest_agentbench.host.text import printable
from pytest_agentbench.reports.files import write_summary
from pytest_agentbench.reports.page import page
from pytest_agentbench.results.store import StoredRun

from ..support import INCIDENTS, ROOT, SAMPLES, record, unavailable
from .browser import Browser
from .runs import NASTY, store, summary_of

TASKS = "#agentbench td.task button"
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

    verdict, other = browser.texts(".verdict > p")
    assert verdict.startswith("The gate fails (regressed)")
    assert other.endswith(": test_plain.py::test_it")
    assert browser.evaluate("document.querySelector('.costs').getBoundingClientRect().bottom < innerHeight")
    assert browser.texts(".costs b") == ["$1.75"]
    assert browser.texts(".card .value")[:2] == ["50.0%", "100.0%"]
    assert {"bigcodebench by library", f"{INCIDENTS} by system"} <= set(browser.texts(".chart h2"))
    assert len(browser.texts(TASKS)) == 7

    browser.type("[name=search]", "EASY")
    assert browser.texts(TASKS) == ["easy"]
    browser.click("[type=reset]")
    assert len(browser.texts(TASKS)) == 7
    browser.click("[data-benchmark=bigcodebench][data-cause='wrong result']")
    assert browser.texts(TASKS) == [printable(NASTY)]
    browser.click("[data-group='system: tinylease']")
    assert sorted(browser.texts(TASKS)) == ["tinylease-2093", "tinylease-2741"]
    browser.click("tr.attempt")
    browser.wait_for(".source")
    assert any(line.strip() for line in browser.texts(".source > .labelled"))
    assert any(line.startswith("    def ") for line in browser.texts(".source > .predicted"))
    assert browser.texts(".turn.call pre")[0].startswith("grep -rhsIE")

    browser.click("[data-benchmark=bigcodebench][data-task]")
    browser.wait_for(".check")
    assert browser.texts(TASKS) == [printable(NASTY)]
    assert browser.texts(".evidence summary") == ["Prompt", "solution.py", "Failed cases", "Trajectory"]
    assert browser.texts(".code .k") == ["def", "raise"]
    assert "self.assertEqual(task_func(2), 4)" in browser.texts(".check pre")[0]
    for part in (".turn.request", ".check pre", ".turn.reply", ".turn.reply pre", ".turn.call", ".turn.result"):
        assert printable(NASTY[: NASTY.index("\udc80")]) in browser.texts(part)[0]
    browser.click("tr.attempt")
    assert browser.texts(".evidence") == []

    browser.click("#show_all_details")
    assert browser.texts("img[onerror]") == []
    browser.click("[data-test-result=xfailed]")
    assert set(browser.texts("#results-table .col-result")) == {"Passed", "Failed"}
    assert (browser.complaints(), browser.requests()) == ([], [report.as_uri()])

    assert browser.texts("video") == []

    project.write("test_plain.py", WITH_AN_IMAGE)
    project.run(*options, "--agentbench-budget=0", "--html=resumed.html")
    browser.open(project.path / "resumed.html")
    assert (len(browser.texts("img[src^='data:image']")), browser.complaints()) == (1, [])
    first, again = (path.read_text() for path in (report, project.path / "resumed.html"))
    assert again[again.index("<main") : again.index("</main>")] == first[first.index("<main") : first.index("</main>")]
    assert "\x1b" not in first
    assert "\x00" not in first


def test_a_long_table_is_paged_and_sorted(tmp_path, browser):
    run = store(tmp_path / "run", {f"t{number}": [number % 2] for number in range(130)} | {"constructor": [1]})
    (tmp_path / "page.html").write_text(f"<!DOCTYPE html><meta charset=utf-8><body>{page(run, summary_of(run))}")
    browser.open(tmp_path / "page.html")
    assert browser.texts("td.status") == ["failed"] * 65 + ["passed"] * 35
    browser.click(".more")
    assert len(set(browser.texts(TASKS))) == 131
    for expected in (["constructor", "t0"], ["t129", "t128"]):
        browser.click("[data-sort=task]")
        assert browser.texts(TASKS)[:2] == expected
    assert browser.complaints() == []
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
    assert browser.texts("output") == ["121 of 121"]
    browser.click("[name=disputed]")
    assert len(browser.texts(TASKS)) == 21
    browser.type("[name=search]", "@YOU")
    assert browser.texts(TASKS) == [printable(NASTY)]

    browser.click(".grid td.cell:nth-child(3) button")
    browser.wait_for(".answers")
    assert browser.texts(".answers h2") == ["first", "<img src=x>"]
    assert browser.texts(".answers .code")[0] == "first = 1"
    assert browser.texts(".answers .code")[1].startswith("</script><img src=x")
    browser.click(TASKS)
    browser.wait_for(".answers section:nth-child(3)")
    assert "A summary alone has none" in browser.texts(".answers section")[2]
    browser.click(TASKS)
    assert browser.texts(".answers") == browser.texts("img") == []
    assert (browser.complaints(), browser.requests()) == ([], [file.as_uri()])

    assert main(["compare", *runs[:2], f"--html={file}"]) == 1
    browser.open(file)
    assert browser.texts(".verdict > p")[0].startswith("The gate fails (regressed)")
    assert browser.texts(".finding") == []
