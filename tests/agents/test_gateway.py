"""Programs in a real sandbox, whose only way out is the gateway."""

import json
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler

import pytest

from ..models.support import KEY, PRICING, RIGHT
from ..scripted import Cut, Fail, Hang, Overflow, Say, StreamError, shell_call
from ..support import counts, unavailable
from .test_builtin import BLOCK, DIAGNOSIS, INCIDENT, stored

CLIENT = """
import json, os, sys, urllib.error, urllib.request

def post(path, method="POST", **body):
    body.setdefault("model", os.environ.get("AGENTBENCH_MODEL"))
    request = urllib.request.Request(os.environ["ANTHROPIC_BASE_URL"] + path, json.dumps(body).encode(), method=method)
    try:
        with urllib.request.urlopen(request) as response:
            return 200, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()

def ask(**more):
    prompt = open(os.environ["AGENTBENCH_PROMPT"]).read()
    return post("/v1/chat/completions", messages=[{"role": "user", "content": prompt}], **more)
"""
MODEL = "--agentbench-arg=model=openai/m"


def program(project, text):
    project.write("client.py", CLIENT)
    project.write("agent.py", f"from client import *\n{text}")
    return "--agent=cmd:python agent.py"


def test_a_program_answers_with_its_output_or_its_file(project):
    project.write("right.sh", f"#!/bin/sh\ngrep -q median && echo noise >&2 && cat <<'E'\n{RIGHT}\nE\n").chmod(0o755)
    result = project.run("--agent=cmd:./right.sh")
    result.assert_outcomes(passed=1, failed=9)
    result.stdout.fnmatch_lines(["FAILED* - the agent's program exited with status 1"])
    assert "noise" not in project.stored("median", "answer.json")["text"]

    leaves = "--agent=cmd:printf 'from statistics import median as task_func' > solution.py; exit 3"
    project.run(leaves, "-k", "median", results="left").assert_outcomes(passed=1)
    project.write("right.sh", "#!/bin/sh\n")
    project.refused(project.run("--agent=cmd:./right.sh"), "*the agent's source*")


def test_a_program_that_cannot_work_never_scores(project, server):
    project.refused(project.run("--agent=cmd:./absent"), "*absent does not exist*")
    project.refused(project.run("--agent=cmd:true", "--agentbench-arg=mounts=."), "*would show the agent your project*")
    for results, agent, why in [
        ("a", "--agent=cmd:no-such-program", "*not found*"),
        ("b", program(project, "ask()"), "*none is configured*"),
    ]:
        project.run(agent, results=results).stdout.fnmatch_lines([f"The run was stopped.{why}"])
        assert project.figures(results=results)["counts"] == counts(error=1, unrun=9)
    assert server.requests == []


def test_only_the_configured_model_is_reachable_and_the_key_is_nowhere(project, server, bwrap):
    agent = program(
        project,
        f"""
import socket, subprocess
nested = {{"type": "namespace", "tools": [{{"type": "mcp"}}]}}
remote = {{"type": "input_file", "file_url": "{server.url}"}}
statuses = [
    ask(model="other")[0],
    ask(web_search_options={{}})[0],
    post("/v1/responses", tools=[{{"type": "web_search"}}])[0],
    post("/v1/responses", input=[{{"type": "additional_tools", "tools": [nested]}}])[0],
    post("/v1/responses", input=[{{"role": "user", "content": [remote]}}])[0],
    post("/v1/files")[0],
    post("/v1/responses/../files")[0],
    post("/v1/messages")[0],
    post("/v1/responses", method="DELETE")[0],
    post("/v1/models", method="GET")[0],
]
direct = socket.socket().connect_ex(("127.0.0.1", {server.url.rpartition(":")[2]}))
heard = ask()[1] + ask(stream=True)[1] + ask()[1]
around = subprocess.getoutput("env; cat /proc/*/environ /proc/*/cmdline; grep -rs sk- /tmp /home /etc")
around += subprocess.getoutput("ls -a {project.path}")
print(json.dumps([statuses, direct, "planted" in heard + around, "[secret]" in heard, "my-own-notes" in around]))
""",
    )
    project.write("my-own-notes", "")
    server.script = [KEY, Fail(400, KEY), "Fine."]
    project.run(agent, MODEL, "-k", "median")
    statuses, direct, *seen = json.loads(project.stored("median", "answer.json")["text"])
    assert (statuses, seen) == ([403] * 9 + [200], [False, True, False])
    assert direct != 0
    assert [request.key for request in server.requests] == [KEY] * 3
    assert len(project.stored("median", "trajectory.json")["info"]["denied"]) == 9


SDK_PROGRAM = """
import os, sys
model, asked = os.environ["AGENTBENCH_MODEL"], [{"role": "user", "content": sys.stdin.read()}]
if "ANTHROPIC" in os.environ:
    from anthropic import Anthropic
    client = Anthropic()
    client.messages.count_tokens(model=model, messages=asked)
    client.messages.create(model=model, messages=asked, max_tokens=9)
    with client.messages.stream(model=model, messages=asked, max_tokens=9) as stream:
        print(stream.get_final_text())
else:
    from openai import OpenAI
    client = OpenAI()
    client.responses.create(model=model, input=asked)
    list(client.responses.create(model=model, input=asked, stream=True))
    client.chat.completions.create(model=model, messages=asked)
    chunks = client.chat.completions.create(model=model, messages=asked, stream=True)
    print("".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices))
"""


