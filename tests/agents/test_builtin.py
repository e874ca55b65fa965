"""The built-in agent and its settings, as a user runs them."""

import json

import pytest

from pytest_agentbench.agents.choice import choose
from pytest_agentbench.core.errors import InputError
from pytest_agentbench.models.prices import Pricing

from ..models.support import PRICING, RIGHT
from ..scripted import Fail, Hang, Overflow, Say
from ..support import counts

INCIDENT = ["--agentbench=distdebug-samples", "-k", "4127"]
BLOCK = {"file": "a.py", "function": "f", "start_line": 1, "end_line": 2, "bug_contribution": "x", "patch": "y"}
DIAGNOSIS = json.dumps({"buggy_blocks": [BLOCK], "bug_cause_description": "z"})


def bash(command):
    return Say(calls=[("bash", {"command": command})])


def stored(project, name):
    return json.loads((project.path / "out/distdebug-samples/minikafka-4127/run-01" / name).read_text())


def test_code_takes_one_call_and_its_cost_is_everywhere(project, server):
    result = project.run(
        "--agent=openai/m", PRICING, "--agentbench-arg=temperature=0", "-k", "median", "--junitxml=j.xml"
    )
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["spent: $0.10 for 1 model call: 100 tokens in, 20 out*"])
    (request,) = server.requests
    assert (request.tools, request.body["temperature"]) == ([], 0)
    assert project.summary()["usage"]["cost"] == project.figures()["tasks"]["median"]["cost"] == 0.1
    assert [each["role"] for each in project.stored("median", "trajectory.json")["messages"]] == [
        "system",
        "user",
        "assistant",
    ]
    assert 'name="agentbench.cost" value="0.1"' in (project.path / "j.xml").read_text()


@pytest.mark.parametrize("agent", ["agent: anthropic/m", "agent: openai/m\napi: responses"])
def test_the_loop_works_in_the_repository(project, server, agent):
    project.write("agent.yaml", f"{agent}\noutput_limit: 200\ncommand_timeout: 0.5")
    server.script = [
        bash("git log --oneline | wc -l; seq 5000"),
        Say(calls=[("edit", {}), ("bash", {"command": "echo begun; sleep 30"})]),
        bash(f"echo '{DIAGNOSIS}' > diagnosis.json"),
        "Written.",
    ]
    project.run("--agent=agent.yaml", *INCIDENT).assert_outcomes(failed=1)
    long, unknown, slow, _ = map(json.loads, server.requests[-1].results)
    assert "characters left out" in long["output"]
    assert "only tool is bash" in unknown["output"]
    assert (slow["output"], slow["timed_out"]) == ("begun\n", True)
    assert stored(project, "diagnosis.json")["buggy_blocks"] == [BLOCK]
    messages = stored(project, "trajectory.json")["messages"]
    assert "".join(each["role"][0] for each in messages) == "suatattata"
    assert [each["content"] for each in messages if each["role"] == "tool"] == server.requests[-1].results
    first_call, first_command, _, _, slow_command = (each.get("extra") for each in messages[2:7])
    assert (first_call["seconds"] > 0, first_command["returncode"]) == (True, 0)
    assert (slow_command["seconds"] >= 0.5, slow_command["timed_out"]) == (True, True)
    stats = stored(project, "session_stats.json")
    assert (stats["api_calls"], stats["total_tokens"], stats["cost"]) == (4, 480, None)


def test_each_limit_ends_an_attempt_with_its_own_reason(project, server):
    cheap, dear = Say(calls=bash("true").calls, input=1, output=1), bash("true")
    server.script = [Overflow(), Say("The", cut_off=True), *[cheap] * 3, *[dear] * 2, Fail(400, "Unknown parameter")]
    limits = ["--agentbench-arg=step_limit=3", "--agentbench-attempt-budget=0.2"]
    result = project.run("--agent=openai/m", PRICING, *limits, "--agentbench=distdebug-samples")
    result.assert_outcomes(failed=4, errors=1)
    result.stdout.fnmatch_lines(
        [
            "FAILED* - the conversation overflowed the model's context*",
            "FAILED* - the model's reply was cut off: it reached the limit on output tokens",
            "FAILED* - the agent reached its limit of 3 steps",
            "FAILED* - the agent spent $0.20, and its budget for an attempt is $0.20",
            "ERROR* - openai/m rejected the request*",
        ]
    )


def test_a_provider_that_hangs_until_the_timeout_is_an_error(project, server):
    server.script = Hang()
    project.run("--agent=openai/m", "-k", "median", "--agentbench-timeout=1").assert_outcomes(errors=1)
    assert "kept it waiting" in project.stored("median")["explanation"]


