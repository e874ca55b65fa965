"""The manual's examples run, and its links and options exist."""

import json
import re
import shlex

import pytest

from pytest_agentbench.agents.choice import choose
from pytest_agentbench.cli import make_parser
from pytest_agentbench.host.user_files import read_record

from .benchmarks.codeassistbench.support import fair
from .benchmarks.tasks.support import BUGGY, CHECK, COMMAND, FIX, commit
from .gate import summaries
from .manual import TUTORIAL, WALKED, is_walked, saved_as
from .scripted import ScriptedServer
from .support import ROOT, counts

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
#: The words by which the block that needs real data is known.
COMPARISON = "agentbench compare base.json"
#: What the examples leave to the reader.
PRELUDE = """
import pytest
from pytest_agentbench import *
ask_your_model = lambda prompt: "def task_func(): pass"
class MyAgent:
    def __init__(self, working_directory): self.file = working_directory / "solution.py"
    def run(self, prompt): self.file.write_text(ask_your_model(prompt))
"""


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [
        pytest.param(page, block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(pattern.findall(page.read_text()), 1)
    ]


def session(block):
    """Each command's words, with the output that the page shows for it."""
    steps = re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]
    return [(shlex.split(line, comments=True), shown) for line, _, shown in (step.partition("\n") for step in steps)]


def commands(block):
    return [words for words, _ in session(block)]


def check_session(project, block, statuses=None):
    """Run a block. Commands exit with 0 unless ``statuses`` is given, and print what is shown, with ... for a gap."""
    steps = session(block)
    for ((program, *arguments), shown), status in zip(steps, statuses or [0] * len(steps), strict=True):
        if program == "$EDITOR":
            project.write(arguments[0], "Doubling 3 gives 5.")
            continue
        result = getattr(project, program)(*arguments)
        assert result.ret == status, f"{program} {shlex.join(arguments)}"
        if shown:
            pattern = ".*".join(map(re.escape, shown.strip().split("...")))
            assert re.fullmatch(pattern, result.stdout.str().strip()), result.stdout.str()


def block_with(words):
    (block,) = [each.values[1] for each in blocks("console") if words in each.values[1]]
    return block


def in_a_walkthrough(page, block):
    return page == TUTORIAL or (page in WALKED and (saved_as(block) or is_walked(block)))


@pytest.mark.parametrize(("page", "block"), [each for each in blocks("python") if not in_a_walkthrough(*each.values)])
def test_a_python_example_gets_a_grade(project, monkeypatch, page, block):
    family = page.stem if page.stem in ("distdebug", "codeassistbench", "tasks") else "bigcodebench"
    options = [f"--agentbench={family}-samples", "--agentbench-judge=openai/judge"]
    project.write("my_agent.py" if "def my_agent" in block else "test_example.py", PRELUDE + block)
    with ScriptedServer(lambda request: fair(request) if request.model == "judge" else "x = 1") as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        result = project.run(
            f"--agent={'my_agent' if 'my_agent' in block else 'oracle'}", *options, "--agentbench-limit=1"
        )
    (figures,) = project.summary()["benchmarks"].values()
    assert (figures["score"] is None, figures["unanswered"]) == (False, 0)
    # The example agents' answers are stand-ins, which only the scripted judge accepts.
    passes = "my_agent" not in block or family == "codeassistbench"
    assert (result.ret, figures["counts"]) == ((0, counts(passed=1)) if passes else (1, counts(failed=1)))


@pytest.mark.parametrize(("page", "block"), blocks("yaml"))
def test_a_yaml_example_is_accepted(tmp_path, page, block):
    (tmp_path / "agent.yaml").write_text(block)
    assert choose("agent.yaml", {}, tmp_path).spec in block


def test_the_comparison_on_the_gates_page_prints_what_is_shown(project, real_data):
    for name, run in {"base": "qwen", "checkpoint-200": "checkpoint-200"}.items():
        file = real_data / "bigcodebench" / "runs" / f"{run}-hard-instruct_eval_results.json.gz"
        verdicts = sorted(read_record(file).fields["eval"].items(), key=lambda row: int(row[0].partition("/")[2]))
        scores = {task: [float(each["status"] == "pass") for each in rows] for task, rows in verdicts}
        project.write(f"{name}.json", json.dumps(summaries.summary(**{"bigcodebench-hard": summaries.figures(scores)})))
    check_session(project, block_with(COMPARISON))


def test_no_other_block_shows_output_that_goes_unchecked():
    # tests/curation/test_build.py checks the page on datasets.
    others = [each.values for each in blocks("console") if each.values[0].stem != "datasets"]
    showing = [
        block
        for page, block in others
        if any(shown for _, shown in session(block)) and not in_a_walkthrough(page, block)
    ]
    assert [block for block in showing if COMPARISON not in block] == []


def test_the_session_that_drafts_a_task_passes_and_fails_where_the_page_says(project):
    commit(project.path, {"calc.py": BUGGY})
    fix = commit(project.path, {"calc.py": BUGGY.replace("+", "*"), "tests/test_calc.py": CHECK})
    project.write("my_agent.py", f"def my_agent(problem, workspace):\n    return {FIX!r}")
    # With unittest as the command, the task needs no package.
    block = block_with("agentbench draft 1a2b3c4").replace("1a2b3c4", f"{fix} --command={shlex.quote(COMMAND)}")
    check_session(project, block, statuses=[0, 0, 0, 1, 0])


@pytest.mark.parametrize(
    "block",
    ["$ agentbench compare none.json none.json\n", "$ agentbench submit template\nsomething else\n"],
    ids=["status", "output"],
)
def test_a_session_with_a_wrong_status_or_output_is_caught(project, block):
    with pytest.raises(AssertionError):
        check_session(project, block)


def test_every_command_and_option_in_the_manual_exists_and_the_reference_has_them_all(project):
    parser, reference = make_parser(), (ROOT / "docs/reference.md").read_text()
    for program, *arguments in (command for each in blocks("console") for command in commands(each.values[1])):
        if program == "agentbench":
            assert parser.parse_args(arguments[: arguments.index(">")] if ">" in arguments else arguments).run
    listed = re.findall(r"^    (\w+) ", parser.format_help(), re.MULTILINE)
    assert len(listed) > 5
    assert [name for name in listed if f"`{name}" not in reference] == []

    option = re.compile(r"--agentbench(?:-[a-z]+)*")
    real = set(option.findall(project.pytest("--help").stdout.str()))
    assert real == set(option.findall(reference))
    assert {name for page in PAGES for name in option.findall(page.read_text())} <= real


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
