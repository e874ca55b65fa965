"""The real SDKs against the scripted server."""

import json
import time
from email.utils import formatdate

import pytest

from pytest_agentbench.core.errors import InfrastructureError, InputError, OverLimit
from pytest_agentbench.core.usage import Usage
from pytest_agentbench.models.endpoint import find_endpoint
from pytest_agentbench.models.meter import Meter
from pytest_agentbench.models.model import Model
from pytest_agentbench.models.prices import Pricing
from pytest_agentbench.models.wire_formats.base import Tool

from ..scripted import Cut, Fail, Hang, Overflow, Say
from .support import KEY, Accounts

ASK = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello?"}]
TOOL = Tool("bash", "Run it.", {"type": "object", "properties": {"command": {"type": "string"}}})
PRICES = Pricing(input=10, output=100, cached_input=1, cache_write=20)


class Patient(Meter):
    def __init__(self):
        self.accounts, self.waits = Accounts(), []
        super().__init__(self.accounts, self.accounts.book)

    def pause(self, seconds):
        if seconds:
            self.waits.append(seconds)


@pytest.fixture(params=["chat", "responses", "messages", "bedrock"])
def endpoint(request, server, monkeypatch):
    if request.param == "bedrock":
        monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", server.url)
        for name, value in {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "REGION": "us-east-1"}.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        return find_endpoint("bedrock/m", pricing=PRICES)
    return find_endpoint(
        "anthropic/m" if request.param == "messages" else "openai/m", api=request.param, pricing=PRICES
    )


@pytest.mark.parametrize(
    ("model", "thinks"),
    [
        ("opus-4-7", True),
        ("opus-4-8", True),
        ("sonnet-4-6", True),
        ("opus-5", True),
        ("opus-4-5-20251101", False),
        ("opus-4-20250514", False),
        ("3-7-sonnet-20250219", False),
    ],
)
def test_an_effort_turns_thinking_on_where_claude_can_adapt_it(server, model, thinks):
    Model(find_endpoint(f"anthropic/claude-{model}"), {"reasoning_effort": "high"}).complete(ASK, Patient())
    assert server.requests[0].body["output_config"] == {"effort": "high"}
    assert server.requests[0].body.get("thinking") == ({"type": "adaptive"} if thinks else None)


@pytest.mark.parametrize(
    ("model", "tools", "caches"),
    [("anthropic/claude-opus-4.8", [TOOL], True), ("anthropic/claude-opus-4.8", [], False), ("a/b", [TOOL], False)],
)
def test_claude_through_openrouter_is_asked_to_cache_a_conversation(server, model, tools, caches):
    Model(find_endpoint(f"openrouter/{model}", base_url=f"{server.url}/v1")).complete(ASK, Patient(), tools=tools)
    assert server.requests[0].body.get("cache_control") == ({"type": "ephemeral"} if caches else None)


def test_the_default_retries_outlast_a_minute(server):
    server.script, meter = Fail(429), Patient()
    with pytest.raises(InfrastructureError):
        Model(find_endpoint("openai/m")).complete(ASK, meter)
    assert sum(meter.waits) > 90


def test_every_api_counts_tokens_in_the_same_terms(server, endpoint):
    server.script = Say("Hi.", input=1000, cached=600, cache_write=100, output=50, reasoning_tokens=30)
    meter = Patient()
    assert Model(endpoint).complete(ASK, meter).text == "Hi."
    cost = (300 * 10 + 600 * 1 + 100 * 20 + 50 * 100) / 1e6
    assert meter.usage == Usage(1, 1000, 600, 100, 50, 30, pytest.approx(cost))
    assert "Be brief." in server.requests[0].text