def test_a_refused_key_stops_the_run_at_once(project, server):
    server.script = Fail(401)
    result = project.run("--agent=openai/m")
    assert (result.ret, len(server.requests)) == (1, 1)
    result.stdout.fnmatch_lines(["The run was stopped. openai/m was refused*Check OPENAI_API_KEY."])
    assert project.figures()["counts"] == counts(error=1, unrun=9)


def test_a_resume_after_an_outage_reruns_only_its_attempts(project, server):
    server.script = lambda request: Fail(503) if "median" in request.text else RIGHT
    project.run("--agent=openai/m", "--agentbench-arg=max_retries=0").assert_outcomes(failed=9, errors=1)
    server.script = RIGHT
    project.run("--agent=openai/m", "--agentbench-arg=max_retries=0").assert_outcomes(failed=9, passed=1)
    assert len(server.requests) == 11


def test_a_mini_swe_agent_file_runs_and_submits_with_its_command(project, server):
    project.write(
        "mini.yaml",
        """
        name: mini
        model_name: openai/m
        model_class: litellm_response
        model_kwargs: {drop_params: true, reasoning: {effort: medium}}
        env: {MSWEA_COST_TRACKING: ignore_errors}
        mini_config: {agent.step_limit: 5, agent.mode: yolo}
        """,
    )
    server.script = bash(f"echo '{DIAGNOSIS}' > diagnosis.json; echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
    project.refused(project.run("--agent=mini.yaml", *INCIDENT), "*The price of m is unknown*")
    result = project.run("--agent=mini.yaml", PRICING, *INCIDENT)
    result.stdout.fnmatch_lines(["*no use for these settings: mini_config agent.mode."])
    (request,) = server.requests
    assert (request.style, request.body["reasoning"]) == ("responses", {"effort": "medium"})
    assert "drop_params" not in request.body
    assert stored(project, "diagnosis.json")["buggy_blocks"] == [BLOCK]


def chosen(tmp_path, text, **arguments):
    (tmp_path / "a.yaml").write_text(text)
    return choose("a.yaml", arguments, tmp_path)


def test_the_other_files_of_distdebug(tmp_path):
    (tmp_path / "p.json").write_text('{"claude-x": {"input_cost_per_token": 4e-6, "output_cost_per_token": 2e-5}}')
    claude = chosen(tmp_path, "model_name: anthropic/claude-x\nenv: {LITELLM_MODEL_REGISTRY_PATH: p.json}")
    assert (claude.settings.pricing, claude.settings.cost_limit) == (Pricing(4, 20), 3)
    assert chosen(tmp_path, "model_name: acme/k2\nmodel_class: openrouter").spec == "openrouter/acme/k2"
    assert chosen(tmp_path, "model_name: gemini/flash\nmodel_class: litellm").kind == "built-in"
    for name, api in [("gpt-5.5", "chat"), ("gpt-5.3-codex", "responses"), ("openai/responses/o3", "responses")]:
        litellm = chosen(tmp_path, f"model_name: {name}\nmodel_class: litellm")
        assert (litellm.spec, litellm.settings.api) == (f"openai/{name.rpartition('/')[2]}", api)
    codex = chosen(tmp_path, "name: c\nharness: codex\nmodel: o4\ntimeout_seconds: 60\npricing: {input: 1, output: 4}")
    assert (codex.spec, codex.settings.reasoning_effort, codex.settings.timeout_seconds) == ("codex/o4", "medium", 60)


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("agent: openai/m\nstep_limt: 3", {}, "no setting 'step_limt'. Did you mean 'step_limit'"),
        ("agent: openai/m", {"step_limt": "3"}, "Did you mean 'step_limit'"),
        ("agent: openai/m\nstep_limit: 2.5", {}, "'step_limit' must be a whole number"),
        ("agent: openai/m\npricing: {input: 1}", {}, "'pricing' must be dollars per million tokens"),
        ("agent: openai/m\ncost_limit: .nan", {}, "'cost_limit' must be"),
        ("agent: my_agent\nstep_limit: 3", {}, "no setting 'step_limit'"),
        ("step_limit: 3", {}, "must name an agent"),
        ("agent: a.yaml", {}, "must name an agent"),
        ("harness: codx\nmodel: m", {}, "Did you mean 'codex'"),
        ("harness: codex\nmodel: m\ncolour: red", {}, "no setting 'colour'"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, text, arguments, message):
    with pytest.raises(InputError, match=message):
        chosen(tmp_path, text, **arguments)


def test_a_mistyped_provider_is_a_usage_error(project):
    project.refused(project.run("--agent=opnai/gpt"), "*Did you mean 'openai/gpt'*")
