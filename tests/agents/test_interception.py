"""The calls of an agent's own client are metered, capped and journaled, with no line about us in the agent."""

import asyncio
import gzip
import inspect
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import httpx
import openai
import pytest
import requests

from pytest_agentbench.agents.deadline import DeadlinePassed
from pytest_agentbench.core.errors import InfrastructureError, OverLimit, Unrun
from pytest_agentbench.core.usage import Usage

from ..models.support import KEY
from ..scripted import Cut, Fail, Hang, Overflow, Say, StreamError
from . import clients
from .clients import CHAT
from .support import CALL, TASK, Attempt

each_client = pytest.mark.parametrize("ask", clients.ALL)


def swallowing(ask):
    async def awaited(record):
        try:
            return await ask()
        except Exception:
            return "Sorry."

    def called(record):
        try:
            return ask()
        except Exception:
            return "Sorry."

    return awaited if inspect.iscoroutinefunction(ask) else called


@each_client
def test_a_call_is_charged_recorded_and_not_bought_again(server, ask):
    server.script, first = [Say("Hello there.", cached=40), "Another."], Attempt()
    assert first.run(lambda record: ask()) == "Hello there."
    assert first.meter.usage == Usage(1, 100, 40, 0, 20, 0, pytest.approx(0.000492 if "claude" in str(ask) else 0.0004))
    assert [each["content"] for each in first.messages] == ["", TASK, "Hello there."]
    assert server.requests[0].key == (KEY if ask.__name__[:5] not in ("plain", "reque") else None)

    resumed = Attempt(after=first)
    assert resumed.run(lambda record: ask()) == "Hello there."
    untimed = first.messages
    del untimed[-1]["extra"]["seconds"]  # A stored reply took no time of the model's.
    assert (len(server.requests), resumed.meter.usage, resumed.messages) == (1, first.meter.usage, untimed)
    assert resumed.run(lambda record: ask()) == "Another."  # A stored reply is given out once.


@each_client
def test_a_spent_budget_refuses_the_request_before_it_is_sent(server, ask):
    attempt = Attempt(budget=CALL / 2)
    assert attempt.run(lambda record: ask())
    assert attempt.meter.stopped is None  # The reply that crosses the cap is delivered.
    with pytest.raises(Unrun):
        attempt.run(swallowing(ask))
    assert len(server.requests) == 1


@each_client
@pytest.mark.parametrize("fault", [Fail(503), Cut(), StreamError()], ids=["503", "cut", "event"])
def test_an_outage_that_the_agent_swallows_is_an_error(server, ask, fault):
    server.script = fault
    with pytest.raises(InfrastructureError, match="broke off"):
        Attempt().run(swallowing(ask))