def test_a_tool_call_and_its_reasoning_go_back_to_the_model(server, endpoint):
    server.script = [Say(calls=[("bash", {"command": "ls"})], reasoning="Look first."), "Done."]
    model, meter = Model(endpoint, {"temperature": 0}), Patient()
    reply = model.complete(ASK, meter, tools=[TOOL])
    (call,) = reply.message["tool_calls"]
    assert (json.loads(call["function"]["arguments"]), reply.message["reasoning_content"]) == (
        {"command": "ls"},
        "Look first.",
    )
    result = {"role": "tool", "tool_call_id": call["id"], "content": "a.txt \ud83d"}
    assert model.complete([*ASK, reply.to_send_back, result], meter, tools=[TOOL]).text == "Done."
    sent = server.requests[1]
    assert (sent.results, sent.tools, sent.body["temperature"]) == (["a.txt ?"], ["bash"], 0)
    assert "Look first." in json.dumps(sent.body)
    assert json.dumps(sent.body).count("cache_control") == (sent.style == "messages")


def test_a_single_call_does_not_pay_to_be_cached(server):
    Model(find_endpoint("anthropic/m")).complete(ASK, Patient())
    assert "cache_control" not in json.dumps(server.requests[0].body)


def test_passing_failures_are_retried_with_growing_waits(server, endpoint):
    server.script = [Fail(500), Hang(), Cut(Say("Hal")), Fail(429, retry_after=7), "Hi."]
    meter = Patient()
    assert Model(endpoint, timeout=1).complete(ASK, meter).text == "Hi."
    assert meter.waits[0] < meter.waits[1] < meter.waits[2] < meter.waits[3] == 7
    assert (meter.usage.calls, meter.accounts.retries) == (1, 4)


def test_retry_after_may_be_a_date(server):
    server.script = [Fail(503, retry_after=formatdate(time.time() + 100, usegmt=True)), "Hi."]
    meter = Patient()
    Model(find_endpoint("openai/m")).complete(ASK, meter)
    assert 50 < meter.waits[0] <= 100


@pytest.mark.parametrize(
    ("action", "raised", "words", "requests", "halts"),
    [
        (Fail(500), InfrastructureError, "failed 3 times", 3, False),
        (Fail(401, f"Incorrect key {KEY}"), InfrastructureError, r"Incorrect key \[secret\].*Check ", 1, True),
        (Fail(429, "Your credit balance is too low"), InfrastructureError, "account's credit", 1, True),
        (Fail(404), InfrastructureError, "model's name", 1, True),
        (Fail(400, "Unknown parameter"), InfrastructureError, "rejected.*Unknown parameter", 1, False),
        (Fail(413, "Too many tokens per minute"), InfrastructureError, "rejected.*per minute", 1, False),
        (Fail(403, "This model requires moderation"), OverLimit, "filter refused", 1, False),
        (Overflow(), OverLimit, "overflowed the model's context", 1, False),
    ],
)
def test_whose_fault_a_failure_is(server, endpoint, action, raised, words, requests, halts):
    server.script, meter = action, Patient()
    with pytest.raises(raised, match=words):
        Model(endpoint, retries=2).complete(ASK, meter)
    assert (len(server.requests), bool(meter.accounts.halted)) == (requests, halts)


def test_a_reply_that_is_cut_off_says_so_and_is_paid_for(server, endpoint):
    server.script, meter = Say("Hal", cut_off=True), Patient()
    assert "output tokens" in Model(endpoint).complete(ASK, meter).cut_off
    assert meter.usage.cost > 0


@pytest.mark.parametrize(
    ("name", "cost"),
    [
        ("openai/gpt-4o", 0.000875 + 0.001),
        ("anthropic/claude-sonnet-4-5", 0.00066 + 0.0015),
        ("openai/unheard-of", None),
    ],
)
def test_listed_prices_and_an_unknown_one(server, name, cost):
    server.script, meter = Say("Hi.", input=400, cached=100 if "4o" in name else 200, output=100), Patient()
    Model(find_endpoint(name)).complete(ASK, meter)
    assert meter.usage.cost == (cost and pytest.approx(cost))


def test_openai_itself_gets_responses_and_other_servers_chat(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert find_endpoint("openai/m").apis[0] == "chat"
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert find_endpoint("openai/m").apis[0] == "responses"
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(InputError, match="Set the environment variable OPENAI_API_KEY"):
        find_endpoint("openai/m")
