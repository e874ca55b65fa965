"""Secrets stay out of the stored run and the reports, and hiding them changes no grade."""

import json

import pytest

from pytest_agentbench.host.secrets import conceal, redact, restore

from ..scripted import Say
from ..support import counts

CARELESS = """
import logging, os, warnings
def agent(problem, workspace, headers, servers):
    known = [headers, servers, os.environ["DATABASE_URL"], os.environ["ACME_TOKEN"], os.environ["DSN"]]
    print(known, headers["Authorization"].split()[1])
    logging.getLogger("agent").error("connecting with %s", known)
    warnings.warn(f"careless with {known}")
    if problem.prompt == "drawer":
        raise RuntimeError(known)
    return str(known)
"""
ORDINARY = """
import logging, os, pytest
def test_fails():
    logging.error(os.environ["ACME_TOKEN"])
    assert os.environ["ACME_TOKEN"] == ""
def test_skips():
    pytest.skip(os.environ["ACME_TOKEN"])
"""


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_no_report_and_no_stored_file_holds_a_secret(project, monkeypatch, workers):
    secrets = [
        "b3arer-T0ken-in-a-header",
        "s3ssion-in-a-list",
        "tok-7f3a9c51e2d4",
        "hunter2",
        "in-a-dsn-91",
        "c1Tok3n0",
    ]
    monkeypatch.setenv("ACME_TOKEN", secrets[2])
    monkeypatch.setenv("DATABASE_URL", f"postgresql+psycopg://app:{secrets[3]}@db.invalid/app")
    monkeypatch.setenv("DSN", f"host=db.invalid password={secrets[4]} user=app")
    monkeypatch.setenv("CI_REPOSITORY_URL", f"https://ci:{secrets[5]}@git.invalid/app")  # pytest-html lists this one.
    project.reverse()
    project.write("my_agent.py", CARELESS)
    project.write("test_ordinary.py", ORDINARY)
    arguments = {"headers": {"Authorization": f"Api-Key {secrets[0]}"}, "servers": [{"Cookie": secrets[1]}]}
    options = [f"--agentbench-arg={name}={json.dumps(value)}" for name, value in arguments.items()]
    options += ["--junitxml=junit.xml", "-ojunit_logging=all", "--html=report.html", "--log-file=log.txt", "-rA", "-l"]
    result = project.run("--agent=my_agent", workers, "-olog_cli=true", "--agentbench-save-baseline=b.json", *options)

    assert project.figures("reverse")["counts"] == counts(failed=2)
    shown = "\n".join(result.outlines + result.errlines)
    assert "careless with" in shown
    files = [path for path in project.path.rglob("*") if path.is_file() and path.name not in ("stdout", "stderr")]
    texts = {"the terminal": shown, **{path.name: path.read_text(errors="replace") for path in files}}
    assert [(name, secret) for name, text in texts.items() for secret in secrets if secret in text] == []


def test_a_usage_error_holds_no_secret(project, monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "tok-7f3a9c51e2d4")
    project.write("my_agent.py", "import os\nraise ValueError(os.environ['ACME_TOKEN'])")
    project.refused(project.run("--agent=my_agent"), "*ValueError: [[]secret]*")


def test_a_key_in_the_agents_command_is_not_stored(project):
    project.reverse()
    project.run("--agent=cmd:true --api-key=abc123def; PASSWORD=tiny rev").assert_outcomes(passed=2)
    assert project.summary()["agent"]["spec"] == "cmd:true --api-key=[secret]; PASSWORD=[secret] rev"


@pytest.mark.parametrize(("name", "value"), [("SORT_KEY", "Customer_Created_At"), ("PAGE_TOKEN", "Zx81Qw77Lm20Pa55")])
def test_a_right_answer_that_holds_the_text_is_right_live_and_replayed(project, monkeypatch, name, value):
    project.reverse()
    monkeypatch.setenv("WORDS", f"{value[::-1]} {value}")
    monkeypatch.setenv(name, value)
    project.write("my_agent.py", "def agent(problem, workspace): return problem.prompt[::-1]")
    project.run("--agent=my_agent").assert_outcomes(passed=2)
    assert set(project.figures("reverse")["tasks"]) == {value, value[::-1]}
    project.run("--agent=replay:out", results="again").assert_outcomes(passed=2)
    monkeypatch.delenv(name)
    project.run("--agent=replay:out", results="elsewhere").assert_outcomes(passed=2)


def test_a_hidden_answer_is_graded_whole_or_not_at_all(project, monkeypatch):
    value = "Zx81Qw77Lm20Pa55"
    project.reverse(f"Reverse.grade = lambda self, task, text, workspace: text == '[secret] ' + {value[::-1]!r}[::-1]")
    project.write("my_agent.py", "import os\ndef agent(p, w): return '[secret] ' + os.environ['PAGE_TOKEN']")
    monkeypatch.setenv("PAGE_TOKEN", value)
    project.run("--agent=my_agent").assert_outcomes(passed=2)
    assert [path for path in project.path.glob("out/**/*.*") if path.is_file() and value in path.read_text()] == []
    project.run("--agent=replay:out", results="again").assert_outcomes(passed=2)

    (project.path / "out/reverse/drawer/run-01/attempt.json").unlink()
    monkeypatch.setenv("PAGE_TOKEN", "An0ther-value-altogether")
    for result in (project.run("--agent=replay:out", "-k", "drawer", results="else"), project.run("--agent=my_agent")):
        assert (result.parseoutcomes()["errors"], result.parseoutcomes().get("failed")) == (1, None)
        result.stdout.fnmatch_lines(["*Set PAGE_TOKEN as it was*"])
    monkeypatch.setenv("PAGE_TOKEN", value)
    project.run("--agent=my_agent").assert_outcomes(passed=2)


