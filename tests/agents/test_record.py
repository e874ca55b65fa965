"""``workspace.record`` takes the SDKs' objects as they are."""

import json

import anthropic
import openai
import pytest

from pytest_agentbench.agents.blame import outside_fault
from pytest_agentbench.agents.choice import choose
from pytest_agentbench.core.usage import Usage
from pytest_agentbench.host.secrets import redact

from ..models.support import RIGHT
from ..scripted import Fail, Raw, Say
from . import clients
from .support import ASK, CALL, TASK, Attempt


@pytest.fixture
def attempt():
    return Attempt()


@pytest.fixture
def record(attempt):
    """What the agent is given. It outlasts the try, and outside that no call is intercepted."""
    return attempt.run(lambda record: record)


def chat(messages):
    with openai.OpenAI() as client:
        response = client.chat.completions.create(model="gpt-4o", messages=messages)
    message = response.choices[0].message
    return (
        response,
        [message],
        [{"role": "tool", "tool_call_id": c.id, "content": "seen"} for c in message.tool_calls or []],
    )


def responses(messages):
    with openai.OpenAI() as client:
        response = client.responses.create(model="gpt-4o", input=messages)
    calls = [item for item in response.output if item.type == "function_call"]
    return (
        response,
        response.output,
        [{"type": "function_call_output", "call_id": c.call_id, "output": "seen"} for c in calls],
    )


def claude(messages):
    with (
        anthropic.Anthropic() as client,
        client.messages.stream(model="claude-opus-5-5", max_tokens=9, messages=messages) as stream,
    ):
        response = stream.get_final_message()
    results = [
        {"type": "tool_result", "tool_use_id": c.id, "content": "seen"}
        for c in response.content
        if c.type == "tool_use"
    ]
    return (
        response,
        [{"role": "assistant", "content": response.content}],
        [{"role": "user", "content": results}] * len(results),
    )


@pytest.mark.parametrize("ask", [chat, responses, claude])
@pytest.mark.parametrize("passed", ["nothing", "what was sent", "that and the reply"])
def test_a_tool_loop_is_stored_once_and_in_order(server, attempt, record, ask, passed):
    server.script = [Say("Looking.", [("bash", {"command": "ls"})], reasoning="Hm.", cached=40), "Found it."]
    messages = [{"role": "user", "content": f"Be careful.\n{TASK}"}]
    for _ in range(2):
        response, said, results = ask(messages)
        given = {"nothing": None, "what was sent": messages, "that and the reply": messages + said}[passed]
        record(response, messages=given)
        if results:
            attempt.transcript.add_step("bash", {"command": "ls"}, {"output": "seen"}, 0.5)
        messages = messages + said + results
    stored = json.loads(json.dumps(attempt.transcript.trajectory("Found it.")))["messages"]
    assert [each["role"] for each in stored] == ["system", "user", "assistant", "tool", "assistant"]
    assert (stored[1]["content"] == TASK) == (passed == "nothing")
    assert stored[2]["tool_calls"][0]["id"] == stored[3]["tool_call_id"]
    assert (stored[2]["reasoning_content"], stored[2]["extra"]["usage"]["cached_tokens"]) == ("Hm.", 40)
    assert (attempt.meter.usage.input_tokens, attempt.meter.usage.cost > 0) == (200, True)


def test_other_clients_give_text_cost_or_tokens(attempt, record):
    record(messages=[{"role": "system", "content": "Mine."}, {"role": "user", "content": TASK}])
    record("One.", cost=0.5)
    record(model="gpt-4o", input_tokens=1_000_000, output_tokens=0)
    record(messages=[{"role": "user", "content": f"Review: {TASK}"}])
    assert attempt.meter.usage == Usage(calls=2, input_tokens=1_000_000, cost=3.0)
    contents = [each["content"] for each in attempt.transcript.trajectory()["messages"]]
    assert contents == ["Mine.", TASK, "One.", "Review: [the task]"]


@pytest.mark.parametrize(
    "arguments", [{"cost": -1}, {"cost": float("nan")}, {"input_tokens": "9"}, {"response": object()}]
)
def test_what_could_spoil_the_accounts_is_refused(attempt, record, arguments):
    with pytest.raises((ValueError, TypeError), match=r"must be a number|takes a response"):
        record(**arguments)
    assert attempt.meter.usage == Usage()


def whole(**details):
    def agent(record):
        for _ in range(2):
            record(chat(ASK)[0], messages=ASK, **details)

    return agent


def twice_over(record):
    for response in [chat(ASK)[0], responses(ASK)[0]]:
        record(response)
        record(response)


def in_total(*text, **details):
    return lambda record: [clients.chat(), clients.chat(), record(*text, **details)]


