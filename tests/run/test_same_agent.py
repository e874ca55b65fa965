"""Only the same agent resumes a run, and it may do so under other circumstances."""

import json

import pytest

from ..models.support import PRICING
from ..support import counts

READERS = {
    "at import": ("PROMPT = Path('prompts/system.md').read_text()\ndef agent(p, w): return PROMPT", ""),
    "when called": ("def agent(p, w): return (Path(__file__).parent / 'prompts' / 'system.md').read_text()", ""),
    "imported by the conftest": (
        "PROMPT = open('prompts/system.md').read()\ndef agent(p, w): return PROMPT",
        "import my_agent",
    ),
    "in a fixture": (
        "",
        "@pytest.fixture\ndef my_agent():\n    text = open('prompts/system.md').read()\n    return lambda p, w: text",
    ),
}


@pytest.mark.parametrize(("source", "conftest"), READERS.values(), ids=READERS)
def test_a_changed_prompt_file_makes_another_agent_and_a_changed_note_does_not(project, source, conftest):
    project.reverse(conftest)
    project.write("my_agent.py", f"from pathlib import Path\n{source}")
    project.write("prompts/system.md", "desserts")
    project.write("prompts/notes.md", "To do.")
    project.run("--agent=my_agent", "-k", "stressed").assert_outcomes(passed=1)
    project.write("prompts/system.md", "reward")
    project.refused(project.run("--agent=my_agent"), "*cannot be resumed*", "*prompts/system.md*")
    project.write("prompts/system.md", "desserts")
    project.write("prompts/notes.md", "Done.")
    project.run("--agent=my_agent").assert_outcomes(passed=1, failed=1)


def test_the_agents_own_state_and_its_keys_may_change(project):
    project.reverse()
    project.write(
        "my_agent.py",
        """
        from pathlib import Path
        def agent(problem, workspace):
            Path(".env").read_text(), Path("settings.yaml").read_text()
            Path("memory.txt").write_text(Path("memory.txt").read_text() + problem.prompt)
            return problem.prompt[::-1]
        """,
    )
    for key, word in [("0ld-key-0123456", "stressed"), ("n3w-key-6543210", "drawer")]:
        project.write("memory.txt", key)
        project.write(".env", f"URL={key}")
        project.write("settings.yaml", f"style: brief\napi_key: {key}")
        project.run("--agent=my_agent", "-k", word, "-n1").assert_outcomes(passed=1)


def test_a_run_with_another_prompt_is_not_added_to_a_baseline(project):
    project.reverse()
    project.write("my_agent.py", "def agent(p, w): return open('prompt.txt').read()")
    project.write("prompt.txt", "desserts")
    options = ["--agent=my_agent", "--agentbench-save-baseline=baseline.json"]
    assert project.run(*options, "-k", "stressed", results="first").ret == 0
    project.write("prompt.txt", "reward")
    project.refused(project.run(*options, "-k", "drawer"), "*would lose 1 task*prompt.txt, which the agent reads*")


def test_a_whole_run_replaces_an_older_baseline_that_had_more_attempts_and_another_prompt(project):
    project.reverse()
    project.write("my_agent.py", "PROMPT = open('prompt.txt').read()\ndef agent(p, w): return p.prompt[:: int(PROMPT)]")
    project.write("prompt.txt", "1")
    options, file = ["--agent=my_agent", "--agentbench-save-baseline=baseline.json"], project.path / "baseline.json"
    project.run(*options, "--agentbench-attempts=3", results="first")
    older = json.loads(file.read_text())
    del older["finished"], older["agent"]["inputs"]
    file.write_text(json.dumps(older))

    project.write("prompt.txt", "-1")
    project.refused(project.run(*options, "-k", "drawer"), "*too old to record what its agent read*")
    assert project.run(*options).ret == 0
    assert json.loads(file.read_text())["benchmarks"]["reverse"]["score"] == 1


def test_a_programs_mounted_prompt_is_part_of_it(project):
    project.reverse()
    project.write("prompts/system.txt", "desserts")
    options = ["--agent=cmd:cat prompts/system.txt", "--agentbench-arg=mounts=prompts"]
    project.run(*options, "-k", "stressed").assert_outcomes(passed=1)
    project.write("prompts/system.txt", "reward")
    project.refused(project.run(*options), "*cannot be resumed*", "*prompts*")


CALLER = """
import os
def agent(problem, workspace):
    for model in os.environ[{variable!r}].split():
        workspace.record("Thinking.", model=model, cost=0.1)
    return problem.prompt[::-1]
"""


