import json
import os
from pathlib import Path

import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.agents.choice import ChosenModel
from pytest_agentbench.benchmarks.catalogue import listing_of
from pytest_agentbench.benchmarks.codeassistbench.conversation import Dialogue
from pytest_agentbench.benchmarks.codeassistbench.exporting import export
from pytest_agentbench.benchmarks.listing import BenchmarkOptions
from pytest_agentbench.core.attempt import Slot
from pytest_agentbench.core.exhibits import Checklist, Conversation
from pytest_agentbench.results.store import StoredRun

from ...engine import IMAGE
from ...reports.runs import evidence_in
from ...scripted import Fail, Say, shell_call
from ...support import counts, write_jsonl
from .support import MODELS, SAMPLES, fair, material, record, says, sent_to, verdict

AGENT = """
def my_agent(problem, workspace):
    with open("calls", "a") as file:
        file.write(f"{problem.kind} {len(problem.messages)}\\n")
    workspace.write("answer.md", "wrong")
    if "never takes over" in problem.prompt:
        raise RuntimeError("gave up")
    if "Fencing" in problem.prompt:
        return "Right. " + workspace.run("git log --all --format=%s").output
    return "partly" if "Healthy" in problem.prompt else "wrong"
"""
PRICED = "model: {}\npricing: {{input: 800, output: 1000}}\nmodel_kwargs: {{temperature: 0}}"


def exploring(command):
    """A model that runs one command, and reports its output."""
    return lambda request: request.results[-1] if request.results else Say(calls=[shell_call(request, command)])


def test_a_run_its_figures_its_export_and_a_second_judging(project, server):
    project.write("my_agent.py", AGENT)
    project.write("judge.yaml", PRICED.format("anthropic/judge"))
    project.write("user.yaml", PRICED.format("openai/user"))
    result = project.run(
        "--agent=my_agent", "--agentbench-judge=judge.yaml", "--agentbench-user=user.yaml", "--html=report.html"
    )
    result.assert_outcomes(passed=1, failed=3)
    result.stdout.fnmatch_lines(["PARTIALLY_CORRECT: 1 of 3 conditions met", "*unmet  Guidance on choosing a ttl*"])
    assert sorted(project.calls()) == ["chat 1"] * 4 + ["chat 3"] * 3
    assert sent_to(server, "judge")[0].body["temperature"] == 0

    figures = project.figures(SAMPLES)
    shares = {"correct": 1 / 4, "partially_correct": 1 / 4, "incorrect": 1 / 2}
    shares |= {"conditions_met": (1 + 1 / 3) / 4, "user_satisfied": 3 / 4}
    assert figures["metrics"] == pytest.approx(shares)
    python = {"tasks": 4, "counts": counts(passed=1, failed=3), "mean_rounds": 2, **figures["metrics"]}
    assert figures["details"]["by_language"] == {"python": python}
    assert {role: each["cost"] for role, each in figures["usage"]["roles"].items()} == {"judge": 0.3, "user": 0.6}
    assert figures["grading"]["judge"].startswith("anthropic/judge (settings ")

    run, slot = StoredRun(project.path / "out"), Slot(SAMPLES, "token-goes-back", 1)
    assert "Prepare version 1.1.0" in run.answer(slot).solution
    assert "Keep the token counter" not in run.answer(slot).solution
    shown = {type(each): each for each in load_benchmark(SAMPLES).exhibits(run.attempt(slot), run.answer(slot))}
    assert [check.passed for check in shown[Checklist].checks] == [True] * 3
    assert [each["role"] for each in shown[Conversation].messages] == ["user", "assistant"] * 2 + ["user"]

    report = str(evidence_in((project.path / "report.html").read_text()))
    assert "Why is that?" in report
    assert "A change that keeps tokens rising" in report

    exported = project.agentbench("export", "out").outlines
    generation, evaluation = (
        {row["task_id"]: row for row in map(json.loads, Path(path).read_text().splitlines())} for path in exported
    )
    assert (generation["short-ttl"]["issue_id"], generation["short-ttl"]["llm_call_counter"]) == ("12", {"user": 2})
    assert generation["two-servers"]["original_metadata"]["number"] == 14
    assert [row["verdict"] for row in evaluation.values()] == ["INCORRECT", "PARTIALLY_CORRECT", "CORRECT", "INCORRECT"]
    assert evaluation["short-ttl"]["alignment_score"]["satisfied"] == 1

    for number, source in enumerate(["out", exported[1]]):
        server.requests.clear()
        project.run(f"--agent=replay:{source}", "--agentbench-judge=openai/second", results=f"again{number}")
        again = project.figures(SAMPLES, f"again{number}")
        assert again["metrics"] == figures["metrics"]
        assert [request.model for request in server.requests] == ["second"] * 3
        assert "held with the user openai/user" in again["caveats"][0]
    assert len(project.calls()) == 7

    def imported(path):
        answers = load_benchmark(SAMPLES).stored_answers(Path(path))
        return {task: (each.answer.solution, Dialogue.of(each.answer)) for task, (each,) in answers.items()}

    assert imported("out/export") == imported(exported[1])


