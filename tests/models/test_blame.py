"""Each kind of reply gets the same treatment, whether it comes to the built-in agent, a program or an own client."""

import json
from contextlib import suppress

import openai
import pytest

from pytest_agentbench.agents.blame import outside_fault
from pytest_agentbench.core.errors import InfrastructureError, OverLimit
from pytest_agentbench.core.transcript import Transcript
from pytest_agentbench.models import blame
from pytest_agentbench.models.call import Caller
from pytest_agentbench.models.endpoint import find_endpoint
from pytest_agentbench.models.model import Model
from pytest_agentbench.models.senders import HttpSender, ModelRequest
from pytest_agentbench.models.wire_formats import WIRE_FORMATS

from ..agents.support import Attempt
from ..scripted import Raw, RawStream, Say
from .test_model import ASK, PRICES, TOOL, Patient

COUNTS = {"prompt_tokens": 2000, "completion_tokens": 30}


def completion(text="Half an ans", usage=COUNTS, **choice):
    return Raw({"choices": [{"message": {"content": text}, "finish_reason": "stop", **choice}], "usage": usage})


def error(status, message, **details):
    return Raw({"error": {"message": message, **details}}, status)


FAULTS = {
    "error in a 200": (error(200, "Upstream went away", code=503), blame.OUTAGE),
    "error in a choice": (completion(finish_reason=None, error={"message": "Upstream went away"}), blame.OUTAGE),
    "ends in an error": (completion("The context length is", finish_reason="error"), blame.OUTAGE),
    "out of resources": (completion(finish_reason="insufficient_system_resource"), blame.OUTAGE),
    "credit held by other requests": (error(402, "Wait for your in-flight requests to end."), blame.OUTAGE),
    "quota for the minute": (error(429, "Quota exceeded. See your plan and billing details."), blame.OUTAGE),
    "throttled like an overflow": (error(503, "Too many tokens, please wait."), blame.OUTAGE),
    "no credit": (error(402, "Add credits."), blame.NO_CREDIT),
    "no credit in a 200": (error(200, "Add credits.", code=402), blame.NO_CREDIT),
    "spend limit": (error(400, "This workspace has reached its API usage limits."), blame.NO_CREDIT),
    "forbidden": (error(403, "This key may not be used here."), blame.BAD_KEY),
    "no such model": (error(404, "No model of that name."), blame.NO_MODEL),
    "no such model in a 400": (error(400, "m is not a valid model ID"), blame.NO_MODEL),
    "model length": (error(400, "The prompt is longer than the maximum model length of 64."), blame.OVERFLOW),
    "input length": (Raw({"object": "error", "message": "Input length (70) exceeds 64."}, 400), blame.OVERFLOW),
    "input tokens": (error(400, "Number of input tokens exceeds the maximum."), blame.OVERFLOW),
    "overflow in a 500": (error(500, "Too long.", type="exceed_context_size_error"), blame.OVERFLOW),
    "overflow in a 200": (error(200, "The maximum context length is 64.", code=400), blame.OVERFLOW),
    "output filter": (error(400, "Stopped by our content filtering policy."), blame.FILTERED),
    "guardrail": (error(403, "Request blocked: a forbidden pattern"), blame.FILTERED),
    "moderation": (error(403, "Your input was flagged.", metadata={"flagged_input": "rate limit"}), blame.FILTERED),
    "malformed tool call": (completion("", finish_reason="MALFORMED_FUNCTION_CALL"), blame.MALFORMED_CALL),
    "limit on output": (error(400, "max_tokens: 99999 exceeds the limit on output tokens"), blame.REJECTED),
}
each_fault = pytest.mark.parametrize(("action", "cause"), FAULTS.values(), ids=FAULTS)


def forward(meter, **options):
    """Make a call in the way that the gateway does."""
    endpoint = find_endpoint("openai/m", pricing=PRICES)
    request = ModelRequest(WIRE_FORMATS["chat"], "chat/completions", {"model": "m", "messages": ASK})
    return Caller(meter).call(endpoint, request, HttpSender(endpoint, 60).send, retries=1, **options)


def ask_as_program(meter):
    result, _ = forward(meter)
    if result.fault:
        raise result.fault.as_error("m")


def ask_as_built_in(meter):
    return Model(find_endpoint("openai/m", pricing=PRICES), retries=1).complete(ASK, meter)


