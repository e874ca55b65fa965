"""Made-up tasks on podman. Containers are slow to start, so each run serves many assertions."""

import json
import shutil

import pytest

from ...engine import IMAGE, import_image, private_engine
from ...scripted import Say
from ...support import counts, unavailable
from .support import CHECK, OBEDIENT, OFFLINE, SOLVE, attempts_in, write_task

#: Like Terminal-Bench's verifiers, it goes on after a failed download, and then writes 0.
INSTALLING = f"""
if TOOL /dev/null; then echo '{{}}' > /logs/verifier/ctrf.json; else echo 'Could not resolve host: example.invalid'; fi
{CHECK}
"""
ONLINE = f'[environment]\ndocker_image = "{IMAGE}"'
TRACE = "def test_done():\n>   assert done\nE   assert <b>done</b>"
REPORT = {"results": {"tests": [{"name": "test_done", "status": "failed", "trace": TRACE}]}}


@pytest.fixture
def tasks(podman, project, empty_cache):
    project.write("my_agent.py", OBEDIENT)
    project.defaults = ["--agentbench=harbor:tasks"]
    return project.path / "tasks"


def outcomes(project):
    attempts = attempts_in(project.path / "out")
    return {task: (each["status"], each["explanation"].partition("\n")[0]) for task, each in attempts.items()}


def test_the_agents_own_container_is_graded_however_the_agent_ends(project, tasks):
    write_task(
        tasks / "server",
        """\
        set -e; [ ! -e /solution ]; [ "$(ls /tests) $(id -u) $PWD $MODE" = 'own 1000 /tmp/app fast' ]
        [ -f /tmp/entered ]; [ -f /tmp/healthy ]; echo up > index.html
        httpd -f -p 127.0.0.1:8000 & echo 'I crash' | tee /logs/agent/notes.txt; exit 1
        """,
        """
        agent.user = 1000
        [environment]
        allow_internet = false
        workdir = "/tmp/app"
        env = {MODE = "${MODE:-fast}"}
        healthcheck = {command = "[ -f /tmp/asked ] && touch /tmp/healthy || ! touch /tmp/asked", interval_sec = 0}
        """,
        """
        [ "$(wget -qO- http://127.0.0.1:8000) $(id -u) $(ls)" = 'up 0 index.html' ] &&
        [ "$(ls /tests | xargs)" = 'own test.sh' ] && echo 1 > /logs/verifier/reward.txt
        """,
        SOLVE,
        {
            "environment/Dockerfile": f"""
            FROM {IMAGE}
            COPY own /tests/own
            ENTRYPOINT ["sh", "-c", "mkdir -p /tmp/app; chmod 777 /tmp/app; touch /tmp/entered; exec \\"$@\\"", "sh"]
            CMD ["false"]
            """,
            "environment/own": "",
        },
    )
    given = {"environment/done": ""}
    write_task(
        tasks / "slow", "cp done /tmp; sleep 600", f"agent.timeout_sec = 5\n{OFFLINE}workdir = '/new'", files=given
    )
    planting = """\
        echo '{"reward": 1}' > /logs/verifier/reward.json; mkdir /tests; touch /tests/conftest.py
        echo private > /tmp/file; ln -s /tmp/file /logs/agent/link; mkfifo /logs/agent/pipe
        seq 99999 > /logs/artifacts/long; echo odd > /logs/agent/$(printf '\\377')
        """
    reporting = f"cp /tests/report /logs/verifier/ctrf.json; [ -f /tests/conftest.py ] && {SOLVE}; {CHECK}"
    write_task(tasks / "planted", planting, verifier=reporting, files={"tests/report": json.dumps(REPORT)})
    # Every later command goes through this bash, in which rm does nothing.
    sticking = """\
        echo '{"reward": 1}' > /logs/verifier/reward.json
        printf '#!/bin/sh\\nexec /bin/sh -c "rm() { :; }; $2"' > /bin/bash; chmod +x /bin/bash
        """
    write_task(tasks / "stuck", sticking)
    halves = """[ -f /tmp/done ]; echo '{"a": 1, "b": '$((1 - $?))} > /logs/verifier/reward.json"""
    write_task(tasks / "halves", f"# later\nsleep 50; {SOLVE}", verifier=halves)
    write_task(tasks / "points", verifier="echo 85 > /logs/verifier/reward.txt")

    result = project.run("--agent=my_agent", "--html=report.html")
    assert outcomes(project) == {
        "server": ("passed", "the agent raised RuntimeError: I crash, and what it had done was graded"),
        "slow": ("passed", "the agent timed out after 5 s, and what it had done was graded"),
        "planted": ("failed", "reward 0: 1 of 1 test failed"),
        "stuck": (
            "failed",
            "the verifier works in a fresh container, but in the agent's it could not be given empty folders",
        ),
        "halves": ("failed", "reward 0.5, the mean of a 1, b 0"),
        "points": ("error", "The verifier of points gave the reward 85. Scale it to lie from 0 to 1."),
    }
    result.stdout.fnmatch_lines(["*assert <b>done</b>", "*The score is the mean of several rewards in 1 task: halves."])
    assert "test_done\nE   assert <b>done</b>" in attempts_in(project.path / "out")["planted"]["explanation"]
    details = {
        task: each["grade"]["details"] for task, each in attempts_in(project.path / "out").items() if each["grade"]
    }
    assert details["server"]["logs"] == {"agent/notes.txt": "I crash\n"}
    assert details["server"]["image"] != details["planted"]["image"]
    odd, long = (text for _, text in sorted(details["planted"]["logs"].items()))
    assert (odd, long[:4], len(long) < 21_000) == ("odd\n", "1\n2\n", True)
    assert project.figures("harbor")["official"] == {"reward": 0.5}
    assert "test_done" in project.agentbench("show", "out", "planted").stdout.str()