def test_an_outage_is_an_error_though_the_agent_reads_only_its_status(serve):
    class SlowToExplain(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.0 503 Busy\r\n\r\n")
            time.sleep(0.1)
            self.wfile.write(b"Busy.")

    async def ask():
        async with httpx.AsyncClient() as client, client.stream("POST", url, json=CHAT) as response:
            response.raise_for_status()

    url = f"{serve(SlowToExplain)}/chat/completions"
    with pytest.raises(InfrastructureError, match="503"):
        Attempt().run(swallowing(ask))


def test_a_fault_that_the_agent_recovers_from_or_causes_is_no_error(server):
    server.script = [Fail(503), "Fine.", Overflow()]
    assert Attempt().run(lambda record: swallowing(clients.chat)(record) and clients.chat()) == "Fine."
    assert Attempt().run(swallowing(clients.chat)) == "Sorry."


def test_an_agent_that_gives_up_on_a_silent_provider_is_not_to_blame(server):
    server.script = Say("Late.", delay=3)

    async def impatient():
        async with httpx.AsyncClient() as client:
            return await asyncio.wait_for(client.post(clients.address(), json=CHAT), 1.5)

    with pytest.raises(InfrastructureError, match="gave up on gpt-4o"):
        Attempt().run(swallowing(impatient))


def test_an_async_clients_own_timeout_still_works(server):
    async def impatient():
        with pytest.raises(openai.APITimeoutError):
            await openai.AsyncOpenAI(timeout=0.2, max_retries=0).chat.completions.create(**CHAT)
        return "Sorry."

    server.script = Hang()
    with pytest.raises(InfrastructureError, match="ReadTimeout"):
        Attempt().run(lambda record: impatient(), timeout=20)


def test_a_timeout_in_the_middle_of_a_call_is_no_outage(server):
    server.script, attempt = Hang(), Attempt()
    with pytest.raises(DeadlinePassed):
        attempt.run(lambda record: clients.chat(), timeout=1.2)
    assert attempt.meter.stopped is None


def test_other_traffic_and_calls_outside_a_try_are_untouched(serve, server):
    received = []

    class Chatroom(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_error(503)

    url, attempt = serve(Chatroom), Attempt(budget=0)
    bodies = [
        ("messages", b'{"model": "m", "messages": []}'),
        ("responses", b"[1]"),
        ("chat/completions", b"\xff"),
        ("x", b"{}"),
    ]
    attempt.run(lambda record: [post(f"{url}/{path}", data=body) for path, body in bodies for post in [requests.post]])
    attempt.run(lambda record: [httpx.post(f"{url}/{path}", content=body) for path, body in bodies])
    assert received == [body for _, body in bodies] * 2
    assert clients.chat_stream()
    assert ("stream_options" in server.requests[0].body, attempt.meter.usage) == (False, Usage())


def test_a_pool_and_a_client_from_before_the_try(server):
    with ThreadPoolExecutor(4) as pool, openai.OpenAI() as client:
        list(pool.map(lambda _: client.chat.completions.create(**CHAT), range(4)))
        attempt = Attempt()
        attempt.run(lambda record: list(pool.map(lambda _: client.chat.completions.create(**CHAT), range(8))))
        pool.submit(client.chat.completions.create, **CHAT).result()
    assert (len(server.requests), attempt.meter.usage.calls) == (13, 8)


def in_threads(record):
    with ThreadPoolExecutor(12) as pool:
        for _ in range(12):
            pool.submit(clients.chat_stream)


async def in_tasks(record):
    await asyncio.gather(*(clients.chat_async_stream() for _ in range(12)), return_exceptions=True)


@pytest.mark.parametrize("fan_out", [in_threads, in_tasks])
@pytest.mark.parametrize("cap", ["budget", "attempt_cap"])
def test_parallel_calls_pass_a_cap_by_one_call_at_most(server, fan_out, cap):
    server.script, attempt = Say("Hm.", delay=0.02), Attempt(**{cap: 2.5 * CALL})
    attempt.run(fan_out)
    assert (len(server.requests), attempt.meter.usage.calls) == (3, 3)
    assert isinstance(attempt.meter.stopped, Unrun if cap == "budget" else OverLimit)


def test_far_from_a_cap_calls_run_side_by_side(server):
    together = threading.Barrier(12, timeout=60)
    server.script, attempt = lambda request: str(together.wait()), Attempt(budget=10)
    attempt.run(in_tasks)
    assert attempt.meter.usage.calls == 12


def test_a_cheap_call_does_not_open_the_budget_to_dear_ones(server):
    def agent(record):
        httpx.post(clients.address(), json={**CHAT, "model": "gpt-4o-mini"})
        in_threads(record)

    server.script = ["Cheap.", Say("Dear.", output=10_000, delay=0.05)]
    Attempt(budget=0.15).run(agent)
    assert len(server.requests) == 1 + 2


def test_a_loop_that_waits_for_a_thread_does_not_hold_up_that_threads_call(server):
    async def agent(record):
        first = asyncio.ensure_future(clients.chat_async())
        while not server.requests:
            await asyncio.sleep(0.01)
        with ThreadPoolExecutor() as pool:
            return pool.submit(clients.chat).result() + await first

    server.script = Say("Hm.", delay=0.3)
    assert Attempt(budget=3 * CALL).run(agent) == "Hm.Hm."


def test_the_loser_of_a_race_is_charged_and_is_no_outage(server):
    async def race():
        calls = [asyncio.ensure_future(clients.chat_async()) for _ in range(2)]
        (winner,), (loser,) = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
        loser.cancel()
        return winner.result()

    server.script, attempt = [Say("Slow.", delay=1.5), "Quick."], Attempt(budget=10)
    assert attempt.run(lambda record: asyncio.run(race())) == "Quick."
    assert attempt.meter.usage.calls == 2


def test_equal_parallel_requests_get_their_replies_in_the_same_order_again(server):
    async def agent(record):
        first = asyncio.ensure_future(clients.chat_async())
        await asyncio.sleep(0)
        while not (server.requests or first.done()):
            await asyncio.sleep(0.01)
        return await asyncio.gather(first, clients.chat_async())

    server.script, first = [Say("Slow.", delay=0.5), "Quick."], Attempt()
    assert first.run(agent) == Attempt(after=first).run(agent) == ["Slow.", "Quick."]


def test_an_agent_that_gives_up_while_we_hold_its_request_is_not_to_blame(server):
    async def impatient():
        async with httpx.AsyncClient() as client:
            await client.post(clients.address(), json=CHAT)
            return await asyncio.wait_for(client.post(clients.address(), json=CHAT), 1.5)

    with pytest.raises(InfrastructureError, match="--agentbench-rpm"):
        Attempt(rpm=1).run(swallowing(impatient))
    assert len(server.requests) == 1


def test_calls_inside_an_open_stream_do_not_wait_for_it_for_ever(server):
    async def nested(record):
        async with openai.AsyncOpenAI() as client:
            outer = await client.chat.completions.create(**CHAT, stream=True)
            return clients.chat() + await clients.chat_async() + str(len([each async for each in outer]))

    def blocking(record):
        with openai.OpenAI() as client, client.chat.completions.create(**CHAT, stream=True):
            return clients.chat()

    server.script = "Hm."
    assert Attempt(budget=3 * CALL).run(nested) == "Hm.Hm.4"
    assert Attempt(budget=3 * CALL).run(blocking) == "Hm."


def leaves_blocking(record, url):
    with openai.OpenAI(base_url=url) as client:
        stream = client.chat.completions.create(**CHAT, stream=True)
        return next(stream).choices[0].delta.content


async def leaves_async(record, url):
    async with openai.AsyncOpenAI(base_url=url) as client:
        stream = await client.chat.completions.create(**CHAT, stream=True)
        return (await anext(stream)).choices[0].delta.content


def leaves_its_own_loop(record, url):
    return asyncio.run(leaves_async(record, url))


@pytest.mark.parametrize("agent", [leaves_blocking, leaves_async, leaves_its_own_loop])
def test_a_stream_that_the_agent_leaves_is_counted_and_ends_an_earlier_outage(serve, server, agent):
    statuses = [200, 429]

    class Slow(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.0 %d OK\r\nRetry-After-Ms: 1\r\n\r\n" % statuses.pop())
            self.wfile.write(event(choices=[{"delta": {"content": "First"}}]))
            time.sleep(0.3)
            # This server names no reason for the end.
            self.wfile.write(event(choices=[], usage={"prompt_tokens": 7}) + b"data: [DONE]\n\n")

    attempt, url = Attempt(), serve(Slow)
    assert attempt.run(lambda record: agent(record, url)) == "First"
    assert (attempt.meter.usage.input_tokens, attempt.messages[-1]["content"]) == (7, "First")


def test_a_thread_that_outlasts_its_try_may_not_call(server):
    over, endings = threading.Event(), []

    def late():
        over.wait(60)
        with pytest.raises(Unrun, match="has ended") as raised:
            clients.chat()
        endings.append(raised)

    thread = threading.Thread(target=late)
    Attempt().run(lambda record: thread.start() or time.sleep(0.05))
    over.set()
    thread.join()
    assert (len(endings), server.requests) == (1, [])


def test_cookies_are_kept(serve):
    class Sticky(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b'HTTP/1.0 200 OK\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n\r\n{"choices": []}')

    url, attempt = f"{serve(Sticky)}/chat/completions", Attempt()
    with httpx.Client() as first, requests.Session() as second:
        attempt.run(lambda record: [client.post(url, json=CHAT) for client in (first, second)])
        assert (
            (dict(first.cookies), attempt.meter.usage.calls) == (dict(second.cookies), 2) == ({"a": "1", "b": "2"}, 2)
        )


def test_a_retry_loop_that_catches_everything_is_ended_and_its_threads_stay_refused(server):
    refused, done = threading.Event(), threading.Event()

    def stubborn():
        while not done.is_set():
            try:
                clients.chat()
            except BaseException as error:
                if "has ended" in str(error):
                    refused.set()
                time.sleep(0.05)

    def agent(record):
        threading.Thread(target=stubborn).start()
        while True:
            with suppress(BaseException):
                clients.chat()
            time.sleep(0.2)

    try:
        with pytest.raises(Unrun, match="budget"):
            Attempt(budget=2.5 * CALL).run(agent)
        assert refused.wait(60)
    finally:
        done.set()
    assert len(server.requests) == 3


def event(**fields):
    return b"data: %b\n\n" % json.dumps(fields).encode()


@pytest.mark.parametrize("ask", ["httpx", "async", "requests"])
def test_a_token_is_passed_on_before_the_next_is_sent(serve, ask):
    arrived = threading.Event()

    class Slow(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            self.wfile.write(event(choices=[{"delta": {"content": "First"}}]) + b": keep-alive\n" * 4)
            finish = "stop" if arrived.wait(30) else "error"
            self.wfile.write(event(choices=[{"delta": {}, "finish_reason": finish}]).rstrip())

    url, body = f"{serve(Slow)}/chat/completions", {**CHAT, "stream": True}

    def with_httpx(record):
        with httpx.stream("POST", url, json=body, timeout=60) as response:
            return [arrived.set() or line for line in response.iter_lines()]

    async def with_async(record):
        async with httpx.AsyncClient(timeout=60) as client, client.stream("POST", url, json=body) as response:
            return [arrived.set() or line async for line in response.aiter_lines()]

    def with_requests(record):
        return [arrived.set() or line.decode() for line in requests.post(url, json=body, stream=True).iter_lines()]

    lines = Attempt().run({"httpx": with_httpx, "async": with_async, "requests": with_requests}[ask])
    assert ("First" in lines[0], '"stop"' in lines[-1]) == (True, True)


def test_a_server_that_compresses_and_cannot_be_asked_for_usage(serve):
    class Strict(BaseHTTPRequestHandler):
        def do_POST(self):
            refuses = b"stream_options" in self.rfile.read(int(self.headers["Content-Length"]))
            ending = event(choices=[{"delta": {"content": "Hi"}, "finish_reason": "stop"}], usage={"prompt_tokens": 7})
            self.send_response(422 if refuses else 200)
            self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(gzip.compress(b'{"detail": "stream_options: not permitted"}' if refuses else ending))

    url, attempt = f"{serve(Strict)}/v1/chat/completions", Attempt()
    for post in (httpx.post, requests.post):
        assert '"Hi"' in attempt.run(lambda record, post=post: post(url, json={**CHAT, "stream": True}).text)
    assert attempt.meter.usage.input_tokens == 14


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("awaited", [False, True])
def test_googles_own_format(serve, streamed, awaited):
    from google import genai

    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 10, "thoughtsTokenCount": 90}
    parts = [{"text": "Hm.", "thought": True}, {"text": "Hel"}, {"text": "lo."}]

    class Gemini(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            last = {"content": {"role": "model", "parts": parts[2:] if streamed else parts}, "finishReason": "STOP"}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
            self.end_headers()
            ending = event(candidates=[last], usageMetadata=usage)
            self.wfile.write(event(candidates=[{"content": {"parts": parts[:2]}}]) + ending if streamed else ending[6:])

    settings = {"api_key": "x", "http_options": {"base_url": serve(Gemini)}}
    ask = {"model": "gemini-2.5-flash", "contents": TASK, "config": {"system_instruction": "Be brief."}}

    def blocking(record):
        with genai.Client(**settings) as client:
            if streamed:
                return "".join(each.text for each in client.models.generate_content_stream(**ask))
            return client.models.generate_content(**ask).text

    async def on_aiohttp(record):
        async with genai.Client(**settings).aio as client:
            if streamed:
                return "".join([each.text async for each in await client.models.generate_content_stream(**ask)])
            return (await client.models.generate_content(**ask)).text

    attempt = Attempt()
    assert attempt.run(on_aiohttp if awaited else blocking) == "Hello."
    assert attempt.meter.usage == Usage(1, 1000, 0, 0, 100, 90, pytest.approx((1000 * 0.3 + 100 * 2.5) / 1e6))
    assert [each["content"] for each in attempt.messages] == ["Be brief.", TASK, "Hello."]


def test_a_secret_is_not_in_the_journal(server):
    server.script, first = f"The key is {KEY}.", Attempt()
    first.run(lambda record: clients.chat() + clients.chat_stream())
    (entry,) = first.accounts.entries
    assert ("[secret]" in entry.body, KEY in entry.body) == (True, False)
    assert Attempt(after=first).run(lambda record: clients.chat()) == f"The key is {KEY}."
    assert len(server.requests) == 2


def test_a_secret_that_the_server_escapes_is_not_in_the_journal(serve, monkeypatch):
    class Escaping(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\n{"choices": [{"message": {"content": "Zx9\\u0026kq77Lm2"}}]}')

    monkeypatch.setenv("DB_PASSWORD", "Zx9&kq77Lm2")
    url, attempt = f"{serve(Escaping)}/chat/completions", Attempt()
    attempt.run(lambda record: httpx.post(url, json=CHAT))
    assert "kq77" not in attempt.accounts.entries[0].body