@each_fault
@pytest.mark.parametrize("ask", [ask_as_built_in, ask_as_program])
def test_a_fault_in_a_call_that_we_send(server, ask, action, cause):
    server.script, meter = action, Patient()
    with pytest.raises(OverLimit if cause.blame is blame.Blame.AGENT else InfrastructureError) as raised:
        ask(meter)
    assert len(server.requests) == (2 if cause.retry else 1)
    assert bool(meter.accounts.halted) == (cause.blame is blame.Blame.REFUSAL)
    said = "failed 2 times" if cause is blame.OUTAGE else cause.message.format(key="OPENAI_API_KEY")
    assert said in str(raised.value)


@each_fault
def test_a_fault_in_a_call_of_an_agents_own_client(server, action, cause):
    server.script = action

    def unseen():
        with openai.OpenAI(max_retries=0) as client:
            return client.chat.completions.create(model="m", messages=ASK)

    def seen(record):
        with suppress(openai.APIError):
            unseen()

    def is_an_error(agent):
        attempt = Attempt()
        with suppress(InfrastructureError):
            attempt.run(agent)
        return isinstance(attempt.meter.stopped, InfrastructureError)

    try:
        response = unseen()
    except openai.APIError as raised:
        reported = bool(outside_fault(raised))
    else:
        reported = is_an_error(lambda record: record(response))
    assert is_an_error(seen) == reported == (cause.blame in (blame.Blame.OUTAGE, blame.Blame.REFUSAL))


def test_a_reply_that_broke_off_is_paid_for_but_is_not_the_answer(server):
    server.script, meter = [completion(finish_reason="error"), "Whole."], Patient()
    transcript = Transcript()
    assert Model(find_endpoint("openai/m")).complete(ASK, meter, transcript=transcript).text == "Whole."
    assert (meter.usage.calls, meter.usage.input_tokens) == (2, 2100)
    assert "Half" not in json.dumps(transcript.trajectory())


def test_a_stream_that_fails_after_it_was_relayed_is_not_sent_again(server):
    choices = [{"delta": {"content": "Half"}}, {"finish_reason": "insufficient_system_resource"}]
    server.script, relayed = RawStream([{"choices": [choice]} for choice in choices]), []
    result, _ = forward(Patient(), relay=relayed.append)
    assert (result.fault.cause, len(server.requests)) == (blame.OUTAGE, 1)
    assert b"Half" in b"".join(relayed)


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        ([{"error": {"details": [{"retryDelay": "41s"}]}}], 41),
        ({"error": {"message": "Please try again in 1m2.5s."}}, 62.5),
        ({"error": {"message": "Please retry after 9 seconds."}}, 9),
    ],
)
def test_a_wait_may_be_named_in_the_body(server, body, seconds):
    server.script, meter = [Raw(body, 429), "Hi."], Patient()
    ask_as_built_in(meter)
    assert meter.waits == [seconds]


@pytest.mark.parametrize(("own_key", "cost"), [(True, 0.525), (False, 0.025)])
def test_with_ones_own_key_the_providers_bill_is_added_to_the_fee(server, own_key, cost):
    usage = {**COUNTS, "cost": 0.025, "is_byok": own_key, "cost_details": {"upstream_inference_cost": 0.5}}
    server.script, meter = completion(usage=usage), Patient()
    Model(find_endpoint("openai/m")).complete(ASK, meter)
    assert meter.usage.cost == pytest.approx(cost)


def test_cache_hits_under_another_name_get_the_cached_rate(server):
    server.script, meter = completion(usage={**COUNTS, "prompt_cache_hit_tokens": 1500}), Patient()
    ask_as_built_in(meter)
    assert meter.usage.cost == pytest.approx((500 * 10 + 1500 * 1 + 30 * 100) / 1e6)


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_arguments_that_are_not_json_are_not_sent_back(server, api):
    server.script = [Say(calls=[("bash", '{"command": "unfinished')]), "Done."]
    model = Model(find_endpoint("openai/m", api=api))
    reply = model.complete(ASK, Patient(), tools=[TOOL])
    assert reply.message["tool_calls"][0]["function"]["arguments"] == '{"command": "unfinished'
    model.complete([*ASK, reply.to_send_back], Patient(), tools=[TOOL])
    assert server.requests[1].text.endswith("{}")
