"""A provider's outage is never the agent's failure: real SDKs against a loopback server."""

from http.server import BaseHTTPRequestHandler

import anthropic
import openai
import pytest

from pytest_agentbench.agents.blame import outside_fault

from ..conftest import NOWHERE


def ask_openai(url, api_key="key"):
    with openai.OpenAI(base_url=url, api_key=api_key, max_retries=0) as client:
        client.chat.completions.create(model="m", messages=[])


def ask_anthropic(url, api_key="key"):
    with anthropic.Anthropic(base_url=url, api_key=api_key, max_retries=0) as client:
        client.messages.create(model="m", messages=[], max_tokens=1)


def raised_by(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return error
    raise AssertionError("nothing was raised")


both = pytest.mark.parametrize("ask", [ask_openai, ask_anthropic])


@both
@pytest.mark.parametrize(("status", "outage"), [(400, False), (401, True), (429, True), (500, True), (529, True)])
def test_statuses(serve, ask, status, outage):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(status)

    error = raised_by(ask, serve(Refusing))
    assert error.status_code == status
    assert outside_fault(error) is (error if outage else None)


@both
@pytest.mark.parametrize("api_key", ["key", None])
def test_no_connection_or_no_key(ask, api_key):
    assert outside_fault(raised_by(ask, NOWHERE, api_key))


def test_an_outage_shows_through_the_agents_own_exception():
    def agent():
        try:
            ask_openai(NOWHERE)
        except Exception:
            raise RuntimeError("gave up") from None

    assert isinstance(outside_fault(raised_by(agent)), openai.APIConnectionError)
    assert outside_fault(RuntimeError("gave up")) is None