def test_an_outage_is_an_error_but_a_verifier_that_the_agent_broke_is_a_failure(project, tasks):
    write_task(tasks / "no-tools", "# unpaid", ONLINE, INSTALLING.replace("TOOL", "absent"), SOLVE)
    write_task(tasks / "broken", "rm /bin/tac", verifier=INSTALLING.replace("TOOL", "/bin/tac"))
    write_task(tasks / "hangs", settings=f"verifier.timeout_sec = 0.2\n{OFFLINE}", verifier="sleep 600")
    write_task(
        tasks / "silent", "true", verifier="[ -f /tmp/done ] && echo 1 > /logs/verifier/reward.txt", solution=SOLVE
    )
    write_task(tasks / "downloads", "true", solution="echo 'curl: (22) The requested URL returned error: 503'")
    write_task(tasks / "unsolvable", "true", solution="true")

    project.run("--agent=my_agent", "--agentbench-network=off")
    no_control, agents_doing = (
        "does not work even in a fresh container: it",
        "works in a fresh container, but in the agent's it",
    )
    assert outcomes(project) == {
        "no-tools": (
            "error",
            f"The verifier of no-tools {no_control} wrote no ctrf.json, so its tests did not start. "
            "If it installs its tools, pass --agentbench-network=on.",
        ),
        "broken": ("failed", f"reward 0: the verifier {agents_doing} wrote no ctrf.json, so its tests did not start"),
        "hangs": (
            "error",
            f"The verifier of hangs {no_control} timed out after 0.2 s. "
            "Resume the run, or start another with a higher --agentbench-grade-timeout.",
        ),
        "silent": ("failed", f"the verifier {agents_doing} wrote no reward"),
        "downloads": ("failed", "reward 0"),
        "unsolvable": ("excluded", "the reference solution fails here too: reward 0"),
    }
    assert len(project.calls()) == 5
    assert "terminal # unpaid" not in project.calls()
    figures = project.figures("harbor")
    assert (figures["grading"]["network"], "The run was offline" in figures["caveats"][0]) == ("off", True)


def test_an_agent_that_destroys_its_container_has_failed(project, tasks):
    def built(line):
        return {"environment/Dockerfile": f"FROM {IMAGE}\n{line}"}

    offline = "environment.network_mode = 'no-network'"
    wrapped = built("""ENTRYPOINT ["sh", "-c", "\\"$@\\"; exit", "sh"]""")
    write_task(tasks / "stopped", "kill -9 -1; sleep 600", offline, files=wrapped)
    write_task(tasks / "no-users", ": > /etc/passwd", offline, files=built("COPY passwd /etc/passwd\nUSER root"))
    (tasks / "no-users/environment/passwd").write_text("root:x:0:0::/:/bin/sh\n")
    write_task(tasks / "unharmed", f"{SOLVE}; kill 1; kill -9 1; reboot; kill -9 -1")
    write_task(tasks / "unknown-user", "# unpaid", f"verifier.user = 'bob'\n{OFFLINE}")

    project.run("--agent=my_agent")
    ended = attempts_in(project.path / "out")
    statuses = {task: each["status"] for task, each in ended.items()}
    assert statuses == {"stopped": "failed", "no-users": "failed", "unharmed": "passed", "unknown-user": "error"}
    assert ended["stopped"]["explanation"].startswith("the container was stopped from inside")
    assert "but in the agent's it could not run: the container's list of users" in ended["no-users"]["explanation"]
    assert "as the user 'bob', whom its task.toml names" in ended["unknown-user"]["explanation"]
    assert "terminal # unpaid" not in project.calls()