def test_a_variable_that_names_the_model_is_checked_before_anything_is_spent(project, monkeypatch):
    project.reverse()
    project.write("my_agent.py", CALLER.format(variable="AGENT_MODEL"))
    monkeypatch.setenv("AGENT_MODEL", "small")
    project.run("--agent=my_agent", "-k", "stressed").assert_outcomes(passed=1)
    monkeypatch.setenv("AGENT_MODEL", "large")
    project.refused(project.run("--agent=my_agent"), "*cannot be resumed*", "*AGENT_MODEL*")
    assert project.summary()["usage"]["calls"] == 1


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_an_agent_that_turns_out_to_call_another_model_adds_no_answer(project, monkeypatch, workers):
    monkeypatch.setenv("WORDS", "one two three")
    project.reverse()
    project.write("my_agent.py", CALLER.format(variable="BRAINS"))
    monkeypatch.setenv("BRAINS", "planner small")
    project.run("--agent=my_agent", "-k", "one").assert_outcomes(passed=1)

    monkeypatch.setenv("BRAINS", "planner large")
    result = project.run("--agent=my_agent", workers)
    assert result.ret == 4
    result.stdout.fnmatch_lines(["*now calls large*small*"])
    assert (project.figures("reverse")["counts"], project.summary()["usage"]["calls"]) == (counts(passed=1, unrun=2), 4)

    monkeypatch.setenv("BRAINS", "planner small reviewer")  # A model that only some tasks need.
    project.run("--agent=my_agent").assert_outcomes(passed=3)


def test_an_agent_that_chooses_its_model_by_task_stays_the_same_agent(project, monkeypatch):
    project.reverse()
    project.write(
        "my_agent.py",
        """
        import os
        def agent(problem, workspace):
            assert os.environ["MODEL_API_KEY"] and os.environ["MODEL_BASE_URL"]
            workspace.record("Thinking.", model="small" if len(problem.prompt) < 7 else "large", cost=0.1)
            return problem.prompt[::-1]
        """,
    )
    for word in ("drawer", "stressed"):
        monkeypatch.setenv("MODEL_API_KEY", f"the key of {word}")
        monkeypatch.setenv("MODEL_BASE_URL", f"http://{word}.invalid")
        assert project.run("--agent=my_agent", "-k", word, "--agentbench-save-baseline=b.json").ret == 0
    assert project.figures("reverse")["counts"] == counts(passed=2)


@pytest.mark.parametrize(
    ("reading", "changed", "named"),
    [
        ("[path.read_text() for path in Path('prompts').glob('*.md')]", "prompts/more.md", "prompts/[*].md"),
        ("Path('.env').read_text()", ".env", ".env"),
        ("(Path.home() / '.config/prompt.md').read_text()", "../home/.config/prompt.md", "*/.config/prompt.md"),
    ],
)
def test_other_ways_to_change_what_an_agent_reads(project, monkeypatch, reading, changed, named):
    project.reverse()
    monkeypatch.setenv("HOME", str(project.path.parent / "home"))
    project.write("my_agent.py", f"from pathlib import Path\ndef agent(p, w): return str({reading})")
    for name in ("prompts/first.md", ".env", "../home/.config/prompt.md"):
        project.write(name, "MODEL=small")
    project.run("--agent=my_agent", "-k", "drawer").assert_outcomes(failed=1)
    project.write(changed, "MODEL=large")
    project.refused(project.run("--agent=my_agent"), f"*- {named}, which the agent reads")


def test_a_timeout_and_other_circumstances_may_change(project, server):
    project.reverse()
    project.run("--agent=openai/m", "--agentbench-arg=timeout_seconds=50", "-k", "drawer").assert_outcomes(failed=1)
    # As the first release recorded it.
    manifest = json.loads((project.path / "out/run.json").read_text())
    manifest["agent"] = {"spec": "openai/m", "args": {"timeout_seconds": "50"}, "source": manifest["agent"]["source"]}
    (project.path / "out/run.json").write_text(json.dumps(manifest))
    project.run("--agent=openai/m", "--agentbench-arg=timeout_seconds=90", PRICING).assert_outcomes(failed=2)
    assert len(server.requests) == 2


def test_an_attempt_keeps_what_it_has_spent_of_its_own_budget(project, monkeypatch):
    project.reverse()
    project.write(
        "my_agent.py",
        """
        from pytest_agentbench import InfrastructureError
        def agent(problem, workspace):
            for _ in range(2):
                open("calls", "a").write("paid\\n")
                workspace.record("Thinking.", cost=0.1)
            raise InfrastructureError("the provider is down")
        """,
    )
    options = ["--agent=my_agent", "--agentbench-attempt-budget=0.25", "-k", "drawer"]
    project.run(*options).assert_outcomes(errors=1)
    project.run(*options).assert_outcomes(failed=1)
    assert len(project.calls()) == 3


def test_a_cost_limit_that_cannot_be_enforced_stops_the_run(project, server):
    for options in (["--agentbench-arg=cost_limit=1"], ["--agentbench=distdebug-samples", "--agentbench-official"]):
        project.refused(project.run("--agent=openai/m", *options), "*price of m is unknown*pricing:*")
    assert server.requests == []

    project.write("my_agent.py", "def agent(p, w): w.record(model='m', input_tokens=100, output_tokens=20)")
    project.write("limited.yaml", "agent: my_agent\ncost_limit: 1")
    result = project.run("--agent=limited.yaml")
    result.stdout.fnmatch_lines(["The run was stopped. The cost of a call of m is unknown*pricing:*"])
    assert (result.ret, project.summary()["usage"]["calls"]) == (1, 1)
    project.write("priced.yaml", "agent: my_agent\ncost_limit: 1\npricing: {input: 1, output: 1}")
    project.run("--agent=priced.yaml", "-k", "median").stdout.fnmatch_lines(["Resuming out*"])