def test_an_export_has_the_whole_answer_or_none_of_it(project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "Passw0rd1")
    answer = "import statistics\ndef task_func(*x): return statistics.median(*x) if len('Passw0rd1') == 9 else 0"
    project.write("my_agent.py", f"def agent(p, w): return {answer!r} if 'median' in p.prompt else 'x = 1'")
    project.run("--agent=my_agent", "-k", "median or flatten").assert_outcomes(passed=1, failed=1)

    project.agentbench("export", "out", "--output=safe").stderr.fnmatch_lines(["*left out 1 attempt*--with-secrets*"])
    (safe,) = project.path.glob("safe/*.jsonl")
    assert [json.loads(line)["task_id"] for line in safe.read_text().splitlines()] == ["flatten"]
    assert project.agentbench("export", "out", "--output=whole", "--with-secrets").ret == 0
    (whole,) = project.path.glob("whole/*.jsonl")
    project.run(f"--agent=replay:{whole}", "-k", "median", results="again").assert_outcomes(passed=1)


def test_the_gateway_passes_a_reply_on_unchanged(project, server, monkeypatch):
    monkeypatch.setenv("PAGE_TOKEN", "Zx81Qw77Lm20Pa55")
    monkeypatch.setenv("WORDS", "55aP02mL77wQ18xZ")
    project.reverse()
    server.script = Say("Zx81Qw77Lm20Pa55")
    program = """
        import json, os, urllib.request
        reply = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", b'{"messages": []}')
        print(json.load(reply)["choices"][0]["message"]["content"])
    """
    project.write("program/main.py", program)
    project.run("--agent=cmd:python3 program/main.py", "--agentbench-arg=model=openai/m").assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("name", "value", "text", "shown"),
    [
        ("ACME_TOKEN", "sk-abcdefghijkl", "sk-abcdefghijkl", "[secret]"),
        ("ACME_TOKEN", 'A1"b2c3d4e5f6', json.dumps(['A1"b2c3d4e5f6']), '["[secret]"]'),
        ("DB_PASSWORD", "s3cret!", "is s3cret!", "is [secret]"),
        ("DB_PASSWORD", "Correct_Horse_Battery", "Correct_Horse_Battery", "[secret]"),
        ("DB_PASSWORD", "password", "a password", "a password"),
        ("DB_PASSWORD", "tiger", "{'DB_PASSWORD': 'tiger'} tiger", "{'DB_PASSWORD': '[secret]'} tiger"),
        ("REDIS_URL", "redis://:app@host", "app at redis://:app@host", "app at redis://:[secret]@host"),
        ("DATABASE_URL", "mysql://me:p%40ss%2Fw0rd@host", "p@ss/w0rd p%40ss%2Fw0rd", "[secret] [secret]"),
        ("SENTRY_DSN", "https://0123456789abcdef0123@host/1", "0123456789abcdef0123", "[secret]"),
        ("SEARCH_URL", "https://host/?q=1&api_key=k3y-in-query", "k3y-in-query", "[secret]"),
        ("OTEL_HEADERS", "Authorization=Bearer t0k3n-t0k3n,x=1", "t0k3n-t0k3n", "[secret]"),
        (
            "HEADERS",
            '{"Proxy-Authorization": "Negotiate t0k3n-t0k3n"}',
            "Negotiate: t0k3n-t0k3n",
            "Negotiate: [secret]",
        ),
        ("HEADERS", '{"Cookie": "theme=dark; session=t0k3n-t0k3n"}', "dark t0k3n-t0k3n", "dark [secret]"),
        ("DATABASE_URL", "postgres://me:p4ss/w0rd@host/db", "p4ss/w0rd", "[secret]"),
        ("MIRROR_URL", "http://host:8080/scope/@name", "8080/scope/", "8080/scope/"),
        ("BLOB_URL", "https://host/blob?sig=s1gn4ture", "s1gn4ture", "[secret]"),
        ("OPENAI_API_KEY_2", "s3cond-key-0123", "s3cond-key-0123", "[secret]"),
        ("OPENAI_API_KEYS", "f1rst-key,s3cond-key", "s3cond-key", "[secret]"),
        ("ANY_NAME", "ghp_0123456789abcdefghijkl", "ghp_0123456789abcdefghijkl", "[secret]"),
        ("CACHE_KEY", "linux-x64", "linux-x64", "linux-x64"),
        ("SSH_KEY", "/usr/bin/env", "/usr/bin/env", "/usr/bin/env"),
    ],
)
def test_what_is_hidden_and_that_it_can_be_put_back(monkeypatch, name, value, text, shown):
    monkeypatch.setenv(name, value)
    assert redact(text) == shown
    hidden, marks = conceal({"solution": ["[secret]", text]})
    assert hidden == {"solution": ["[secret]", shown]}
    assert restore(hidden, marks) == {"solution": ["[secret]", text]}