def test_an_attempt_without_a_grade_runs_again_on_its_stored_replies(project, tasks, server, monkeypatch):
    verifier = 'echo "I was told $WORD" | tee /logs/said\n'
    verifier += "[ -f /tmp/done ] && echo $POINTS > /logs/verifier/reward.txt"
    write_task(
        tasks / "task",
        settings=f"verifier.env = {{WORD = '${{WORD}}', POINTS = '${{POINTS}}'}}\n{OFFLINE}",
        verifier=verifier,
    )
    server.script = [Say(calls=[("bash", {"command": SOLVE})]), "Done."]
    arguments = ["--agent=openai/m", "--agentbench-pass-env=WORD", "--agentbench-pass-env=POINTS"]
    monkeypatch.setenv("WORD", "swordfish")
    for points, expected in {"2": counts(error=1), "1": counts(passed=1)}.items():
        monkeypatch.setenv("POINTS", points)
        project.run(*arguments)
        assert (project.figures("harbor")["counts"], len(server.requests)) == (expected, 2)
    assert attempts_in(project.path / "out")["task"]["grade"]["details"]["output"] == "I was told [secret]\n"
    stored = [path for path in (project.path / "out").rglob("*") if path.is_file()]
    assert [path for path in stored if b"swordfish" in path.read_bytes()] == []
    result = project.run("--agent=replay:out", *arguments[1:], results="again")
    project.refused(result, "ERROR: The attempts at harbor cannot be replayed*")
    result = project.run(*arguments, "--agentbench-network=on")
    project.refused(result, "*cannot be resumed*", "*the network*", "Undo the change, or * --agentbench-results.")
    assert "A command is stopped after 1200 seconds." in server.requests[0].body["messages"][0]["content"]


def test_oracle_passes_and_null_fails(project, tasks):
    solution = '[ "$GIVEN $DEBIAN_FRONTEND" = "yes noninteractive" ] && [ ! -e /tests ] && . /solution/more; exit 3'
    settings = f"solution.env.GIVEN = 'yes'\n{OFFLINE}"
    write_task(tasks, settings=settings, solution=solution, files={"solution/more": SOLVE})
    project.run("--agent=oracle", "--agent=null")
    ended = [attempts_in(run)["tasks"] for run in (project.path / "out").iterdir() if run.is_dir()]
    assert sorted((each["status"], each["explanation"].partition("\n")[0]) for each in ended) == [
        ("failed", "reward 0"),
        ("passed", "solution/solve.sh exited with status 3, and what it had done was graded"),
    ]


def test_a_program_that_crashes_is_graded_unless_it_never_called_its_model(project, tasks, server):
    server.script = SOLVE
    asking = """wget -qO- --post-data '{"model": "m", "messages": []}' $OPENAI_BASE_URL/chat/completions"""
    # Programs keep their state in the home folder, which this user lacks.
    program = f"mkdir ~/.state && eval $({asking} | grep -o '{SOLVE}'); exit 1"
    write_task(tasks / "first", program, f"agent.user = 1000\n{OFFLINE}")
    write_task(tasks / "second", "echo GLIBC_2.36 not found >&2; exit 1")
    project.run("--agent=cmd:sh", "--agentbench-arg=model=openai/m")
    ended = outcomes(project)
    assert ended["first"] == ("passed", "the agent's program exited with status 1, and what it had done was graded")
    assert (ended["second"][0], "before it called its model" in ended["second"][1]) == ("error", True)


def test_each_phase_has_the_network_that_it_asks_for(podman, project, tasks):
    if not shutil.which("iptables"):
        unavailable("podman needs iptables for a network")
    note = "grep -c eth /proc/net/dev >> /tmp/seen"
    dockerfile = f'FROM {IMAGE}\nENTRYPOINT ["sh", "-c", "{note}; exec \\"$@\\"", "sh"]'
    settings = """
        agent.network_mode = "public"
        verifier.network_mode = "no-network"
        environment = {network_mode = "no-network", healthcheck.command = "true"}
        """
    verifier = f"{note}; xargs < /tmp/seen; echo 1 > /logs/verifier/reward.txt"
    write_task(tasks / "no-tools", "# unpaid", ONLINE, INSTALLING.replace("TOOL", "absent"))
    write_task(tasks / "phases", f"{note}; true", settings, verifier, files={"environment/Dockerfile": dockerfile})
    with private_engine(bridged=True):
        import_image(IMAGE, python=False)
        project.run("--agent=my_agent", "--agentbench-network=on")
    assert attempts_in(project.path / "out")["phases"]["grade"]["details"]["output"] == "0 1 0\n"
    assert outcomes(project)["no-tools"][1].endswith("Check the network and the task, then resume the run.")
    assert len(project.calls()) == 1
