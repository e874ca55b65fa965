import json

import pytest

from ..support import SAMPLES, counts

RIGHT = "import statistics\ndef task_func(x): return statistics.median(x)"


def agent_source(name):
    return f"def {name}(problem, workspace):\n    return {RIGHT!r}\n"


def on_median(project, *arguments):
    return project.run(*arguments, f"{SAMPLES}::test_solution[median]")


@pytest.mark.parametrize(
    ("spec", "file", "function"),
    [
        ("my_agent", "my_agent.py", "my_agent"),
        ("my_agent", "my_agent.py", "agent"),
        ("pkg.module:solve", "pkg/module.py", "solve"),
        ("some folder/file.py:solve", "some folder/file.py", "solve"),
        ("agents/clever.py", "agents/clever.py", "clever"),
    ],
)
def test_ways_to_name_a_function(project, spec, file, function):
    project.write(file, agent_source(function))
    on_median(project, f"--agent={spec}").assert_outcomes(passed=1)


@pytest.mark.parametrize("file", ["conftest.py", "tests/conftest.py"])
def test_a_fixture(project, file):
    project.write(
        file,
        f"""
        import pytest

        @pytest.fixture(scope="session")
        def reply():
            return {RIGHT!r}

        @pytest.fixture
        def mine(reply):
            return lambda problem, workspace: reply
        """,
    )
    on_median(project, "--agent=mine", "-n2").assert_outcomes(passed=1)


def test_a_fixture_that_is_no_agent_stops_the_run(project):
    project.write("conftest.py", "import pytest\n@pytest.fixture\ndef mine(): return 5")
    result = project.run("--agent=mine")
    assert result.ret == 4
    result.stdout.fnmatch_lines(["*The agent is int, not a function*"])
    assert project.figures()["counts"] == counts(error=1, unrun=9)


def test_an_entry_point(project, monkeypatch):
    project.write("site/shipped.py", agent_source("solve"))
    project.write("site/shipped-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: shipped\nVersion: 1\n")
    project.write("site/shipped-1.dist-info/entry_points.txt", "[pytest_agentbench.agents]\nace = shipped:solve\n")
    monkeypatch.setenv("PYTHONPATH", str(project.path / "site"))
    on_median(project, "--agent=ace").assert_outcomes(passed=1)


def test_async_agents_share_one_loop(project):
    project.write(
        "my_agent.py",
        f"""
        import asyncio
        loops = set()

        async def agent(problem, workspace):
            loops.add(asyncio.get_running_loop())
            result = await asyncio.to_thread(workspace.run, "echo hello")
            assert (len(loops), result.output) == (1, "hello\\n")
            return {RIGHT!r}
        """,
    )
    on_median(project, "--agent=my_agent", "--agentbench-attempts=2", "-Werror").assert_outcomes(passed=2)


@pytest.mark.parametrize(
    ("source", "spec", "message"),
    [
        (agent_source("agent"), "my_agnet", "*'my_agnet' was not found*Did you mean 'my_agent'?*"),
        (agent_source("solver"), "my_agent:solve", "*has no function 'solve'. Did you mean 'solver'?*"),
        ("import not_installed", "my_agent", "*No module named 'not_installed'*"),
        ("def agent(prompt): ...", "my_agent", "*takes (prompt), but will be called with (problem, workspace)*"),
        ("class agent: ...", "my_agent", "*is a class*"),
        ("", "gone.py:agent", "*gone.py does not exist*"),
    ],
)
def test_an_unusable_agent_is_a_usage_error(project, source, spec, message):
    project.write("my_agent.py", source)
    project.refused(project.run(f"--agent={spec}"), message)


def test_settings_arrive_as_values_and_are_recorded(project):
    project.write(
        "my_agent.py",
        """
        import json
        def agent(problem, workspace, version: str, **others):
            return "# " + json.dumps([version, others])
        """,
    )
    settings = ["version=1.10", "heat=0.5", "think=False", "model=a=b", "api_key=sk-hidden", f"notes={project.path}/n"]
    on_median(project, "--agent=my_agent", *(f"--agentbench-arg={setting}" for setting in settings))
    version, others = json.loads(project.stored("median", "answer.json")["text"][2:])
    assert (version, others["heat"], others["think"], others["model"]) == ("1.10", 0.5, False, "a=b")
    recorded = project.summary()["agent"]["args"]
    assert (recorded["heat"], recorded["notes"]) == ("0.5", "n")
    assert "sk-hidden" not in json.dumps(project.summary())