#: Each agent makes two calls that we see. With it are the number of calls and the cost that must come out.
STATEMENTS = {
    "each response": (whole(), 2, 2 * CALL),
    "each response twice": (twice_over, 2, 2 * CALL),
    "each response and its cost": (whole(cost=0.25), 2, 0.5),
    "each text and its cost": (lambda record: [record(clients.chat(), cost=0.25) for _ in range(2)], 2, 0.5),
    "the last one's tokens": (in_total(model="openai/gpt-4o", input_tokens=100, output_tokens=20), 2, 2 * CALL),
    "the tokens of both": (in_total(model="gpt-4o", input_tokens=200, output_tokens=40), 2, 2 * CALL),
    "the cost of both": (in_total("Two", cost=0.001), 2, 0.001),
    "the cost of the last": (in_total("Two", cost=0.0005), 2, CALL + 0.0005),
    "another client's text": (in_total("Else.", cost=0.5), 3, 2 * CALL + 0.5),
    "another client's model": (in_total(model="search", cost=0.5), 3, 2 * CALL + 0.5),
    "another client's tokens": (in_total(model="gpt-4o", input_tokens=400_000, output_tokens=0), 3, 2 * CALL + 1),
}


@pytest.mark.parametrize(("agent", "calls", "cost"), STATEMENTS.values(), ids=STATEMENTS)
def test_a_call_that_we_saw_is_not_counted_again(server, attempt, agent, calls, cost):
    server.script = ["One.", "Two."]
    attempt.run(agent)
    assert (attempt.meter.usage.calls, attempt.meter.usage.cost) == (calls, pytest.approx(cost))
    assert (attempt.accounts.calls, attempt.accounts.spent) == (calls, pytest.approx(cost))
    assert [each["content"] for each in attempt.messages[:4]] == ["", TASK, "One.", "Two."]


def test_a_text_is_recognised_in_a_tool_call_but_not_by_chance(server, attempt):
    code = "def task_func():\n    return 42"
    server.script = [Say(calls=[("final_result", {"code": code})]), "Yes, the bug is in the parser."]
    attempt.run(lambda record: [clients.chat(), record(code, cost=0.25), clients.chat(), record("Yes", cost=0.5)])
    assert (attempt.meter.usage.calls, attempt.meter.usage.cost) == (3, pytest.approx(0.75 + CALL))


def test_a_long_conversation_is_converted_once(record):
    class Turn:
        conversions = 0

        def model_dump(self, **options):
            Turn.conversions += 1
            return {"role": "user", "content": str(id(self))}

    messages = []
    for _ in range(300):
        messages.append(Turn())
        record(messages=messages)
    assert Turn.conversions == 300


def test_a_message_that_the_agent_changes_in_place_is_read_again(attempt, record):
    message = {"role": "user", "content": TASK}
    record(messages=[message])
    message["content"] = "And now?"
    record(messages=[message])
    assert attempt.messages[-1]["content"] == "And now?"


def test_secrets_in_the_settings_are_known(tmp_path, monkeypatch):
    secrets = ["Own-key-0001", "In-the-file-0002", "Pass-word-0003", "/Base64/starts+so0004"]
    (tmp_path / "a.yaml").write_text(f"agent: my_agent\nargs: {{db: {{token: {secrets[1]}}}}}")
    choose("a.yaml", {"api_key": secrets[0], "url": f"http://me:{secrets[2]}@127.0.0.1"}, tmp_path)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secrets[3])
    monkeypatch.setenv("SSH_KEY", str(tmp_path))
    assert redact(" ".join([*secrets, str(tmp_path)])) == "[secret] " * 4 + str(tmp_path)


@pytest.mark.parametrize(("tier", "factor"), [("default", 1), ("flex", 0.5), ("priority", 2)])
def test_the_tier_that_served_a_call_sets_its_price(attempt, record, tier, factor):
    usage = {"prompt_tokens": 100_000, "completion_tokens": 0}
    record({"choices": [], "usage": usage, "service_tier": tier}, model="openai/gpt-5")
    assert attempt.meter.usage.cost == pytest.approx(0.125 * factor)


def test_an_own_clients_empty_account_is_no_wrong_answer(server):
    server.script = Fail(400, "Your credit balance is too low")
    with pytest.raises(anthropic.BadRequestError) as raised:
        claude([{"role": "user", "content": TASK}])
    assert outside_fault(raised.value)


RETRYING_AGENT = """
import openai
def agent(problem, workspace, tries):
    for _ in range(tries):
        response = openai.OpenAI().chat.completions.create(model="m", messages=problem.messages)
        workspace.record(response)
        if response.choices[0].finish_reason == "stop":
            break
    return response.choices[0].message.content
"""


def test_a_recorded_outage_is_an_error_unless_the_agent_recovers(project, server):
    project.write("my_agent.py", RETRYING_AGENT)
    broken = Raw({"choices": [{"message": {"content": "Half"}, "finish_reason": "error"}]})
    empty = Raw({"error": {"code": 503, "message": "Upstream went away"}})
    # The first attempt returns half an answer, the second crashes on the reply, and the third calls again.
    server.script = [broken, broken, empty, broken, RIGHT]
    project.run("--agent=my_agent", "--agentbench-arg=tries=2", "--agentbench-attempts=3", "-k", "median")
    assert project.figures()["tasks"]["median"]["statuses"] == ["error", "error", "passed"]