@pytest.mark.parametrize(
    ("settings", "calls"), [("model: openai/m", 4), ("model: anthropic/m\nenv: {ANTHROPIC: 1}", 2)]
)
def test_the_sdks_in_a_venv_are_metered_in_every_style(project, server, settings, calls):
    project.write("sdk.py", SDK_PROGRAM)
    project.write("agent.yaml", f"agent: cmd:{sys.executable} sdk.py\n{settings}")
    server.script = [Fail(429, retry_after=0), Say(RIGHT, reasoning="Hm.", cached=30, reasoning_tokens=5)]
    project.run("--agent=agent.yaml", PRICING, "-k", "median").assert_outcomes(passed=1)
    usage = project.stored("median")["usage"]
    each = {
        "calls": 1,
        "input_tokens": 100,
        "cached_tokens": 30,
        "output_tokens": 20,
        "reasoning_tokens": 5,
        "cost": 0.1,
    }
    assert {key: usage[key] / calls for key in each} == pytest.approx(each)
    replies = project.stored("median", "trajectory.json")["messages"][2:]
    assert [(each["content"], each["reasoning_content"]) for each in replies] == [(RIGHT, "Hm.")] * calls


def test_whose_fault_it_is_when_a_program_gets_no_reply(project, server):
    agent = program(project, "status, text = ask(stream=True); sys.exit(status != 200 or '[DONE]' not in text)")
    server.script = [Fail(500), Cut(Say(RIGHT)), StreamError(Say(RIGHT)), Hang(), Overflow(), Fail(401)]
    options = ["--agentbench-arg=max_retries=0", "--agentbench-arg=request_timeout=1"]
    result = project.run(agent, MODEL, *options)
    assert project.figures()["counts"] == counts(error=5, failed=1, unrun=4)
    result.stdout.fnmatch_lines(["FAILED* - the conversation overflowed*", "ERROR*status 500*", "ERROR*broke off*"])


def test_a_stream_reaches_the_program_while_the_provider_is_still_writing(project, serve, monkeypatch):
    """The provider goes on only once the program, having read the first piece, calls again."""
    heard = threading.Event()

    class Halting(BaseHTTPRequestHandler):
        def do_POST(self):
            if json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("heard"):
                heard.set()
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(b'data: {"choices": [{"delta": {"content": "Begun."}}]}\n\n')
            last = {"delta": {"content": "In time." if heard.wait(20) else "Held back."}, "finish_reason": "stop"}
            self.wfile.write(f"data: {json.dumps({'choices': [last]})}\n\n".encode())

    monkeypatch.setenv("OPENAI_BASE_URL", serve(Halting))
    agent = program(
        project,
        "url = os.environ['OPENAI_BASE_URL'] + '/chat/completions'\n"
        "stream = urllib.request.urlopen(url, json.dumps({'stream': True}).encode())\n"
        "stream.readline(); ask(stream=True, heard=True); print(stream.read())",
    )
    project.run(agent, MODEL, "-k", "median")
    assert "In time." in project.stored("median", "answer.json")["text"]


def test_the_budget_stops_a_program_that_calls_in_parallel(project, server):
    agent = program(
        project,
        "from concurrent.futures import ThreadPoolExecutor as Pool\n"
        "list(Pool(8).map(lambda _: ask(stream=True), range(100)))",
    )
    server.script = Say("Hm.", delay=0.05)
    project.run(agent, MODEL, PRICING, "--agentbench-budget=0.55").assert_outcomes(skipped=10)
    assert (len(server.requests), project.summary()["usage"]["cost"]) == (6, 0.6)


@pytest.mark.parametrize(
    ("preset", "executable"),
    [("codex/gpt-5.5", "codex"), ("opencode/gpt-5.5", "opencode"), ("claude-code/claude-opus-5-5", "claude")],
)
def test_the_real_programs_diagnose_an_incident(project, server, bwrap, preset, executable):
    if not shutil.which(executable):
        unavailable(f"{executable} is not on PATH")
    commands = ["git log -1 --format=%an; ls .artifacts", f"echo '{DIAGNOSIS}' > diagnosis.json"]
    mishaps = [Cut(Say("Let me")), Fail(429, retry_after=0)]

    def script(request):
        if mishaps:
            return mishaps.pop()
        done = len(request.results)
        return Say(calls=[shell_call(request, commands[done])]) if done < len(commands) else "Written."

    server.script = script
    project.run(f"--agent={preset}", "--agentbench-arg=reasoning_effort=high", *INCIDENT).assert_outcomes(failed=1)
    assert stored(project, "diagnosis.json")["buggy_blocks"] == [BLOCK]
    assert stored(project, "answer.json")["text"] == "Written."
    assert "Sample Developer" in server.requests[-1].results[0]
    assert '"high"' in json.dumps(server.requests[-1].body)
    trajectory = stored(project, "trajectory.json")
    assert "".join(each["role"][0] for each in trajectory["messages"] if each["role"] != "system") == "uatata"
    assert (trajectory["info"]["denied"], stored(project, "attempt.json")["cost"] > 0) == ([], True)