def test_the_problem_holds_nothing_hidden(project):
    project.write("my_agent.py", "import json\ndef agent(problem, workspace): return json.dumps(vars(problem))")
    project.run("--agent=my_agent", "-k", "deduplicate")
    text = project.stored("deduplicate", "answer.json")["text"]
    problem = json.loads(text)
    assert problem == {
        "kind": "code",
        "prompt": problem["prompt"],
        "messages": [{"role": "user", "content": problem["prompt"]}],
    }
    assert "without its repeats" in text
    assert not any(hidden in text for hidden in ("deduplicate", "TestCases", "fromkeys"))


def test_a_file_comes_before_the_reply_and_the_work_is_recorded(project):
    project.write(
        "my_agent.py",
        f"""
        def agent(problem, workspace):
            workspace.run("cat > solution.py", stdin={RIGHT!r})
            return "Done: def task_func(x): ..."
        """,
    )
    on_median(project, "--agent=my_agent").assert_outcomes(passed=1)
    assert (project.path / "out" / SAMPLES / "median/run-01/solution.py").read_text() == RIGHT
    _, task, call, result, reply = project.stored("median", "trajectory.json")["messages"]
    assert "median" in task["content"]
    assert json.loads(call["tool_calls"][0]["function"]["arguments"])["command"] == "cat > solution.py"
    assert json.loads(result["content"])["returncode"] == 0
    assert reply["content"].startswith("Done")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return None", "the agent answered nothing"),
        ("return ' \\n'", "the agent answered nothing"),
        ("return {'code': 1}", "the agent returned dict, where a code task takes text or None"),
        ("raise ValueError('oops')", "the agent raised ValueError: oops"),
        ("raise SystemExit(0)", "the agent raised SystemExit: 0"),
        ("__import__('pytest').skip('too hard')", "the agent raised Skipped: too hard"),
        ("workspace.run('ln -s /etc/passwd solution.py')", "solution.py was refused: It is a symbolic link"),
        ("workspace.run('mkfifo solution.py')", "solution.py was refused: It is not a regular file"),
        ("workspace.run('truncate -s 1G solution.py')", "solution.py was refused: It is larger than 16 MiB"),
    ],
)
def test_an_agents_own_faults_are_failures(project, body, reason):
    project.write("my_agent.py", f"def agent(problem, workspace):\n    {body}")
    on_median(project, "--agent=my_agent").assert_outcomes(failed=1)
    attempt = project.stored("median")
    assert (attempt["score"], attempt["explanation"].splitlines()[0]) == (0, reason)


@pytest.mark.parametrize(
    "source",
    [
        "def agent(p, w):\n    while True:\n        try: __import__('time').sleep(100)\n        except Exception: pass",
        "async def agent(p, w): await __import__('asyncio').sleep(100)",
        "async def agent(p, w): __import__('time').sleep(100)",
        "def agent(p, w): w.run('sleep 100', timeout=200)",
    ],
    ids=["retrying", "async", "blocking", "command"],
)
def test_an_agent_that_hangs_times_out(project, source):
    project.write("my_agent.py", source)
    on_median(project, "--agent=my_agent", "--agentbench-timeout=0.5", "--agentbench-attempts=2").assert_outcomes(
        failed=2
    )
    assert project.stored("median")["explanation"] == "the agent timed out after 0.5 s"


def test_a_project_wide_timeout_does_not_cut_an_attempt_short(project):
    project.write("my_agent.py", f"import time\ndef agent(p, w):\n    time.sleep(1)\n    return {RIGHT!r}")
    on_median(project, "--agent=my_agent", "--timeout=0.3").assert_outcomes(passed=1)


def test_the_debugger_stops_in_the_agent(project):
    project.write("my_agent.py", "def agent(problem, workspace):\n    secret = 6 * 7\n    raise ValueError")
    command = project.command("--agent=my_agent", "-k", "median", "--pdb")
    project.pytester.run(*command, stdin=b"p secret * 100\nc\n").stdout.fnmatch_lines(["*4200*"])