def test_without_a_judge_the_samples_are_left_out_and_naming_them_is_a_mistake(project):
    project.write("my_agent.py", AGENT)
    result = project.pytest("--agent=oracle", "-k", "median or short-ttl")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines([f"*{SAMPLES} is left out*--agentbench-judge=PROVIDER/MODEL*"])
    project.refused(project.run("--agent=my_agent"), f"*{SAMPLES} cannot run*--agentbench-judge*")
    project.refused(project.run("--agent=my_agent", "--agentbench-judge=gpt"), "*--agentbench-judge must be a model*")


def test_a_missing_key_is_a_lack(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://models.example.invalid")
    models = {"judge": ChosenModel("anthropic/a", "judge"), "user": ChosenModel("openai/b", "user")}
    benchmark = listing_of(SAMPLES).create(None, BenchmarkOptions(models=models))
    assert "Its user cannot be called: openai/b needs a key" in benchmark.missing_model()


def test_a_bad_judge_or_a_spent_budget_loses_no_conversation(project, server):
    project.write("my_agent.py", AGENT)
    project.write("judge.yaml", PRICED.format("openai/judge"))
    options = ["--agent=my_agent", "--agentbench-judge=judge.yaml", "--agentbench-rounds=1", "-k", "token-goes-back"]
    server.script = [says(), "VERDICT: CORRECT"]
    for budget, expected in [(0.05, counts(unrun=1)), (5, counts(error=1))]:
        project.run(*options, f"--agentbench-budget={budget}")
        assert project.figures(SAMPLES)["counts"] == expected
    server.script = verdict(met=[True] * 3)
    project.run(*options).assert_outcomes(passed=1)
    assert (project.calls(), len(server.requests)) == (["chat 1"], 4)


def test_a_conversation_and_a_judge_that_an_outage_cut_short_buy_no_reply_twice(project, server):
    served, outages = [], {("user", 1), ("judge", 1)}

    def script(request):
        turn = (request.model, served.count(request.model))
        if turn in outages:
            outages.remove(turn)
            return Fail(503)
        served.append(request.model)
        return "Right." if request.model == "agent" else "Unusable." if turn == ("judge", 0) else fair(request)

    server.script = script
    for role in ("judge", "user"):
        project.write(f"{role}.yaml", f"model: openai/{role}\nmax_retries: 0")
    options = ["--agent=openai/agent", "--agentbench-judge=judge.yaml", "--agentbench-user=user.yaml"]
    options.append("--agentbench-limit=1")
    for ending in ["error", "error", "passed"]:
        project.run(*options)
        assert project.figures(SAMPLES)["counts"] == counts(**{ending: 1})
    assert served == ["agent", "user", "agent", "user", "judge", "judge"]


def test_a_budget_that_ends_with_the_last_message_loses_no_conversation(project, server):
    project.write("model.yaml", PRICED.format("openai/model"))
    options = ["--agent=model.yaml", "--agentbench-judge=model.yaml", "--agentbench-rounds=1", "-k", "two-servers"]
    server.script = "Use one server."
    project.run(*options, "--agentbench-budget=0.05").assert_outcomes(skipped=1)
    assert len(server.requests) == 1
    assert StoredRun(project.path / "out").answer(Slot(SAMPLES, "two-servers", 1)).solution == "Use one server."


def test_the_built_in_agent_and_a_judge_that_reads_an_untouched_repository(project, server):
    def script(request):
        if request.model == "agent":
            return exploring("rm README.md; ls")(request)
        return exploring("head -1 README.md")(request) if request.tools else fair(request)

    server.script = script
    options = ["--agent=openai/agent", *MODELS, "--agentbench-judge-explores", "-k", "two-servers"]
    project.run(*options).assert_outcomes(passed=1)
    assert "Why is that?" in sent_to(server, "agent")[-1].text
    assert not any("surviving server" in each.text or "majority" in each.text for each in sent_to(server, "agent"))
    case = material(sent_to(server, "judge")[-1])
    assert case["repository"]["commands"][0]["output"] == "# tinylease\n"
    assert "majority" in case["real_thread"][0]["body"]
    assert project.figures(SAMPLES)["details"]["mean_calls"] == 4


def test_a_program_as_the_maintainer_in_a_test_of_ones_own(project, server):
    project.write(
        "test_own.py",
        """
        import pytest
        from pytest_agentbench import assert_resolves

        @pytest.mark.agentbench("codeassistbench")
        def test_own(bench_task, bench_agent, repo_snapshot):
            assert_resolves(bench_agent.solve(bench_task, repo_snapshot), bench_task, repo_snapshot, partly=True)
        """,
    )
    project.run("--agent=cmd:echo partly; grep Why.is; true", *MODELS, "-k", "short-ttl").assert_outcomes(passed=1)
    assert material(server.requests[-1])["answer"] == "partly\nWhy is that?\n"
    assert project.figures(SAMPLES)["score"] == 0


def test_the_oracle_needs_no_user_and_a_repeat_can_be_discounted(project, server, own_issues):
    wrong = {"comments": [{"user": "owner", "body": "wrong"}]}
    option = own_issues(record(), record(language="c"), record(8, **wrong))
    project.run("--agent=oracle", option, *MODELS).assert_outcomes(passed=2, failed=1)
    figures = project.figures("codeassistbench")
    assert (figures["score"], figures["metrics"]["correct_without_repeats"]) == (2 / 3, 1 / 2)
    assert {name: each["correct"] for name, each in figures["details"]["by_language"].items()} == {
        "c": 1,
        "python": 0.5,
    }
    assert "user_satisfied" not in figures["metrics"]
    assert not sent_to(server, "user")


def test_no_engine_and_no_commit_are_errors_before_anything_is_paid(project, server):
    project.write("my_agent.py", AGENT)
    write_jsonl(project.path / "issues.jsonl", [record(dockerfile="FROM scratch"), record(8, commit_id=None)])
    result = project.run("--agent=my_agent", "--agentbench=codeassistbench:issues.jsonl", *MODELS)
    result.assert_outcomes(errors=2)
    result.stdout.fnmatch_lines(["*has a Dockerfile to build. No Docker engine*", "*names no commit*"])
    assert (project.calls(), server.requests) == ([], [])


def test_dockerfile_tasks_pass_fail_and_are_excluded(podman, project, server, own_issues):
    project.write(
        "my_agent.py",
        """
        FIX = "CREATE_FILE[state]:\\non\\nEND_FILE\\nEXTEND_DOCKERFILE:\\nCOPY state /state\\nEND_DOCKERFILE"
        CHECK = "TEST_COMMAND: cat /hidden; grep -x on /state"
        REPLIES = {
            "mended": [CHECK, FIX],
            "unmended": [CHECK, "It works."],
            "broken": ["MODIFY_DOCKERFILE:\\nNONSENSE\\nEND_DOCKERFILE"] * 2,
            "escaping": ["CREATE_FILE[../x]:\\nx\\nEND_FILE"] * 2,
            "stale": ["Plug it in."] * 2,
        }

        def my_agent(problem, workspace):
            with open("calls", "a") as file:
                file.write(repr(problem.prompt) + "\\n")
            return REPLIES[problem.prompt.split("<issue>")[1].split()[0]][len(problem.messages) // 2]
        """,
    )
    sound = f"FROM {IMAGE}\nRUN echo off > /state; echo upstream-fix > /hidden"
    dockerfiles = dict.fromkeys(["mended", "unmended", "broken", "escaping"], sound)
    dockerfiles["stale"] = f"FROM {IMAGE}\nRUN false"
    rows = [record(n, task_id=name, title=name, dockerfile=text) for n, (name, text) in enumerate(dockerfiles.items())]
    result = project.run("--agent=my_agent", own_issues(*rows), *MODELS)
    figures = project.figures("codeassistbench")
    statuses = {task: each["statuses"][0] for task, each in figures["tasks"].items()}
    assert statuses == {**dict.fromkeys(dockerfiles, "failed"), "mended": "passed", "stale": "excluded"}
    assert (figures["score"], figures["official"]["correct"]) == (1 / 4, 1 / 5)
    result.stdout.fnmatch_lines(["INCORRECT: in Docker, the test command*exited with 1", "*a file was refused*"])
    assert len(sent_to(server, "judge")) == 4
    assert "upstream-fix" in material(sent_to(server, "user")[0])["docker"]["logs"]
    assert "[Tried in Docker: the test command" in project.calls()[1]
    assert "upstream-fix" not in str(project.calls())

    run = StoredRun(project.path / "out")
    stored = [(attempt, run.answer(attempt.slot)) for attempt in run.attempts("codeassistbench")]
    _, evaluation = export(stored, project.path, "own", "agent")
    rows = {row["task_id"]: row for row in map(json.loads, evaluation.read_text().splitlines())}
    assert (rows["stale"]["verdict"], rows["mended"]["docker_results"]["success"]) == ("ERROR", True)
    imported = load_benchmark("codeassistbench", project.path / "issues.jsonl").stored_answers(evaluation)
    assert Dialogue.of(imported["mended"][0].answer).edits.files == {"state": "on\n"}


@pytest.mark.skipif("AGENTBENCH_TEST_CLONES" not in os.environ, reason="AGENTBENCH_TEST_CLONES names no mirrors")
@pytest.mark.parametrize(("agent", "others"), [("openai", "anthropic"), ("anthropic", "openai")])
def test_real_tasks_on_real_clones(real_data, podman, project, server, monkeypatch, agent, others):
    """The folder holds OWNER/NAME of each repository. No image can be pulled, so a tiny Dockerfile takes its place."""
    mirrors = Path(os.environ["AGENTBENCH_TEST_CLONES"]).resolve()
    config = project.write("gitconfig", f'[url "{mirrors}/"]\ninsteadOf = https://github.com/\n[safe]\ndirectory = *')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    path = real_data / "codeassistbench" / "cab_verified_strict.jsonl.gz"
    ids = [f"cab_strict_{number}" for number in (11, 14, 18)]
    commits = [task.issue.commit for task in load_benchmark("codeassistbench", path).tasks() if task.id in ids]

    def script(request):
        if request.model != "agent":
            return fair(request)
        if not request.results:
            return Say(calls=[shell_call(request, "git rev-list --all -1; ls pyproject.toml")])
        return f"{request.results[-1]}\nMODIFY_DOCKERFILE:\nFROM {IMAGE}\nEND_DOCKERFILE\nTEST_COMMAND: python3 -V"

    server.script = script
    options = [f"--agent={agent}/agent", f"--agentbench=codeassistbench:{path}", f"--agentbench-judge={others}/judge"]
    project.run(*options, "-k", " or ".join(ids)).assert_outcomes(passed=3)
    answers = [json.loads(given["answer"].splitlines()[0]) for given in _cases(server)]
    assert answers == [{"returncode": 0, "output": f"{commit}\npyproject.toml\n"} for commit in commits]


def _cases(server):
    return [given for given in map(material, sent_to(server, "judge")) if "answer" in given]
